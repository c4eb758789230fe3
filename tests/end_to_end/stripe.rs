//! What is particular to Stripe.

use crate::{notices::with_notice, prelude::*};

fn checkout() -> Opening {
    Opening { style: Style::Checkout, ..opening(Stripe, "a", 4000) }
}

/// Only the session names the order, so the other two must wait for it and then be recognised.
#[tokio::test(start_paused = true)]
async fn checkouts_three_events_are_one_payment_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let system = System::receiving().await;
        system.register("a", Stripe).await;
        system.pay(&checkout());
        let events = system.intercept();
        system.send(&order.map(|at| events[at].clone())).await;
        assert_eq!(system.summary("a").await, PAID, "{order:?}");
        assert_eq!(system.get("/v1/notices?verdict=waiting").await["items"], json!([]));
    }
}

/// gameserverapp/Platform#1216
#[tokio::test(start_paused = true)]
async fn an_unpaid_checkout_stays_pending_for_days_and_is_then_paid() {
    let system = System::receiving().await;
    system.register("a", Stripe).await;
    let trade = system.sandbox.open(&checkout()).unwrap();
    system.act(&trade, &Act::Hold);
    system.run_for(4 * DAY).await;
    assert_eq!(system.summary("a").await, PENDING);
    system.act(&trade, &Act::Pay);
    let mut session = system.intercept().pop().unwrap();
    session.fields["type"] = json!("checkout.session.async_payment_succeeded");
    system.send(&[session]).await;
    assert_eq!(system.summary("a").await, PAID);
}

#[tokio::test(start_paused = true)]
async fn a_stale_processing_event_does_not_hold_an_order_whose_payment_failed() {
    let system = System::receiving().await;
    system.register("a", Stripe).await;
    let trade = system.sandbox.open(&opening(Stripe, "a", 4000)).unwrap();
    system.act(&trade, &Act::Hold);
    system.act(&trade, &Act::Fail);
    system.send(&Vec::from_iter(system.intercept().into_iter().rev())).await;
    system.run_for(31 * MINUTE).await;
    assert_eq!(system.summary("a").await, CLOSED);
}

#[tokio::test(start_paused = true)]
async fn an_authorisation_holds_the_order_and_only_what_is_captured_counts() {
    for (captured, status) in [(4000, "applied"), (2500, "mismatch")] {
        let system = System::receiving().await;
        let mut charge = with_notice(&system, &opening(Stripe, "a", 4000)).await;
        charge.fields["data"]["object"]["captured"] = json!(false);
        system.send(std::slice::from_ref(&charge)).await;
        system.run_for(DAY).await;
        assert_eq!(system.summary("a").await, PENDING);
        charge.fields["type"] = json!("charge.captured");
        charge.fields["data"]["object"]["captured"] = json!(true);
        charge.fields["data"]["object"]["amount_captured"] = json!(captured);
        system.send(&[charge.clone()]).await;
        // Old API versions report the part that was never captured as refunded.
        let mut refund = charge.clone();
        charge.fields["type"] = json!("charge.refunded");
        charge.fields["data"]["object"]["amount_refunded"] = json!(4000 - captured);
        refund.fields["type"] = json!("refund.created");
        refund.fields["data"]["object"]["amount"] = json!(4000 - captured);
        if captured < 4000 {
            system.send(&[charge, refund]).await;
            assert!(
                system.cases().await[1]["detail"].as_str().unwrap().contains("only the release")
            );
        }
        let order = system.order("a").await;
        assert_eq!(
            json!([
                order["payments"][0]["status"],
                order["payments"][0]["amount"],
                order["refunds"]
            ]),
            json!([status, captured, []])
        );
    }
}

