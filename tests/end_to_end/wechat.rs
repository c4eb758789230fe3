//! What is particular to WeChat Pay.

use std::time::Duration;

use paidonce_sandbox::Form;

use crate::{
    notices::{listed_reason, with_notice},
    prelude::*,
};

fn set_header(notice: &mut paidonce_sandbox::Notice, name: &str, edit: impl Fn(&str) -> String) {
    let header = notice.headers.iter_mut().find(|header| header.0 == name).unwrap();
    header.1 = edit(&header.1);
}

/// binarywang/WxJava#3595
#[tokio::test(start_paused = true)]
async fn a_certificate_and_a_public_key_verify_side_by_side() {
    let system = System::receiving().await;
    for (id, form) in [
        ("a", Form::WechatByKeyId),
        ("b", Form::WechatByCertificate),
        ("c", Form::WechatByKeyId),
        ("d", Form::WechatByCertificate),
    ] {
        system.register(id, Wechat).await;
        system.pay(&opening(Wechat, id, 4000));
        let mut notice = system.sandbox.sign(&Message { form, ..system.intercept().remove(0) });
        if id == "d" {
            set_header(&mut notice, "wechatpay-serial", |it| {
                it.strip_prefix('0').unwrap().to_lowercase()
            });
        }
        assert!(system.notify(&notice).await, "{id}");
    }
    system.drain().await;
    assert_eq!(system.level("tea").await, [2, 0, 8]);
}

