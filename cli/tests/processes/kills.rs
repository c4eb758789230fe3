//! `kill -9` in the middle of a sale.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use paidonce::client::Client;
use paidonce_sandbox::{Act, Channel, Opening, Style};
use serde_json::{Value, json};

use crate::{Dev, EVENTS, eventually, identity};

#[tokio::test]
async fn twenty_kills_under_load_lose_no_acknowledged_notice() {
    const ORDERS: usize = 600;
    const KILLS: usize = 20;
    let (data, config) = (tempfile::tempdir().unwrap(), format!("{EVENTS}/paidonce.toml"));
    let identity = identity();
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
    // An acknowledged notice is never sent again. Each kill comes with more notices under way.
    for kill_at in (1..=KILLS).map(|kill| kill * (ORDERS - 100) / KILLS) {
        let unsent: Vec<usize> =
            (0..ORDERS).filter(|number| !acknowledged.contains(number)).collect();
        let send = async |number: usize| {
            client.notify(&sandbox.sign(&messages[number].message)).await.then_some(number)
        };
        let mut replies = stream::iter(unsent.into_iter().take(100)).map(send).buffer_unordered(16);
        let mut running = Some(dev);
        while let Some(reply) = replies.next().await {
            acknowledged.extend(reply);
            running.take_if(|_| acknowledged.len() >= kill_at);
        }
        assert!(running.is_none() && acknowledged.len() < ORDERS, "the kill came after the load");
        drop(replies);
        (client, dev) = start();
    }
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
