//! What anyone can send to a running system, and what they get back.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use paidonce::local::{Identity, schema::TABLE};
use paidonce_sandbox::{Act, Channel, Notice, Opening, Sandbox, Style};
use serde_json::json;

use crate::{Dev, identity};

const MEMORY_KIB_MAX: u32 = 192 * 1024;
const NOWHERE: &str = "http://127.0.0.1:9";

/// A system with its memory capped and its log in `folder`, and all that it has answered.
struct Target {
    dev: Dev,
    http: reqwest::Client,
    answers: std::sync::Mutex<String>,
}

impl Target {
    fn start(folder: &Path, config: &str) -> Self {
        fs::write(folder.join("paidonce.toml"), config).unwrap();
        let script = format!(
            r#"ulimit -d {MEMORY_KIB_MAX} && exec "$0" dev --listen 127.0.0.1:0 --data . --config paidonce.toml"#
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_paidonce")]).current_dir(folder);
        // Each thread's stack counts against the cap.
        command.env("TOKIO_WORKER_THREADS", "2").env("AWS_EC2_METADATA_DISABLED", "true");
        let dev = Dev::run(command.stderr(File::create(folder.join("log")).unwrap()));
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(60)).build();
        Self { dev, http: http.unwrap(), answers: Default::default() }
    }

    async fn send(&self, call: &str, headers: &[(&str, String)], body: Vec<u8>) -> u16 {
        let (method, path) = call.split_once(' ').unwrap();
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.dev.url));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = request.body(body).send().await.unwrap();
        let (status, head) = (response.status().as_u16(), format!("{:?}", response.headers()));
        let body = response.text().await.unwrap();
        self.answers.lock().unwrap().extend([head, body]);
        status
    }

    async fn call(&self, call: &str, body: impl ToString) -> u16 {
        let key = ("authorization", format!("Bearer {}", identity().api_key));
        self.send(call, &[key], body.to_string().into()).await
    }

    async fn notify(&self, notice: &Notice) -> u16 {
        self.send(&format!("POST {}", notice.path()), &notice.headers, notice.body.clone()).await
    }

    /// Offers a body of a gigabyte, and returns how many megabytes of it were taken.
    fn megabytes_taken(&self, call: &str, framing: &str) -> usize {
        let mut socket = TcpStream::connect(self.dev.url.trim_start_matches("http://")).unwrap();
        socket.set_write_timeout(Some(Duration::from_secs(20))).unwrap();
        let key = identity().api_key;
        write!(socket, "{call} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {key}\r\n{framing}")
            .unwrap();
        let megabyte = vec![b' '; 1 << 20];
        (0..1024).take_while(|_| socket.write_all(&megabyte).is_ok()).count()
    }
}

fn config(sandbox: &Sandbox, calls: bool) -> String {
    identity().config(&sandbox.accounts(calls), calls.then_some(NOWHERE))
}

fn paid_notices(sandbox: &Sandbox, channel: Channel, order: &str) -> Vec<Notice> {
    let (order_id, currency) = (Some(order.into()), "CNY".into());
    let opening = Opening { channel, order_id, amount: 100, currency, style: Style::Plain };
    sandbox.act(channel, &sandbox.open(&opening).unwrap().reference, &Act::Pay).unwrap();
    sandbox.take_due().iter().map(|queued| sandbox.sign(&queued.message)).collect()
}

