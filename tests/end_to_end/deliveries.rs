//! The shop hears of every change at least once, signed and numbered.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::SignedDuration;

use crate::prelude::*;

const SECRETS: [&str; 2] =
    ["whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQh", "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXch"];

/// A system with a second endpoint, `/ledger`, that wants only refunds and payments.
async fn with_ledger() -> System {
    let tables = format!(
        "[[endpoints]]\nname = \"ledger\"\nurl = \"http://127.0.0.1:9/ledger\"\nsecrets = {SECRETS:?}\n\
         types = [\"order.paid\", \"refund.*\"]"
    );
    System::with(Setup { tables, ..Setup::default() }).await
}

fn break_shop(system: &System, script: fn() -> Script) {
    system
        .network
        .set_hook(move |sent| if sent.url.ends_with("/shop") { script() } else { Script::Pass });
}

fn types(system: &System, endpoint: &str) -> Vec<Value> {
    let mut events: Vec<Value> = system.network.sent(endpoint).iter().map(Sent::json).collect();
    events.sort_by_key(|event| event["data"]["sequence"].as_u64());
    events.iter().map(|event| event["type"].clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_event_is_signed_with_every_secret_and_sent_within_a_second() {
    let system = with_ledger().await;
    let trade = system.paid_order(Wechat).await;
    let sent = &system.network.sent("/ledger")[0];
    assert!(sent.at < trade.paid_at.unwrap() + SignedDuration::from_secs(1));
    let signed = [
        format!("{}.{}.", sent.header("webhook-id"), sent.header("webhook-timestamp")).as_bytes(),
        &sent.body,
    ]
    .concat();
    let signatures = SECRETS.map(|secret| {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &STANDARD.decode(&secret[6..]).unwrap());
        format!("v1,{}", STANDARD.encode(hmac::sign(&key, &signed)))
    });
    assert_eq!(sent.header("webhook-signature"), signatures.join(" "));
    let order = system.order("a").await;
    let data =
        json!({ "order_id": "a", "sequence": 1, "payment": order["payments"][0], "order": order });
    assert_eq!((&sent.json()["type"], &sent.json()["data"]), (&json!("order.paid"), &data));
}

#[tokio::test(start_paused = true)]
async fn each_endpoint_gets_the_types_it_wants_with_the_order_as_it_was() {
    let system = with_ledger().await;
    system.paid_order(Alipay).await;
    system.order_action("a", "ship").await;
    system.ok("PUT /v1/orders/a/refunds/r", json!({ "amount": 4000 })).await;
    system.settle().await;
    assert_eq!(
        types(&system, "/shop"),
        ["order.paid", "order.shipped", "refund.pending", "refund.succeeded", "order.refunded"]
    );
    assert_eq!(types(&system, "/ledger"), ["order.paid", "refund.pending", "refund.succeeded"]);
    let events = system.timeline("a", "event").await;
    assert_eq!(column(&column(&events, "data"), "sequence"), json!([1, 2, 3, 4, 5]));
    assert_eq!(events[1]["data"]["order"]["status"], "shipped");
    assert_eq!(events[3]["data"]["refund"]["id"], "r");
}

#[tokio::test(start_paused = true)]
async fn a_dead_endpoint_is_tried_for_three_days_and_is_one_case() {
    let system = with_ledger().await;
    break_shop(&system, || Script::reply(500, ""));
    for id in ["a", "b", "c"] {
        system.register(id, Wechat).await;
        system.pay(&opening(Wechat, id, 4000));
    }
    system.run_for(3 * DAY).await;
    assert_eq!((system.cases().await, system.network.sent("/ledger").len()), (json!([]), 3));
    system.run_for(DAY).await;
    let tries = system.timeline("a", "delivery").await;
    assert_eq!(
        column(&tries, "status").as_array().unwrap().iter().filter(|it| **it == 500).count(),
        10
    );
    let ids: std::collections::BTreeSet<_> =
        system.network.sent("/shop").iter().map(|it| it.header("webhook-id").to_owned()).collect();
    assert_eq!(ids.len(), 3, "an event keeps its id");
    assert_eq!(column(&system.cases().await, "kind"), json!(["endpoint_failing"]));
    system.network.heal();
    system.resolve("retry").await;
    assert_eq!((system.network.sent("/shop").len(), system.network.sent("/ledger").len()), (33, 3));
    assert_eq!(
        column(&system.timeline("c", "event").await[0]["deliveries"], "status"),
        json!(["delivered", "delivered"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_hanging_endpoint_delays_neither_payments_nor_others_and_is_soon_left_alone() {
    let system = with_ledger().await;
    break_shop(&system, || Script::Hang);
    for round in 0..2 {
        for number in 0..15 {
            let id = format!("o{round}_{number}");
            system
                .ok(&format!("PUT /v1/orders/{id}"), json!({ "amount": 4000, "currency": "CNY" }))
                .await;
            system.pay(&opening(Wechat, &id, 4000));
        }
        let started = system.now();
        system.settle().await;
        let heard = system.network.sent("/ledger");
        assert_eq!(heard.len(), 15 * (round + 1));
        assert!(heard.iter().all(|sent| sent.at < started + SignedDuration::from_secs(1)));
    }
    assert_eq!(system.network.sent("/shop").len(), 15, "the second round did not wait for it");
    system.network.heal();
    system.run_for(10 * MINUTE).await;
    assert_eq!(system.timeline("o1_7", "event").await[0]["deliveries"][1]["status"], "delivered");
}

#[tokio::test(start_paused = true)]
async fn a_redirect_is_a_failure_and_retry_after_is_obeyed() {
    let system = System::new().await;
    break_shop(&system, || {
        Script::Answer(
            http::Response::builder().status(302).header("retry-after", 120).body(vec![]).unwrap(),
        )
    });
    system.paid_order(Wechat).await;
    system.network.heal();
    system.run_for(10 * MINUTE).await;
    let sent = system.network.sent("/shop");
    assert_eq!(column(&system.timeline("a", "delivery").await, "status"), json!([302, 204]));
    assert!((120..125).contains(&sent[1].at.duration_since(sent[0].at).as_secs()));
    assert_ne!(sent[0].header("webhook-timestamp"), sent[1].header("webhook-timestamp"));
    assert_eq!(sent[0].body, sent[1].body);
}

#[tokio::test(start_paused = true)]
async fn failed_events_are_replayed_by_time_range_and_any_event_by_its_number() {
    let system = with_ledger().await;
    break_shop(&system, || Script::reply(410, ""));
    let mut times = Vec::new();
    for id in ["a", "b", "c"] {
        times.push(system.now());
        system.register(id, Wechat).await;
        system.pay(&opening(Wechat, id, 4000));
        system.run_for(MINUTE).await;
    }
    assert_eq!(system.network.sent("/shop").len(), 3, "410 means stop");
    system.network.heal();
    let report =
        system.ok("POST /v1/events/replay", json!({ "from": times[1], "to": times[2] })).await;
    assert_eq!(report, json!({ "replayed": 1, "next": null }));
    system.ok("POST /v1/orders/c/events/1/replay?endpoint=ledger", Value::Null).await;
    system.settle().await;
    let orders = |endpoint| {
        Value::from_iter(
            system.network.sent(endpoint).iter().map(|it| it.json()["data"]["order_id"].take()),
        )
    };
    assert_eq!(
        (orders("/shop"), orders("/ledger")),
        (json!(["a", "b", "c", "b"]), json!(["a", "b", "c", "c"]))
    );
    system.refused("POST /v1/orders/c/events/9/replay", Value::Null, 404, "no event").await;
}

#[tokio::test(start_paused = true)]
async fn an_event_that_the_index_does_not_list_yet_follows_its_endpoints_case() {
    for (action, tries) in [("retry", 2), ("dismiss", 1)] {
        let system = System::new().await;
        break_shop(&system, || Script::reply(410, ""));
        system.paid_order(Wechat).await;
        let mut event = system
            .cloud
            .items()
            .into_iter()
            .find(|it| it["sk"]["S"] == "event#0000000001")
            .unwrap();
        event.as_object_mut().unwrap().remove("list_key").unwrap();
        system.cloud.put_item(&event);
        system.network.heal();
        system.resolve(action).await;
        assert_eq!(system.network.sent("/shop").len(), 1);
        system.run_for(20 * MINUTE).await;
        assert_eq!(system.network.sent("/shop").len(), tries);
        assert!(system.cloud.items().iter().all(|item| item["due_at"].is_null()));
    }
}