/// binarywang/WxJava#3288
#[tokio::test(start_paused = true)]
async fn a_probe_is_refused_cleanly_and_leaves_no_trace() {
    let system = System::receiving().await;
    let mut notice = system.sandbox.sign(&with_notice(&system, &opening(Wechat, "a", 4000)).await);
    set_header(&mut notice, "wechatpay-signature", |_| "WECHATPAY/SIGNTEST/not base64!".into());
    system.cloud.take_calls();
    let (status, body) = system.post(&notice.path(), &notice.headers, &notice.body).await;
    assert_eq!(
        (status, serde_json::from_str::<Value>(&body).unwrap()["code"].take()),
        (401, json!("FAIL"))
    );
    assert!(system.cloud.take_calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_signature_is_good_for_just_under_five_minutes_and_only_under_a_known_serial() {
    let system = System::receiving().await;
    let mut notice = system.sandbox.sign(&with_notice(&system, &opening(Wechat, "a", 4000)).await);
    tokio::time::advance(Duration::from_secs(299)).await;
    assert!(system.notify(&notice).await);
    tokio::time::advance(Duration::from_secs(1)).await;
    assert!(!system.notify(&notice).await);
    assert!(listed_reason(&system, "refused").await.contains("300 s off our clock"));
    set_header(&mut notice, "wechatpay-serial", |_| "ABC123".into());
    assert!(
        system
            .post(&notice.path(), &notice.headers, &notice.body)
            .await
            .1
            .contains("ABC123 is not in verify_keys")
    );
}

#[tokio::test(start_paused = true)]
async fn a_wrong_v3_key_is_a_case_that_a_retry_ends_once_the_key_is_mended() {
    let mut system = System::receiving().await;
    let right = system.config.clone();
    let (before, after) = right.split_once("api_v3_key = \"").unwrap();
    system.redeploy(&format!("{before}api_v3_key = \"{}{}", "k".repeat(32), &after[32..]));
    let message = with_notice(&system, &opening(Wechat, "a", 4000)).await;
    assert!(
        !system.notify(&system.sandbox.sign(&message)).await,
        "a resend may come after the mend"
    );
    system.run_for(10 * MINUTE).await;
    assert!(system.cases().await[0]["detail"].as_str().unwrap().contains("check api_v3_key"));
    system.redeploy(&right);
    system.resolve("retry").await;
    assert_eq!(system.summary("a").await, PAID);
}

#[tokio::test(start_paused = true)]
async fn combined_and_service_provider_payments_are_cases() {
    for field in ["combine_mchid", "sp_mchid"] {
        let system = System::receiving().await;
        let mut message = with_notice(&system, &opening(Wechat, "a", 4000)).await;
        message.fields["resource"][field] = json!("1900000001");
        system.send(&[message]).await;
        assert_eq!(system.summary("a").await, PENDING.replace("cases []", "cases [unreadable]"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_abnormal_refund_stays_set_aside() {
    let system = System::new().await;
    let trade = system.paid_order(Wechat).await;
    system.act(&trade, &Act::Refund { amount: 4000 });
    let success = system.intercept();
    let mut abnormal = success[0].clone();
    (abnormal.fields["event_type"], abnormal.fields["resource"]["refund_status"]) =
        (json!("REFUND.ABNORMAL"), json!("ABNORMAL"));
    system.send(&[abnormal]).await;
    assert_eq!(system.summary("a").await, PAID.replace("cases []", "cases [refund_stuck]"));
    system
        .refused("PUT /v1/orders/a/refunds/r", json!({ "amount": 1 }), 409, "0.00 CNY is left")
        .await;
    system.send(&success).await;
    assert_eq!(
        system.summary("a").await,
        "refunded [applied] back 4000, tea 8/0/2, points 0, cases []"
    );
}

fn v2() -> Opening {
    Opening { style: Style::V2, ..opening(Wechat, "a", 4000) }
}

/// binarywang/WxJava#712: the sandbox's v2 notices carry `coupon_id_0` and `coupon_fee_0`.
#[tokio::test(start_paused = true)]
async fn a_v2_notice_with_coupons_pays_under_either_algorithm() {
    for sign_type in [Value::Null, json!("HMAC-SHA256")] {
        let system = System::receiving().await;
        let mut message = with_notice(&system, &v2()).await;
        assert_eq!(message.fields["coupon_fee_0"], 1);
        (message.fields["sign_type"], message.fields["attach"], message.fields["device_info"]) =
            (sign_type, json!("a&b <c>"), json!(""));
        let mut notice = system.sandbox.sign(&message);
        let text = String::from_utf8(notice.body).unwrap();
        notice.body = text.replace("<![CDATA[a&b <c>]]>", "a&amp;b &#60;c&gt;").into();
        assert!(system.notify(&notice).await);
        system.drain().await;
        assert_eq!(system.summary("a").await, PAID);
    }
}

#[tokio::test(start_paused = true)]
async fn v2_xml_that_is_altered_or_could_be_read_two_ways_is_refused() {
    let system = System::receiving().await;
    let notice = system.sandbox.sign(&with_notice(&system, &v2()).await);
    let text = String::from_utf8(notice.body).unwrap();
    let bodies = [
        (text.replace("[4000]", "[1]"), "does not match"),
        (text.replace("</xml>", "<total_fee>4000</total_fee></xml>"), "repeated"),
        (format!("<!DOCTYPE x [<!ENTITY e SYSTEM \"file:///etc/passwd\">]>{text}"), "DTD"),
        (text.replace("</xml>", "<a><b>1</b></a></xml>"), "flat"),
        (text.replace("</xml>", ""), "whole"),
    ];
    for (body, cause) in bodies {
        let (status, reply) = system.post("/notify/wx", &[], body.as_bytes()).await;
        assert!(status == 401 && reply.contains("[FAIL]") && reply.contains(cause), "{reply}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_v2_message_that_is_signed_but_no_payment_pays_nothing() {
    for (field, value) in
        [("result_code", "FAIL"), ("trade_state", "NOTPAY"), ("refund_fee", "100")]
    {
        let system = System::receiving().await;
        let mut message = with_notice(&system, &v2()).await;
        message.fields[field] = json!(value);
        system.send(&[message]).await;
        assert_eq!(system.summary("a").await, PENDING, "{field}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_v2_refund_is_booked_only_from_a_query() {
    for (calls, summary) in [
        (true, "back 1000, tea 8/0/2, points 30, cases []"),
        (false, "back 0, tea 8/0/2, points 40, cases [unreadable]"),
    ] {
        let system = System::with(Setup { calls, ..Setup::default() }).await;
        system.register("a", Wechat).await;
        system.act(&system.pay(&v2()), &Act::Refund { amount: 1000 });
        let mut messages = system.intercept();
        messages[1].fields["refund_fee"] = json!(4000);
        system.send(&messages).await;
        assert_eq!(system.summary("a").await, format!("paid [applied] {summary}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_refund_that_was_settled_otherwise_and_then_succeeds_is_a_case() {
    for (is_replaced, back) in [(false, 1000), (true, 2000)] {
        let system = System::new().await;
        let trade = system.paid_order(Wechat).await;
        system.act(&trade, &Act::Refund { amount: 1000 });
        let success = system.intercept();
        let mut abnormal = success[0].clone();
        abnormal.fields["resource"]["refund_status"] = json!("ABNORMAL");
        system.send(&[abnormal]).await;
        if is_replaced {
            system.ok("PUT /v1/orders/a/refunds/again", json!({ "amount": 1000 })).await;
        }
        system.resolve("refunded_elsewhere").await;
        assert_eq!(
            (system.order("a").await["refunded"].take(), system.cases().await),
            (json!(1000), json!([]))
        );
        system.send(&success).await;
        assert_eq!(system.order("a").await["refunded"], back);
        assert_eq!(column(&system.cases().await, "kind"), json!(["refund_revived"]));
    }
}
