//! `paidonce dev` and `paidonce demo`, as a user starts them.

use paidonce::client::Client;
use serde_json::{Value, json};

use crate::{Dev, eventually, paidonce};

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
