//! What a deployment adds: roles, a configuration that changes under way, metrics and logs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use paidonce_engine::{
    config::{Bundle, Sources},
    metrics::Metric,
};
use paidonce_sandbox::{Keys, Sandbox};
use secrecy::ExposeSecret;

use crate::{notices::with_notice, prelude::*};

/// A day on which each function gets to do all that it can.
async fn eventful_day() -> System {
    let mut system = System::new().await;
    system.follow_secrets().await;
    let trade = system.paid_order(Wechat).await;
    system.register("p", Paypal).await;
    system.pay(&opening(Paypal, "p", 4000));
    system.settle().await;
    system.order_action("p", "ship").await;
    system.act(&trade, &Act::Refund { amount: 100 });
    let refund = system.intercept().remove(0);
    let mut anothers = refund.clone();
    anothers.fields["resource"]["mchid"] = json!("42");
    system.send(&[refund.clone(), refund, anothers]).await;
    system.post("/notify/ali", &[], b"sign=forged&buyer_id=2088000000000002").await;
    system.cases().await;
    system.ok("POST /v1/reconcile", Value::Null).await;
    let spend = |id| format!("PUT /v1/customers/ada/adjustments/{id}");
    let (first, second) = (spend(1), spend(2));
    tokio::join!(
        system.ok(&first, json!({ "points": -1 })),
        system.ok(&second, json!({ "points": -1 }))
    );
    // One order expires through the courier. The queue loses the notice of another.
    system.register("b", Alipay).await;
    system.register("c", Alipay).await;
    system.pay(&opening(Alipay, "c", 4000));
    system.notify(&system.sandbox.sign(&system.intercept()[0])).await;
    system.cloud.purge_queues();
    system.network.set_hook(|sent| {
        if sent.url.ends_with("/shop") { Script::reply(410, "") } else { Script::Pass }
    });
    system.run_for(HOUR).await;
    // The courier reconciles the day's bills. With the queues down, the reconciler does the next.
    system.get("/v1/ledger").await;
    system.ok("POST /v1/audits/full", Value::Null).await;
    system.run_for(DAY).await;
    system.reconcile().await;
    system.drain().await;
    system.act(&trade, &Act::Refund { amount: 100 });
    system.run_for(DAY).await;
    system
        .cloud
        .set_hook(|call| if call.operation == "SendMessage" { Fault::Fail } else { Fault::None });
    system.reconcile().await;
    system.run_for(5 * MINUTE).await;
    system.cloud.heal();
    system.import_bill(Wechat, "2027-01-04").await;

    // With the queues down the reconciler expires an order itself, after some failures.
    system.register("d", Alipay).await;
    system.cloud.set_secret("verify", "mode = 'broken'");
    system
        .cloud
        .set_hook(|call| if call.operation == "SendMessage" { Fault::Fail } else { Fault::None });
    system.pay(&opening(Stripe, "nobody", 1));
    system.notify(&system.sandbox.sign(&system.intercept()[0])).await;
    system.run_for(31 * MINUTE).await;
    system.register("e", Alipay).await;
    system.cloud.set_hook(|call| {
        if call.operation == "TransactWriteItems" { Fault::Fail } else { Fault::None }
    });
    system.run_for(31 * MINUTE).await;
    system
}

/// Every test checks the other direction: see `Drop for System`.
#[tokio::test(start_paused = true)]
async fn no_role_allows_an_action_that_is_never_used() {
    assert_eq!(eventful_day().await.cloud.unused_grants(), [[""; 3]; 0]);
}

