//! A running `paidonce dev`, and the channels and the buyers around it.

use std::{
    io::{BufRead, BufReader},
    ops::Range,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use paidonce::client::Client;
use paidonce_engine::Clock;
use paidonce_sandbox::{Act, Channel, Form, Notice, Opening, Sandbox};
use paidonce_tests::{SHOP_SKU, identity, shop_order};
use serde_json::Value;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep},
};

use crate::{
    lambda::Servers,
    process::{Running, in_project},
};

pub struct Dev {
    pub process: Running,
    pub url: String,
    pub client: Client,
    pub folder: tempfile::TempDir,
}

/// The built command.
pub fn paidonce() -> Command {
    Command::new(in_project("target/release/paidonce"))
}

/// A sandbox that answers on loopback.
pub async fn serve_sandbox(servers: &mut Servers, clock: Clock) -> Result<Arc<Sandbox>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/sandbox", listener.local_addr()?);
    let sandbox = Arc::new(Sandbox::new(&identity().sandbox, &url, clock)?);
    servers.serve_on(listener, paidonce::local::sandbox_router(Arc::clone(&sandbox)));
    Ok(sandbox)
}

/// Pays at the channel, and gives the first notice of that.
pub fn paid_notice(sandbox: &Sandbox, opening: &Opening) -> Result<Notice> {
    sandbox.take_due();
    sandbox.act(opening.channel, &sandbox.open(opening)?.reference, &Act::Pay)?;
    let mut message = sandbox.take_due().into_iter().next().context("it made no notice")?.message;
    // The Python handler knows only one of WeChat Pay's two keys.
    if opening.channel == Channel::Wechat {
        message.form = Form::WechatByKeyId;
    }
    Ok(sandbox.sign(&message))
}

/// Asks every so often until the answer is yes, and gives how long that took.
pub async fn wait_until(gap: Duration, is_so: impl AsyncFn() -> Result<bool>) -> Result<Duration> {
    let started = Instant::now();
    while !is_so().await? {
        ensure!(started.elapsed() < Duration::from_secs(600), "it does not come about");
        sleep(gap).await;
    }
    Ok(started.elapsed())
}

impl Dev {
    pub fn start(config: &str, is_on_disk: bool) -> Result<Self> {
        let folder = tempfile::tempdir_in(in_project("target"))?;
        std::fs::write(folder.path().join("paidonce.toml"), config)?;
        let mut command = paidonce();
        command.args(["dev", "--listen", "127.0.0.1:0", "--config", "paidonce.toml"]);
        command.args((!is_on_disk).then_some("--in-memory")).current_dir(&folder);
        let (mut process, mut line) =
            (Running(command.stdout(Stdio::piped()).spawn()?), String::new());
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line)?;
        let url = line.split_whitespace().last().context("it did not start")?.to_owned();
        Ok(Self { client: Client::new(&url, &identity().api_key)?, process, url, folder })
    }

    /// Makes a call such as `PUT /v1/orders/a`. A null body is none.
    pub async fn call(&self, call: &str, body: Value) -> Result<Value> {
        let (method, path) = call.split_once(' ').unwrap();
        self.client.call(method.parse()?, path, Some(body).filter(|it| !it.is_null())).await
    }

    /// Registers orders, on WeChat Pay and Alipay by turns, and gives the notices that pay them.
    pub async fn register(
        &self,
        sandbox: &Sandbox,
        numbers: Range<u32>,
        customer: Option<&str>,
    ) -> Result<Vec<Notice>> {
        let register = async |number: u32| {
            let (call, mut order, opening) = shop_order(Channel::ALL[number as usize % 2], number);
            customer.inspect(|id| order["customer"] = (*id).into());
            self.call(&call, order).await?;
            paid_notice(sandbox, &opening)
        };
        stream::iter(numbers).map(register).buffered(8).try_collect().await
    }

    /// Waits until so many units are sold, and gives how long that took.
    pub async fn wait_for_sold(&self, units: u32) -> Result<Duration> {
        let path = format!("/v1/stock/{SHOP_SKU}");
        let is_sold = async || {
            Ok(self.client.get::<Value>(&path).await?["sold"].as_u64() >= Some(units.into()))
        };
        wait_until(Duration::from_millis(200), is_sold).await
    }
}