#[tokio::test]
async fn oversized_and_deeply_nested_requests_are_refused_within_a_cap_on_memory() {
    let (folder, sandbox) = (tempfile::tempdir().unwrap(), identity().sandbox(NOWHERE).unwrap());
    let target = Target::start(folder.path(), &config(&sandbox, false));
    for call in ["POST /notify/wx", "POST /notify/ali", "PUT /v1/orders/a"] {
        for framing in
            ["content-length: 1073741824\r\n\r\n", "transfer-encoding: chunked\r\n\r\n40000000\r\n"]
        {
            // Lambda's 6 MB, and what the sockets' buffers hold.
            let taken = target.megabytes_taken(call, framing);
            assert!(taken < 64, "{call} took {taken} MB");
        }
        assert_eq!(target.call(call, " ".repeat(256 * 1024 + 1)).await, 413, "{call}");
    }
    let nested = |open: &str, close: &str| open.repeat(30_000) + &close.repeat(30_000);
    for body in
        [nested("[", "]"), nested(r#"{"a":["#, "]}"), nested("<a>", "</a>"), "a=%&".repeat(60_000)]
    {
        for account in ["wx", "ali", "cards"] {
            assert_eq!(target.call(&format!("POST /notify/{account}"), &body).await, 401);
        }
        let event = format!(
            r#"{{"id": "e", "type": "charge.succeeded", "livemode": false, "created": 1, "data": {{"object": {{"metadata": {{"a": {body}}}}}}}}}"#
        );
        assert_eq!(
            target.notify(&sandbox.sign_stripe_body(event)).await,
            200,
            "it is kept, unread"
        );
        let order = format!(r#"{{"amount": 1, "currency": "USD", "metadata": {body}}}"#);
        assert_eq!(target.call("PUT /v1/orders/a", order).await, 400);
    }
    assert_eq!(
        target.call("PUT /v1/orders/a", json!({ "amount": 100, "currency": "CNY" })).await,
        201
    );
    assert_eq!(target.notify(&paid_notices(&sandbox, Channel::Wechat, "a")[0]).await, 200);
}

#[tokio::test]
async fn a_flood_of_forged_notices_causes_few_writes() {
    let (folder, sandbox) = (tempfile::tempdir().unwrap(), identity().sandbox(NOWHERE).unwrap());
    let forger = Identity::generate().unwrap().sandbox(NOWHERE).unwrap();
    let (started, target) =
        (Instant::now(), Target::start(folder.path(), &config(&sandbox, false)));
    let forge =
        |number: usize| paid_notices(&forger, Channel::ALL[number % 3], &format!("o{number}"));
    let flood = stream::iter((0..2000).flat_map(forge));
    flood
        .for_each_concurrent(16, async |notice| assert_eq!(target.notify(&notice).await, 401))
        .await;
    assert_eq!(target.notify(&paid_notices(&sandbox, Channel::Alipay, "o1")[0]).await, 200);
    drop(target);

    // A burst of 20, then one in 6 s, and the genuine one. Each write raises an item's revision.
    let allowed = 21 + started.elapsed().as_secs() / 6 + 1;
    let table =
        dynoxide::Database::new(folder.path().join("table.sqlite").to_str().unwrap()).unwrap();
    let scan =
        json!(table.scan(serde_json::from_value(json!({ "TableName": TABLE })).unwrap()).unwrap());
    let refused =
        scan["Items"].as_array().unwrap().iter().filter(|item| item["expires"].is_object());
    let writes: u64 =
        refused.map(|item| item["rev"]["N"].as_str().unwrap().parse::<u64>().unwrap()).sum();
    assert!((20..allowed).contains(&writes), "{writes} refused notices were written");
    // The genuine one waits for its order, with its two links, and the hourly audit has a record.
    assert!(scan["Count"].as_u64().unwrap() <= writes + 4, "{} items are stored", scan["Count"]);
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    assert!((log.lines().count() as u64) < allowed, "{log}");
}

#[tokio::test]
async fn no_secret_is_in_any_log_or_answer() {
    // Nothing answers for the channels or the shop, so every call fails and is logged.
    let (folder, identity) = (tempfile::tempdir().unwrap(), identity());
    let sandbox = identity.sandbox(NOWHERE).unwrap();
    let mut target = Target::start(folder.path(), &config(&sandbox, true));
    for channel in Channel::ALL {
        let (id, account) = (format!("order_{}", channel.account()), channel.account());
        let order = json!({ "amount": 100, "currency": "CNY", "attempts": [{ "account": account, "reference": id }] });
        assert_eq!(target.call(&format!("PUT /v1/orders/{id}"), order).await, 201);
        assert_eq!(target.call(&format!("POST /v1/orders/{id}/sync"), "").await, 502);
        for notice in paid_notices(&sandbox, channel, &id) {
            assert_eq!(
                target.notify(&notice).await,
                if channel == Channel::Paypal { 503 } else { 200 }
            );
            assert_ne!(target.notify(&Notice { body: b"sign=a".into(), ..notice }).await, 200);
        }
        target.call(&format!("PUT /v1/orders/{id}/refunds/r"), json!({ "amount": 1 })).await;
        assert_eq!(target.call("POST /v1/reconcile", "").await, 200);
        assert_eq!(target.call(&format!("GET /v1/orders/{id}/timeline"), "").await, 200);
    }
    for path in ["/v1/notices?verdict=refused", "/v1/cases", "/openapi.json", "/healthz"] {
        assert_eq!(target.call(&format!("GET {path}"), "").await, 200);
    }
    let nearly_the_key = ("authorization", format!("Bearer {}x", identity.api_key));
    assert_eq!(target.send("GET /v1/cases", &[nearly_the_key], Vec::new()).await, 401);

    target.dev.process.kill().unwrap();
    let mut all = fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(
        all.contains("calling the channel failed") && all.contains("a delivery failed"),
        "{all}"
    );
    target.dev.output.read_to_string(&mut all).unwrap();
    all += &target.answers.lock().unwrap();
    for secret in identity.secret_pieces() {
        assert!(config(&sandbox, true).contains(&secret) && !all.contains(&secret), "{secret}");
    }
}
