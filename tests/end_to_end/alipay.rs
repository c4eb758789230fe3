//! What is particular to Alipay.

use crate::{notices::with_notice, prelude::*};

/// Sends the usual order's notice with `edits` to its fields.
async fn sending(style: Style, edits: Value) -> System {
    let system = System::receiving().await;
    let mut message = with_notice(&system, &Opening { style, ..opening(Alipay, "a", 4000) }).await;
    for (name, value) in edits.as_object().unwrap() {
        message.fields[name] = value.clone();
    }
    system.send(&[message]).await;
    system
}

/// yansongda/pay#167, #681 and #180: GBK, a plus in the subject, and JSON in `fund_bill_list`.
#[tokio::test(start_paused = true)]
async fn the_signature_covers_the_bytes_whatever_they_hold() {
    let edits = json!({ "subject": "测试 1+1 & more=100%", "passback_params": "a%3D1%26b%3D2" });
    for (style, on_the_wire) in [
        (Style::Gbk, "subject=%B2%E2%CA%D4+1%2B1"),
        (Style::Plain, "subject=%E6%B5%8B%E8%AF%95+1%2B1"),
    ] {
        let system = sending(style, edits.clone()).await;
        assert_eq!(system.summary("a").await, PAID);
        let notice = system.timeline("a", "notice").await[0].take();
        assert_eq!(notice["subject"], edits["subject"]);
        let raw = notice["raw"].as_str().unwrap();
        assert!(
            raw.contains(on_the_wire) && raw.contains("fund_bill_list=%5B%7B%22amount%22"),
            "{raw}"
        );
    }
}

