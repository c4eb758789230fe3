//! Sending refunds to a channel that is down, loses answers, talks nonsense or says no.

use crate::prelude::*;

on_channels!(
    a_lost_answer_and_a_forgotten_key_pay_out_once,
    an_outage_only_delays_a_refund,
    a_garbled_answer_moves_no_money_and_becomes_a_case,
    a_refused_refund_fails_and_can_be_replaced,
    a_failed_refund_that_is_redone_by_hand_is_paid_and_booked_once,
    overlapping_couriers_send_a_refund_once
);

const REFUNDED: &str = "paid [applied] back 1000, tea 8/0/2, points 30, cases []";

/// A paid order whose refund of 10.00 meets `faults`, with no notice to help.
async fn refunding(channel: Channel, faults: Faults) -> (System, paidonce_sandbox::Trade) {
    let system = System::new().await;
    let trade = system.paid_order(channel).await;
    system.sandbox.set_faults(channel, Faults { drop_notices: true, ..faults });
    system.ok("PUT /v1/orders/a/refunds/r", json!({ "amount": 1000 })).await;
    (system, trade)
}

fn heal(system: &System, channel: Channel) {
    system
        .sandbox
        .set_faults(channel, Faults { drop_notices: true, forget_keys: true, ..Faults::default() });
}

async fn a_lost_answer_and_a_forgotten_key_pay_out_once(channel: Channel) {
    let (system, trade) = refunding(
        channel,
        Faults { calls: CallFault::LoseAnswer, forget_keys: true, ..Faults::default() },
    )
    .await;
    system.run_for(2 * DAY).await;
    assert_eq!(system.summary("a").await, PAID);
    heal(&system, channel);
    system.run_for(7 * HOUR).await;
    assert_eq!(system.summary("a").await, REFUNDED);
    assert_eq!(system.at_channel(&trade).refunds.len(), 1);
}

async fn an_outage_only_delays_a_refund(channel: Channel) {
    let (system, trade) =
        refunding(channel, Faults { calls: CallFault::Down, ..Faults::default() }).await;
    system.run_for(5 * MINUTE).await;
    system.sandbox.set_faults(channel, Faults { calls: CallFault::Busy, ..Faults::default() });
    system.run_for(5 * MINUTE).await;
    system
        .network
        .set_hook(|sent| if sent.url.contains("/sandbox/") { Script::Hang } else { Script::Pass });
    system.run_for(20 * MINUTE).await;
    assert_eq!(system.summary("a").await, PAID);
    assert!(system.network.sent("/sandbox/").len() < 20, "it backs off");
    system.network.heal();
    heal(&system, channel);
    system.run_for(HOUR).await;
    assert_eq!(system.summary("a").await, REFUNDED);
    assert_eq!(system.at_channel(&trade).refunds.len(), 1);
}

async fn a_garbled_answer_moves_no_money_and_becomes_a_case(channel: Channel) {
    let is_signed = currency_of(channel) == "CNY";
    for calls in [CallFault::Garble].into_iter().chain(is_signed.then_some(CallFault::Missign)) {
        let (system, trade) = refunding(channel, Faults { calls, ..Faults::default() }).await;
        system.run_for(10 * MINUTE).await;
        assert_eq!(system.summary("a").await, PAID.replace("cases []", "cases [refund_stuck]"));
        system
            .refused("PUT /v1/orders/a/refunds/more", json!({ "amount": 3001 }), 409, "30.00")
            .await;
        heal(&system, channel);
        system.resolve("retry").await;
        assert_eq!(system.summary("a").await, REFUNDED);
        assert_eq!(system.at_channel(&trade).refunds.len(), 1);
    }
}

async fn a_refused_refund_fails_and_can_be_replaced(channel: Channel) {
    let (system, trade) =
        refunding(channel, Faults { refunds: RefundFault::Refuse, ..Faults::default() }).await;
    system.run_for(HOUR).await;
    assert_eq!(system.events("a").await, "order.paid refund.pending refund.failed case.opened");
    assert!(system.cases().await[0]["detail"].as_str().unwrap().contains("the channel refused it"));
    heal(&system, channel);
    system.resolve("refund").await;
    system.run_for(MINUTE).await;
    assert_eq!(system.summary("a").await, REFUNDED);
    assert_eq!(system.at_channel(&trade).refunded(), 1000);
}

