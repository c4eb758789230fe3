//! The built webhook beside a Python handler, each under a Runtime API, on the same events.

use std::{
    collections::BTreeMap,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use paidonce::{local::Emulators, sample::gateway_event};
use paidonce_engine::config::{Bundle, Sources};
use paidonce_sandbox::{Channel, Notice, Sandbox};
use paidonce_tests::{identity, shop_order};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{
    dev::{paid_notice, serve_sandbox},
    figures::{head, percentile, time},
    lambda::Servers,
    process::{Running, cpu, in_project, peak_kib},
};

const STARTS: usize = 5;
const NOTICES: u32 = 500;
const SERVICES: [&str; 3] =
    ["AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL_SECRETS_MANAGER"];

/// The time to the first reply, the CPU for each later notice, and the peak memory in KiB.
type Figures = (Duration, Duration, u32);

fn python() -> Command {
    let mut command = Command::new(in_project("target/peer/bin/python"));
    command
        .args(["-m", "awslambdaric", "handler.handle"])
        .current_dir(in_project("tests/benchmarks/peer"));
    command
}

fn rust() -> Command {
    Command::new(in_project("target/benchmarks/bootstrap"))
}

fn check(notice: &Notice, reply: &[u8]) -> Result<()> {
    let reply: Value = serde_json::from_slice(reply)?;
    let text = reply["body"].as_str().unwrap_or_default();
    let body = if reply["isBase64Encoded"] == true { STANDARD.decode(text)? } else { text.into() };
    let status = reply["statusCode"].as_u64().unwrap_or_default().try_into()?;
    ensure!(notice.is_acknowledged_by(status, &body), "a notice was not taken: {reply}");
    Ok(())
}

/// Starts a function on empty services, and gives it each notice in turn.
async fn start(
    mut command: Command,
    config: &str,
    notices: &[Notice],
    has_tls: bool,
) -> Result<Figures> {
    let (emulators, mut servers) = (Emulators::serve().await?, Servers::default());
    let mut variables = BTreeMap::from_iter(emulators.variables());
    variables.insert(SERVICES[2], servers.secret(config).await?);
    let bundle = tempfile::NamedTempFile::new()?;
    if has_tls {
        let key = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
        std::fs::write(&bundle, key.cert.pem())?;
        variables.insert("AWS_CA_BUNDLE", bundle.path().display().to_string());
        for name in SERVICES {
            variables.insert(name, servers.behind_tls(&variables[name], &key).await?);
        }
    }
    let mut invoker = servers.runtime_api().await?;
    command.env_clear().envs(variables).stdout(Stdio::null()).envs([
        ("AWS_LAMBDA_RUNTIME_API", &*invoker.address.to_string()),
        ("AWS_LAMBDA_FUNCTION_NAME", "webhook"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512"),
        ("AWS_DEFAULT_REGION", paidonce::local::schema::REGION),
        ("PAIDONCE_CONFIG_SECRET", "verify"),
        ("CHANNEL_ACCOUNT", notices[0].channel.account()),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ]);
    let mut events = Vec::from_iter(notices.iter().map(|it| gateway_event(it).to_string()))
        .into_iter()
        .zip(notices);
    let (started, function) = (Instant::now(), Running(command.spawn()?));
    let (event, notice) = events.next().unwrap();
    let (replied, reply) = invoker.invoke(event).await?;
    check(notice, &reply)?;
    let before = cpu(function.0.id(), "")?;
    for (event, notice) in events {
        check(notice, &invoker.invoke(event).await?.1)?;
    }
    let each = (cpu(function.0.id(), "")? - before) / (NOTICES - 1);
    Ok((replied - started, each, peak_kib(function.0.id())?))
}

fn medians(starts: &[Figures]) -> Figures {
    let all = starts.iter();
    (
        percentile(all.clone().map(|it| it.0), 50),
        percentile(all.clone().map(|it| it.1), 50),
        percentile(all.map(|it| it.2), 50),
    )
}

async fn compare(sandbox: &Sandbox, config: &str, channel: Channel, has_tls: bool) -> Result<()> {
    let first = NOTICES * u32::from(has_tls);
    let notice = |number| paid_notice(sandbox, &shop_order(channel, number).2);
    let notices = (first..first + NOTICES).map(notice).collect::<Result<Vec<_>>>()?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..STARTS {
        ours.push(start(rust(), config, &notices, has_tls).await?);
        theirs.push(start(python(), config, &notices, has_tls).await?);
    }
    let (ours, theirs) = (medians(&ours), medians(&theirs));
    let times = |ours: Duration, theirs: Duration| {
        format!("{}; {} | {:.1}", time(ours), time(theirs), theirs.div_duration_f64(ours))
    };
    let [our_mib, their_mib] = [ours.2, theirs.2].map(|kib| f64::from(kib) / 1024.0);
    println!(
        "| {channel:?}{} | {} | {} | {our_mib:.1}; {their_mib:.0} MiB | {:.1} |",
        if has_tls { ", with TLS" } else { "" },
        times(ours.1, theirs.1),
        times(ours.0, theirs.0),
        their_mib / our_mib,
    );
    Ok(())
}

pub async fn run() -> Result<()> {
    let mut servers = Servers::default();
    let sandbox: Arc<Sandbox> = serve_sandbox(&mut servers, Arc::new(jiff::Timestamp::now)).await?;
    let config = identity().config(&sandbox.accounts(true), None);
    let bundle = Bundle::of(&config, &Sources { folder: ".".into(), env: &|_| None })?;
    head(&[
        "Channel",
        "CPU a notice: paidonce; Python",
        "Times",
        "Start to first reply",
        "Times",
        "Peak memory",
        "Times",
    ]);
    for (channel, has_tls) in
        Channel::ALL.map(|it| (it, false)).into_iter().chain([(Channel::Alipay, true)])
    {
        compare(&sandbox, bundle.verify.expose_secret(), channel, has_tls).await?;
    }
    Ok(())
}