/// woocommerce/woocommerce-gateway-stripe#2674
#[tokio::test(start_paused = true)]
async fn shillings_come_in_hundredths() {
    for (paid, status) in [(5000, "applied"), (50, "mismatch")] {
        let system = System::new().await;
        system.ok("PUT /v1/orders/a", json!({ "amount": 5000, "currency": "UGX" })).await;
        let trade = system.pay(&Opening { currency: "UGX".into(), ..opening(Stripe, "a", paid) });
        let events = system.intercept();
        assert_eq!(events[1].fields["data"]["object"]["amount_received"], paid * 100);
        system.send(&events).await;
        assert_eq!(system.order("a").await["payments"][0]["status"], status);
        if status == "applied" {
            system.ok("PUT /v1/orders/a/refunds/r", json!({ "amount": 1200 })).await;
            system.settle().await;
            assert_eq!(system.at_channel(&trade).refunded(), 1200);
        }
    }
}

/// stripe/stripe-node#1768
#[tokio::test(start_paused = true)]
async fn an_indented_body_that_api_gateway_wrapped_in_base64_verifies() {
    let system = System::receiving().await;
    let notice = system.sandbox.sign(&with_notice(&system, &opening(Stripe, "a", 4000)).await);
    assert!(notice.body.starts_with(b"{\n  "));
    let request =
        lambda_http::request::from_str(&paidonce::sample::gateway_event(&notice).to_string())
            .unwrap();
    assert_eq!(paidonce_webhook::handle(&system.functions.webhook, &request).await.status(), 200);
    system.drain().await;
    assert_eq!(system.summary("a").await, PAID);
}

/// anomalyco/opencode#28400, with nothing but the totals to go by.
#[tokio::test(start_paused = true)]
async fn running_totals_alone_are_never_added() {
    for (style, order) in [
        (Style::Plain, [0, 1]),
        (Style::Plain, [1, 0]),
        (Style::OldApi, [0, 1]),
        (Style::OldApi, [1, 0]),
    ] {
        let system = System::receiving().await;
        system.register("a", Stripe).await;
        let trade = system.pay(&Opening { style, ..opening(Stripe, "a", 4000) });
        system.settle().await;
        let totals = [500, 300].map(|amount| {
            system.act(&trade, &Act::Refund { amount });
            system.intercept().remove(0)
        });
        assert_eq!(totals[1].fields["data"]["object"]["amount_refunded"], 800);
        system.send(&order.map(|at| totals[at].clone())).await;
        assert_eq!(system.order("a").await["refunded"], 800);
    }
}