#[tokio::test(start_paused = true)]
async fn every_metric_is_emitted_in_a_line_that_cloudwatch_takes() {
    let system = eventful_day().await;
    let Functions { webhook, processor, courier, reconciler, api } = &system.functions;
    let mut values: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    for live in [webhook, processor, courier, reconciler, api] {
        let line: Value =
            serde_json::from_str(&live.current().take_metrics("shop").unwrap()).unwrap();
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        assert_eq!(
            (&directive["Dimensions"], &line["Deployment"]),
            (&json!([["Deployment"]]), &json!("shop"))
        );
        assert_eq!(line["_aws"]["Timestamp"], system.now().as_millisecond());
        for name in column(&directive["Metrics"], "Name").as_array().unwrap() {
            let name = name.as_str().unwrap();
            let told: Vec<i64> = serde_json::from_value(line[name].clone()).unwrap();
            assert!((1..=100).contains(&told.len()));
            values.entry(name.into()).or_default().extend(told);
        }
        assert_eq!(live.current().take_metrics("shop"), None);
    }
    for metric in Metric::ALL {
        assert!(
            values.get(&format!("{metric:?}")).is_some_and(|it| it.iter().any(|value| *value > 0)),
            "{metric:?}"
        );
    }
    let counts = ["NoticesRepeated", "NoticesIgnored", "NoticesRefused", "NoticesFailed"]
        .map(|it| values[it][0]);
    assert_eq!(counts, [1; 4]);
    assert_eq!(values["TimeToPaid"].len(), 3);
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_names_orders_and_no_secret_or_buyer() {
    let (log, identity) = (Log::default(), json!(identity()));
    let writer = log.clone();
    // Other tests' threads share tracing's cache of what is enabled, so this one must be global.
    let this_thread = std::thread::current().id();
    let is_ours = move |_: &tracing::Metadata<'_>| std::thread::current().id() == this_thread;
    let writer = tracing_subscriber::fmt::writer::MakeWriterExt::with_filter(
        move || writer.clone(),
        is_ours,
    );
    tracing_subscriber::fmt().json().flatten_event(true).with_writer(writer).init();
    eventful_day().await;
    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["order"] == "c" && line["event"] == "order.paid"));
    assert!(lines.iter().any(|line| line["order"] == "e" && line["kind"] == "aws_unavailable"));
    let secrets = identity["sandbox"]
        .as_object()
        .unwrap()
        .values()
        .chain([&identity["api_key"], &identity["endpoint_secret"]]);
    let ends = secrets.map(|it| it.as_str().unwrap()).map(|it| &it[it.len() - 20..]);
    for private in ends.chain(["oSandboxBuyer", "2088000000000002", "沙箱", "\"ada\""]) {
        assert!(!text.contains(private), "{private}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_webhooks_secret_holds_nothing_that_moves_money() {
    let (config, identity) = (System::new().await.config.clone(), json!(identity()));
    let config = config.replace(&identity["api_key"].to_string(), "{ env = 'KEY' }");
    let env = |_: &str| identity["api_key"].as_str().map(String::from);
    let bundle = Bundle::of(&config, &Sources { folder: ".".into(), env: &env }).unwrap();
    let calling =
        ["merchant_key", "stripe_secret_key", "paypal_secret"].map(|it| &identity["sandbox"][it]);
    for secret in calling.into_iter().chain([&identity["api_key"], &identity["endpoint_secret"]]) {
        let secret = secret.as_str().unwrap();
        assert!(
            bundle.full.expose_secret().contains(secret)
                && !bundle.verify.expose_secret().contains(secret)
        );
    }
}

on_channels!([Wechat, Alipay, Stripe]: a_notice_under_a_key_pushed_a_moment_ago_is_not_refused);

async fn a_notice_under_a_key_pushed_a_moment_ago_is_not_refused(channel: Channel) {
    let mut system = System::receiving().await;
    let other =
        Sandbox::new(&Keys::generate().unwrap(), "", Arc::new(jiff::Timestamp::now)).unwrap();
    let new =
        std::mem::replace(&mut system.config, identity().config(&other.accounts(false), None));
    system.follow_secrets().await;
    let message = with_notice(&system, &opening(channel, "a", 4000)).await;
    system.run_for(2).await;
    system.push(&new);
    system.send(&[message]).await;
    assert_eq!(system.summary("a").await, PAID);
    assert_eq!(system.get("/v1/notices?verdict=refused").await["items"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn wechat_pays_old_and_new_api_keys_work_side_by_side() {
    for style in [Style::Plain, Style::V2] {
        let mut system = System::receiving().await;
        let both = |line: &str| match line.split_once(" = ") {
            Some((name @ ("api_v2_key" | "api_v3_key"), old)) => {
                format!("{name} = ['{}', {old}]\n", "n".repeat(32))
            }
            _ => format!("{line}\n"),
        };
        system.redeploy(&system.config.lines().map(both).collect::<String>());
        system
            .send(&[with_notice(&system, &Opening { style, ..opening(Wechat, "a", 4000) }).await])
            .await;
        assert_eq!(system.summary("a").await, PAID);
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_key_changes_within_a_minute_and_a_broken_push_changes_nothing() {
    let mut system = System::receiving().await;
    system.follow_secrets().await;
    let (old, new) = (identity().api_key, "0123456789abcdef".repeat(2));
    let status =
        async |key: &str| system.call_as(key, "GET /v1/customers/ada", String::new()).await.0;
    system.push(&system.config.replace(&old, &new));
    system.run_for(MINUTE).await;
    assert_eq!([status(&old).await, status(&new).await], [401, 200]);
    system.cloud.set_secret("full", "mode = 'broken'");
    system.run_for(MINUTE).await;
    assert_eq!(status(&new).await, 200);
    system.cloud.set_hook(|call| {
        if call.operation == "GetSecretValue" { Fault::Throttle } else { Fault::None }
    });
    system.run_for(MINUTE).await;
    assert_eq!(status(&new).await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_forgeries_reads_the_secret_once_a_second() {
    let mut system = System::receiving().await;
    system.follow_secrets().await;
    system.cloud.take_calls();
    for _ in 0..100 {
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        system.post("/notify/ali", &[], b"sign=forged").await;
    }
    assert_eq!(
        system.cloud.take_calls().iter().filter(|call| call.operation == "GetSecretValue").count(),
        3
    );
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_message_and_a_job_out_of_time_both_count_as_failed() {
    let system = System::new().await;
    let engine = system.functions.courier.current();
    for body in ["?", r#"{"v":1,"job":"tend","order":"a"}"#] {
        assert!(!engine.run_message(body, std::time::Duration::ZERO).await);
    }
    let line: Value = serde_json::from_str(&engine.take_metrics("shop").unwrap()).unwrap();
    assert_eq!(line["JobsFailed"], json!([2]));
}