async fn a_failed_refund_that_is_redone_by_hand_is_paid_and_booked_once(channel: Channel) {
    let refused = Faults { refunds: RefundFault::Refuse, ..Faults::default() };
    let stuck = Faults { calls: CallFault::Down, ..Faults::default() };
    for (faults, seconds) in [(refused, MINUTE), (stuck, 8 * DAY)] {
        for is_told_first in [true, false] {
            let (mut system, trade) = refunding(channel, faults).await;
            system.redeploy(&system.config.replace("\napi_url", "\nfetch_bills = false\napi_url"));
            system.run_for(seconds).await;
            system.sandbox.set_faults(channel, Faults::default());
            system.act(&trade, &Act::Refund { amount: 1000 });
            if is_told_first {
                system.settle().await;
                let (status, _) =
                    system.call(&system.resolving().await, json!({ "action": "refund" })).await;
                assert_eq!(status, 409);
            }
            system.resolve("refunded_elsewhere").await;
            system.run_for(7 * HOUR).await;
            assert_eq!(system.summary("a").await, REFUNDED, "{faults:?} {is_told_first}");
            assert_eq!(system.at_channel(&trade).refunded(), 1000);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_refund_of_the_same_amount_does_not_end_the_case_of_a_failed_one() {
    let (system, _) =
        refunding(Stripe, Faults { refunds: RefundFault::Refuse, ..Faults::default() }).await;
    system.settle().await;
    heal(&system, Stripe);
    system.ok("PUT /v1/orders/a/refunds/other_item", json!({ "amount": 1000 })).await;
    system.run_for(MINUTE).await;
    system
        .refused(&system.resolving().await, json!({ "action": "refund" }), 409, "other_item")
        .await;
}

async fn overlapping_couriers_send_a_refund_once(channel: Channel) {
    let (system, trade) =
        refunding(channel, Faults { forget_keys: true, ..Faults::default() }).await;
    let pass = || system.ok("POST /v1/reconcile", Value::Null);
    let job = async {
        system
            .functions
            .courier
            .current()
            .run_message(r#"{"v":1,"job":"tend","order":"a"}"#, paidonce_courier::JOB_TIME)
            .await
    };
    tokio::join!(pass(), pass(), job, system.drain());
    assert_eq!(system.summary("a").await, REFUNDED);
    assert_eq!(system.at_channel(&trade).refunds.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_unsigned_refusal_does_not_free_the_amount() {
    let (system, _) = refunding(Wechat, Faults::default()).await;
    system.network.set_hook(|sent| match sent.method.as_str() {
        "POST" if sent.url.contains("/refunds") => {
            Script::reply(403, json!({ "code": "NOT_ENOUGH" }))
        }
        _ => Script::Pass,
    });
    system.run_for(10 * MINUTE).await;
    assert_eq!(system.order("a").await["refunds"][0]["status"], "pending");
    assert_eq!(column(&system.cases().await, "kind"), json!(["refund_stuck"]));
}

#[tokio::test(start_paused = true)]
async fn two_refunds_of_one_payment_are_sent_three_seconds_apart() {
    let (system, _) = refunding(Alipay, Faults::default()).await;
    system.ok("PUT /v1/orders/a/refunds/second", json!({ "amount": 500 })).await;
    system.run_for(10).await;
    let sent = system.network.sent("method=alipay.trade.refund&");
    assert_eq!(sent.len(), 2);
    assert!(sent[1].at.duration_since(sent[0].at).as_millis() >= 2950);
}

#[tokio::test(start_paused = true)]
async fn an_account_that_only_receives_cannot_refund() {
    let system = System::receiving().await;
    system.paid_order(Wechat).await;
    system
        .refused(
            "PUT /v1/orders/a/refunds/r",
            json!({ "amount": 1 }),
            409,
            "no credentials for calls",
        )
        .await;
    system.register("b", Wechat).await;
    system
        .refused("PUT /v1/orders/b/refunds/r", json!({ "amount": 1 }), 409, "that is pending")
        .await;
}
