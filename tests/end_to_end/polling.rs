//! Asking the channels about unpaid orders, at a rate that they can take.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::prelude::*;

on_channels!(
    a_lost_notice_is_made_up_for_within_two_minutes,
    a_paid_order_is_asked_about_again_if_the_shop_wants
);

async fn a_lost_notice_is_made_up_for_within_two_minutes(channel: Channel) {
    let system = System::new().await;
    system.sandbox.set_faults(channel, Faults { drop_notices: true, ..Faults::default() });
    system.register("a", channel).await;
    let mut opening = opening(channel, "a", 4000);
    // WeChat Pay and Alipay can be asked by the order's id, and the others only by an attempt.
    let trade = match channel {
        Wechat | Alipay => system.sandbox.open(&opening).unwrap(),
        Stripe | Paypal => {
            opening.order_id = None;
            system.attempt("a", &opening).await
        }
    };
    system.act(&trade, &Act::Pay);
    system.run_for(55).await;
    assert_eq!(system.summary("a").await, PENDING);
    system.run_for(65).await;
    assert_eq!(system.summary("a").await, PAID);
}

async fn a_paid_order_is_asked_about_again_if_the_shop_wants(channel: Channel) {
    for (settings, payments) in
        [("", json!(["applied"])), ("recheck = true", json!(["applied", "duplicate"]))]
    {
        let system = System::with(Setup { settings, ..Setup::default() }).await;
        system.paid_order(channel).await;
        let second = system.attempt("a", &opening(channel, "a_second", 4000)).await;
        system.act(&second, &Act::Pay);
        system.intercept();
        system.run_for(HOUR + 2 * MINUTE).await;
        assert_eq!(column(&system.order("a").await["payments"], "status"), payments);
    }
}

#[tokio::test(start_paused = true)]
async fn polls_grow_rarer_and_stop_with_the_order() {
    let system = System::new().await;
    let start = system.now();
    system.register("a", Stripe).await;
    system.attempt("a", &opening(Stripe, "a", 4000)).await;
    system.run_for(3 * HOUR).await;
    let asks =
        system.network.sent("expand").into_iter().map(|it| it.at.duration_since(start).as_mins());
    assert_eq!(Vec::from_iter(asks), [1, 2, 4, 8, 16, 30]);
}

/// A system whose Stripe account takes four calls a second, with an unpaid order for each expiry.
async fn busy_system(expiry_minutes: impl Iterator<Item = i64>) -> System {
    let mut system = System::new().await;
    system.redeploy(&system.config.replace("calls_per_second = 10000", "calls_per_second = 4"));
    let register = async |(number, minutes): (usize, i64)| {
        let (id, expires_at) =
            (format!("o{number}"), system.now() + jiff::SignedDuration::from_mins(minutes));
        let reference = system.sandbox.open(&opening(Stripe, &id, 100)).unwrap().reference;
        let attempts = json!([{ "account": "cards", "reference": reference }]);
        let order = json!({ "amount": 100, "currency": "USD", "expires_at": expires_at, "attempts": attempts });
        system.ok(&format!("PUT /v1/orders/{id}"), order).await;
    };
    join_all(expiry_minutes.enumerate().map(register)).await;
    system
}

#[tokio::test(start_paused = true)]
async fn all_functions_together_keep_to_the_accounts_rate() {
    let system = busy_system((0..40).map(|_| 5)).await;
    let sync = async |number: u64| {
        tokio::time::sleep(std::time::Duration::from_secs(58 + number / 2)).await;
        system.call(&format!("POST /v1/orders/o{number}/sync"), Value::Null).await
    };
    tokio::join!(system.run_for(100), join_all((0..20).map(sync)));
    let mut seconds: BTreeMap<i64, usize> = BTreeMap::new();
    // A request leaves a few milliseconds after its turn, which may be in the next second.
    for sent in system.network.sent("/stripe/") {
        *seconds.entry((sent.at.as_millisecond() - 2) / 1000).or_default() += 1;
    }
    assert_eq!(seconds.values().max(), Some(&4), "{seconds:?}");
    assert!(seconds.values().sum::<usize>() > 40);
}

#[tokio::test(start_paused = true)]
async fn orders_near_expiry_are_asked_about_first() {
    let system = busy_system((0..130).map(|number| if number % 13 == 12 { 5 } else { 600 })).await;
    system.run_for(100).await;
    let (sent, trades) = (system.network.sent("/stripe/"), system.sandbox.trades());
    let is_asked =
        |number: &usize| sent.iter().any(|it| it.url.contains(&trades[*number].reference));
    assert!((12..130).step_by(13).all(|number| is_asked(&number)));
    assert!((0..130).filter(is_asked).count() < 100, "the allowance was meant to run out");
}

#[tokio::test(start_paused = true)]
async fn a_channel_that_is_down_is_left_alone_but_not_by_a_buyer() {
    let system = busy_system((0..40).map(|_| 9)).await;
    system.sandbox.set_faults(Stripe, Faults { calls: CallFault::Down, ..Faults::default() });
    system.run_for(75).await;
    let calls = system.network.sent("/stripe/").len();
    assert!((5..=9).contains(&calls), "{calls} calls");
    system.sandbox.set_faults(Stripe, Faults { drop_notices: true, ..Faults::default() });
    system.sandbox.trades().iter().for_each(|trade| drop(system.act(trade, &Act::Pay)));
    assert_eq!(system.order_action("o0", "sync").await["status"], "paid");
    system.run_for(8 * MINUTE).await;
    for number in 1..40 {
        assert_eq!(system.order(&format!("o{number}")).await["status"], "paid");
    }
}

#[tokio::test(start_paused = true)]
async fn the_backlog_switch_holds_refunds_and_lets_payments_through() {
    let mut system = System::with(Setup { settings: "backlog = true", ..Setup::default() }).await;
    let trade = system.paid_order(Paypal).await;
    system.ok("PUT /v1/orders/a/refunds/r", json!({ "amount": 1000 })).await;
    system.act(&trade, &Act::Refund { amount: 500 });
    system.run_for(HOUR).await;
    assert_eq!(
        (system.summary("a").await, system.refunds_at_channel(&trade)),
        (PAID.into(), (500, 1))
    );
    assert_eq!(system.call("GET /v1/audits/hourly", Value::Null).await.0, 404);
    system.redeploy(&system.config.replace("backlog = true", ""));
    system.run_for(7 * MINUTE).await;
    assert_eq!(
        (system.order("a").await["refunded"].take(), system.refunds_at_channel(&trade)),
        (json!(1500), (1500, 2))
    );
}

#[tokio::test(start_paused = true)]
async fn an_idle_pass_makes_the_same_calls_however_many_orders_are_settled() {
    let (system, mut counts) = (System::new().await, Vec::new());
    for numbers in [0..3, 3..150] {
        for id in numbers.map(|number| format!("o{number}")) {
            system
                .ok(&format!("PUT /v1/orders/{id}"), json!({ "amount": 100, "currency": "USD" }))
                .await;
            system.pay(&opening(Stripe, &id, 100));
        }
        system.settle().await;
        system.reconcile().await;
        system.drain().await;
        system.cloud.take_calls();
        system.reconcile().await;
        counts.push(system.cloud.take_calls().len());
    }
    assert_eq!(counts, [142, 142]);
}