/// The third is Pay-Group/best-pay-sdk#28.
#[tokio::test(start_paused = true)]
async fn only_a_payment_is_read_as_one() {
    let cases = [
        (json!({ "trade_status": "TRADE_FINISHED" }), PAID),
        (json!({ "refund_fee": "0.00", "body": "" }), PAID),
        (json!({ "refund_fee": "10.00", "out_biz_no": "r1" }), PENDING),
        (
            json!({ "refund_fee": "40.00", "out_biz_no": "r1", "trade_status": "TRADE_CLOSED" }),
            PENDING,
        ),
        (json!({ "out_biz_no": "share1" }), PENDING),
        (json!({ "trade_status": "TRADE_CLOSED" }), PENDING),
        (json!({ "trade_status": "WAIT_BUYER_PAY" }), PENDING),
    ];
    for (edits, summary) in cases {
        assert_eq!(
            sending(Style::Plain, edits.clone()).await.summary("a").await,
            summary,
            "{edits}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn trade_finished_months_later_is_no_second_payment() {
    let system = System::receiving().await;
    let mut message = with_notice(&system, &opening(Alipay, "a", 4000)).await;
    system.send(std::slice::from_ref(&message)).await;
    system.run_for(90 * DAY).await;
    (message.fields["trade_status"], message.fields["notify_id"]) =
        (json!("TRADE_FINISHED"), json!("later"));
    system.send(&[message]).await;
    assert_eq!(system.summary("a").await, PAID);
}

/// Fields are signed joined and unescaped, so a signature also covers other ways to split them.
#[tokio::test(start_paused = true)]
async fn a_genuine_signature_on_resplit_fields_pays_nothing() {
    let system = System::receiving().await;
    system.register("a", Alipay).await;
    system.pay(&opening(Alipay, "a", 1));
    let mut message = system.intercept().remove(0);
    let injected = "&total_amount=40.00&trade_no=1&trade_status=TRADE_SUCCESS&u=";
    message.fields["subject"] = json!(format!("x{injected}"));
    let body = String::from_utf8(system.sandbox.sign(&message).body).unwrap();
    let is_swallowed = |pair: &&str| {
        ["total_amount=", "trade_no=", "trade_status=", "subject="]
            .iter()
            .any(|it| pair.starts_with(it))
    };
    let kept: Vec<_> = body.split('&').filter(|pair| !is_swallowed(pair)).collect();
    let trade_no = message.fields["trade_no"].as_str().unwrap();
    let swallowed =
        format!("%26total_amount=0.01%26trade_no={trade_no}%26trade_status=TRADE_SUCCESS");
    let resplit = format!("{}&subject=x{injected}{swallowed}", kept.join("&"));
    assert_eq!(
        system.post("/notify/ali", &[], resplit.as_bytes()).await,
        (200, "success".into()),
        "it does verify"
    );
    system.drain().await;
    assert_eq!(system.summary("a").await, PENDING.replace("cases []", "cases [unreadable]"));
}

#[tokio::test(start_paused = true)]
async fn a_repeated_field_is_refused_with_fail() {
    let system = System::receiving().await;
    let notice = system.sandbox.sign(&with_notice(&system, &opening(Alipay, "a", 4000)).await);
    let body = [&notice.body[..], b"&total_amount=40.00"].concat();
    assert_eq!(system.post("/notify/ali", &notice.headers, &body).await, (401, "fail".into()));
}

#[tokio::test(start_paused = true)]
async fn a_running_total_is_provisional_until_a_query_names_the_refund() {
    let system = System::new().await;
    let trade = system.paid_order(Alipay).await;
    system.sandbox.set_faults(Alipay, Faults { calls: CallFault::Down, ..Faults::default() });
    system.act(&trade, &Act::Refund { amount: 1000 });
    system.settle().await;
    let refunds = async || column(&system.order("a").await["refunds"], "origin");
    assert_eq!(
        (system.order("a").await["refunded"].take(), refunds().await),
        (json!(1000), json!(["provisional"]))
    );
    system.sandbox.set_faults(Alipay, Faults::default());
    system.run_for(MINUTE).await;
    assert_eq!(refunds().await, json!(["channel"]));
    assert_eq!(
        system.summary("a").await,
        "paid [applied] back 1000, tea 8/0/2, points 30, cases []"
    );
}

#[tokio::test(start_paused = true)]
async fn a_genuine_notice_that_leaves_a_doubt_is_booked_from_a_query() {
    for (field, value) in
        [("passback_params", json!("a=1&out_trade_no=a")), ("seller_id", Value::Null)]
    {
        let system = System::new().await;
        let mut message = with_notice(&system, &opening(Alipay, "a", 4000)).await;
        message.fields[field] = value;
        system.send(&[message]).await;
        assert_eq!(system.summary("a").await, PAID);
        assert_eq!(
            column(&system.timeline("a", "notice").await, "verdict"),
            json!(["asked", "applied"])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn sync_finds_a_full_refund_that_sent_no_notice() {
    let system = System::new().await;
    system.act(&system.paid_order(Alipay).await, &Act::Refund { amount: 4000 });
    assert_eq!(system.order_action("a", "sync").await["status"], "refunded");
}

#[tokio::test(start_paused = true)]
async fn a_payment_that_is_heard_of_only_after_its_full_refund_is_booked_with_it() {
    let system = System::new().await;
    system.register("a", Alipay).await;
    let trade = system.pay(&opening(Alipay, "a", 4000));
    system.intercept();
    system.act(&trade, &Act::Refund { amount: 4000 });
    system.run_for(MINUTE).await;
    assert_eq!(
        system.summary("a").await,
        "refunded [applied] back 4000, tea 8/0/2, points 0, cases []"
    );
}

#[tokio::test(start_paused = true)]
async fn a_refund_whose_payment_no_query_shows_is_not_asked_about_for_ever() {
    let system = System::new().await;
    system.register("a", Alipay).await;
    // A trade that was closed unpaid: asked about, it tells of a total gone back and of no payment.
    system.act(&system.sandbox.open(&opening(Alipay, "a", 4000)).unwrap(), &Act::Close);
    let mut refund = system.intercept().remove(0);
    refund.fields["refund_fee"] = json!("40.00");
    system.send(&[refund]).await;
    system.run_for(2 * DAY).await;
    let calls = system.network.sent("alipay.trade.query").len();
    let retry = json!({ "kind": "unknown_payment" });
    assert_eq!(system.ok("POST /v1/cases/retry", retry).await["next"], Value::Null);
    system.run_for(HOUR).await;
    assert!(system.network.sent("alipay.trade.query").len() <= calls + 2);
    assert_eq!(system.cases().await[0]["kind"], "unknown_payment");
}