#[tokio::test(start_paused = true)]
async fn any_v1_signature_under_any_secret_is_enough_but_v0_is_not() {
    let mut system = System::receiving().await;
    system.redeploy(
        &system.config.replace("webhook_secrets = [", "webhook_secrets = [\"whsec_old\", "),
    );
    let notice = system.sandbox.sign(&with_notice(&system, &opening(Stripe, "a", 4000)).await);
    let (time, v1) = notice.headers[0].1.split_once(",v1=").unwrap();
    for (header, status) in
        [(format!("{time},v0={v1}"), 401), (format!("{time},v1=zz,v1=00,secret=x,v1={v1}"), 200)]
    {
        assert_eq!(
            system.post("/notify/cards", &[("stripe-signature", header)], &notice.body).await.0,
            status
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_connected_account_takes_only_its_own_events_and_is_named_in_calls() {
    let mut system = System::new().await;
    system.redeploy(
        &system
            .config
            .replace("webhook_secrets", "connected_account = \"acct_1\"\nwebhook_secrets"),
    );
    let mut event = with_notice(&system, &opening(Stripe, "a", 4000)).await;
    for (account, summary) in
        [(Value::Null, PENDING), (json!("acct_2"), PENDING), (json!("acct_1"), PAID)]
    {
        event.fields["account"] = account;
        system.send(std::slice::from_ref(&event)).await;
        assert_eq!(system.summary("a").await, summary);
    }
    system.order_action("a", "sync").await;
    assert_eq!(system.network.sent("/stripe/")[0].header("stripe-account"), "acct_1");
}

#[tokio::test(start_paused = true)]
async fn a_thin_event_is_a_case() {
    let system = System::receiving().await;
    let mut event = with_notice(&system, &opening(Stripe, "a", 4000)).await;
    event.fields = json!({
        "id": "evt_1", "object": "v2.core.event", "type": "v1.payment_intent.succeeded",
        "livemode": false, "created": "2027-01-04T02:00:00Z",
    });
    system.send(&[event]).await;
    assert!(system.cases().await[0]["detail"].as_str().unwrap().contains("thin events"));
}

#[tokio::test(start_paused = true)]
async fn a_registered_checkout_is_synced_and_expired_by_its_session() {
    let system = System::new().await;
    system.register("a", Stripe).await;
    let nameless = Opening { order_id: None, ..checkout() };
    let (first, second) =
        (system.attempt("a", &nameless).await, system.attempt("a", &nameless).await);
    system.act(&first, &Act::Pay);
    system.intercept();
    assert_eq!(system.order_action("a", "sync").await["payments"][0]["id"], first.payment_id);
    system.register("b", Stripe).await;
    let third = system.attempt("b", &nameless).await;
    system.order_action("b", "close").await;
    system.settle().await;
    assert_eq!(
        [&second, &third].map(|it| system.at_channel(it).state),
        [paidonce_sandbox::State::Open, paidonce_sandbox::State::Closed]
    );
}

#[tokio::test(start_paused = true)]
async fn a_total_that_falls_and_rises_again_is_asked_about_again() {
    let system = System::new().await;
    let trade = system.paid_order(Stripe).await;
    for act in [Act::Refund { amount: 400 }, Act::FailRefund, Act::Refund { amount: 400 }] {
        system.act(&trade, &act);
        system.send(&system.intercept()[..1]).await;
        system.run_for(MINUTE).await;
    }
    assert_eq!(
        column(&system.order("a").await["refunds"], "status"),
        json!(["failed", "succeeded"])
    );
}

#[tokio::test(start_paused = true)]
async fn an_intent_that_checkout_owns_is_closed_by_its_session() {
    let system = System::new().await;
    let trade = system.sandbox.open(&checkout()).unwrap();
    let attempts = json!([{ "account": "cards", "reference": trade.payment_id }]);
    system
        .ok("PUT /v1/orders/a", json!({ "amount": 4000, "currency": "USD", "attempts": attempts }))
        .await;
    let session =
        json!({ "data": [{ "id": trade.reference, "payment_intent": trade.payment_id }] });
    system.network.set_hook(move |sent| {
        if sent.url.contains("sessions?") { Script::reply(200, &session) } else { Script::Pass }
    });
    system.order_action("a", "close").await;
    system.settle().await;
    assert_eq!(system.at_channel(&trade).state, paidonce_sandbox::State::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_is_a_case_unless_it_is_another_systems() {
    for (prefix, cases) in [("a", json!(["unreadable"])), ("shop_", json!([]))] {
        let system = System::with(Setup { order_prefix: Some(prefix), ..Setup::default() }).await;
        system.pay(&checkout());
        let mut session = system.intercept().pop().unwrap();
        session.fields["data"]["object"]["payment_intent"].take();
        system.send(&[session]).await;
        assert_eq!(column(&system.cases().await, "kind"), cases);
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_payment_that_the_shop_gives_to_another_order_lets_the_first_expire() {
    let system = System::new().await;
    system.register("a", Stripe).await;
    let trade = system.act(&system.sandbox.open(&opening(Stripe, "a", 4000)).unwrap(), &Act::Hold);
    system.settle().await;
    system.register("b", Stripe).await;
    let attempt = format!("PUT /v1/orders/b/attempts/{}", trade.reference);
    system.ok(&attempt, json!({ "account": "cards" })).await;
    system.act(&trade, &Act::Pay);
    system.run_for(HOUR).await;
    assert_eq!(system.summary("b").await, PAID);
    assert_eq!(system.events("a").await, "payment.pending payment.failed order.closed");
}
