//! The built `paidonce` command, as real processes on loopback.

#![allow(clippy::unwrap_used)]

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use futures::{StreamExt, stream};
use paidonce::{client::Client, local::Identity};
use paidonce_sandbox::{Act, Channel, Opening, Style};
use serde_json::{Value, json};

const EVENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../events");

fn paidonce(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_paidonce"));
    command.args(arguments).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// A running `paidonce dev`. Dropping it is a `kill -9`.
struct Dev {
    process: Child,
    output: BufReader<ChildStdout>,
    url: String,
}

impl Dev {
    fn start(data: &Path, more: &[&str]) -> Self {
        let mut command = paidonce(&["dev", "--listen", "127.0.0.1:0", "--data"]);
        let mut process = command.arg(data).args(more).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut dev = Self { process, output, url: String::new() };
        dev.url = dev.word_after("listening on ");
        dev
    }

    fn word_after(&mut self, mark: &str) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.split_once(mark)?.1.to_owned())).unwrap()
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// Reads `path` until `test` holds, for a minute at most.
async fn eventually(client: &Client, path: &str, test: impl Fn(&Value) -> bool) {
    for _ in 0..600 {
        if test(&client.get(path).await.unwrap()) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{path} stays {}", client.get::<Value>(path).await.unwrap());
}

#[tokio::test]
async fn kill_9_under_load_loses_no_acknowledged_notice() {
    const ORDERS: usize = 300;
    let (data, config) = (tempfile::tempdir().unwrap(), format!("{EVENTS}/paidonce.toml"));
    let identity = Identity::kept_in(&Path::new(EVENTS).join("keys.json")).unwrap();
    let sandbox = identity.sandbox("http://127.0.0.1:9").unwrap();
    let start = || {
        let dev = Dev::start(data.path(), &["--config", &config]);
        (Client::new(&dev.url, &identity.api_key).unwrap(), dev)
    };
    let (mut client, mut dev) = start();
    client.put("/v1/stock/tea/adjustments/first", json!({ "quantity": ORDERS })).await.unwrap();
    for number in 0..ORDERS {
        let order = json!({
            "amount": 100, "currency": "CNY", "customer": "ada",
            "lines": [{ "sku": "tea", "quantity": 1 }],
        });
        client.put(&format!("/v1/orders/o{number}"), order).await.unwrap();
        let (channel, id) = (Channel::ALL[number % 2], format!("o{number}"));
        let opening = Opening {
            channel,
            order_id: Some(id.clone()),
            amount: 100,
            currency: "CNY".into(),
            style: Style::Plain,
        };
        sandbox.open(&opening).unwrap();
        sandbox.act(channel, &id, &Act::Pay).unwrap();
    }
    let (messages, mut acknowledged) = (sandbox.take_due(), BTreeSet::new());
    // An acknowledged notice is never sent again. The last round ends with a kill too.
    for kill_at in [75, 150, 225, ORDERS] {
        let unsent: Vec<usize> =
            (0..ORDERS).filter(|number| !acknowledged.contains(number)).collect();
        let send = async |number: usize| {
            client.notify(&sandbox.sign(&messages[number].message)).await.then_some(number)
        };
        let mut replies = stream::iter(unsent).map(send).buffer_unordered(24);
        let mut running = Some(dev);
        while let Some(reply) = replies.next().await {
            acknowledged.extend(reply);
            running.take_if(|_| acknowledged.len() >= kill_at);
        }
        drop((replies, running));
        (client, dev) = start();
    }
    assert!(acknowledged.len() >= 225, "only {} were acknowledged", acknowledged.len());
    for number in &acknowledged {
        eventually(&client, &format!("/v1/orders/o{number}"), |order| order["status"] == "paid")
            .await;
    }
    for number in (0..ORDERS).filter(|number| !acknowledged.contains(number)) {
        assert!(client.notify(&sandbox.sign(&messages[number].message)).await);
    }
    eventually(&client, "/v1/stock/tea", |level| {
        *level == json!({ "available": 0, "reserved": 0, "sold": ORDERS })
    })
    .await;
    assert_eq!(client.get::<Value>("/v1/customers/ada").await.unwrap()["points"], ORDERS);
}

#[tokio::test]
async fn dev_keeps_its_keys_and_its_sandbox_across_a_restart_and_its_folder_to_itself() {
    let data = tempfile::tempdir().unwrap();
    let mut dev = Dev::start(data.path(), &[]);
    let key = dev.word_after("PAIDONCE_API_KEY=");
    let client = Client::new(&dev.url, &key).unwrap();
    client.put("/v1/orders/a", json!({ "amount": 4000, "currency": "USD" })).await.unwrap();
    let pay = json!({ "channel": "paypal", "order_id": "a", "amount": 4000, "currency": "USD" });
    client.call::<Value>(reqwest::Method::POST, "/sandbox/pay", Some(pay)).await.unwrap();
    eventually(&client, "/v1/orders/a", |order| order["status"] == "paid").await;
    let second =
        paidonce(&["dev", "--listen", "127.0.0.1:0", "--data"]).arg(data.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another paidonce is using"));
    drop(dev);
    let dev = Dev::start(data.path(), &[]);
    let client = Client::new(&dev.url, &key).unwrap();
    client.put("/v1/orders/a/refunds/r", json!({ "amount": 4000 })).await.unwrap();
    eventually(&client, "/v1/orders/a", |order| order["status"] == "refunded").await;
}

#[test]
fn dev_refuses_a_wrong_configuration_by_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "mode = 'test'\nauto_refnud = true").unwrap();
    let output = paidonce(&["dev", "--in-memory", "--listen", "127.0.0.1:0", "--config"])
        .arg(file.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("auto_refnud: unknown setting"));
}

#[test]
fn the_demo_ends_with_the_right_books() {
    let output = paidonce(&["demo", "--orders", "100"]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("The books are right"), "{text}");
}
