//! Disputes are an event and a case, and their money has a total of its own.

use crate::prelude::*;

on_channels!([Stripe, Paypal]: a_chargeback_takes_off_only_its_part_once);

/// woocommerce/woocommerce-paypal-payments#1614
async fn a_chargeback_takes_off_only_its_part_once(channel: Channel) {
    for is_synced_first in [false, true] {
        let system = System::new().await;
        let trade = system.paid_order(channel).await;
        system.act(&trade, &Act::Dispute { amount: 1500 });
        let notices = system.intercept();
        if is_synced_first {
            system.order_action("a", "sync").await;
        }
        system.send(&[notices.clone(), notices].concat()).await;
        let order = system.order_action("a", "sync").await;
        assert_eq!(
            [&order["status"], &order["disputed"], &order["refunded"]],
            [&json!("paid"), &json!(1500), &json!(0)]
        );
        assert!(system.events("a").await.contains("payment.disputed case.opened"));
        assert_eq!(system.cases().await[0]["kind"], "dispute");
        system.refused("PUT /v1/orders/a/refunds/r", json!({ "amount": 2501 }), 409, "25.00").await;
    }
}

#[tokio::test(start_paused = true)]
async fn money_that_is_reinstated_is_back_in_any_order() {
    for is_reversed in [false, true] {
        let system = System::new().await;
        let trade = system.paid_order(Stripe).await;
        system.act(&trade, &Act::Dispute { amount: 4000 });
        system.act(&trade, &Act::WinDispute);
        let mut notices = system.intercept();
        if is_reversed {
            notices.reverse();
        }
        system.send(&notices).await;
        assert_eq!(system.order("a").await["disputed"], 0);
        assert_eq!(system.summary("a").await, PAID.replace("cases []", "cases [dispute]"));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_dispute_gives_back_of_an_unwanted_payment_is_not_kept() {
    let system = System::new().await;
    system.register("a", Stripe).await;
    let trade = system.pay(&opening(Stripe, "a", 3000));
    system.act(&trade, &Act::Dispute { amount: 1000 });
    system.settle().await;
    let cases = system.cases().await;
    for case in cases.as_array().unwrap() {
        let action = if case["kind"] == "dispute" { "dismiss" } else { "refund" };
        let call = format!("POST /v1/cases/{}/resolve", case["id"].as_str().unwrap());
        system.ok(&call, json!({ "action": action })).await;
    }
    system.settle().await;
    assert_eq!(system.refunds_at_channel(&trade), (2000, 1));
    system.act(&trade, &Act::WinDispute);
    system.settle().await;
    assert_eq!(column(&system.cases().await, "amount"), json!([1000]));
    system.resolve("refund").await;
    system.run_for(MINUTE).await;
    assert_eq!(system.refunds_at_channel(&trade), (3000, 2));
}
