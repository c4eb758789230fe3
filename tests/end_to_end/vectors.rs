//! Messages from public test suites, many signed by the channels themselves.
//!
//! They are other people's data, so they are read from the folder that `PAIDONCE_VECTORS` names.
//! Without that variable each test says that it was skipped; with it, a missing file is a failure.

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use paidonce_sandbox::Form;

use crate::{notices::listed_reason, prelude::*};

macro_rules! vector {
    ($name:expr) => {{
        let Some(folder) = std::env::var_os("PAIDONCE_VECTORS") else {
            return eprintln!("skipped: PAIDONCE_VECTORS is not set");
        };
        let path = std::path::Path::new(&folder).join(format!("{}.json", $name));
        serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap()
    }};
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A system at the vector's own time, with these settings for an account named `it`.
async fn system_for(vector: &Value, account: &str) -> System {
    let second = vector["verify_at_unix_time"].as_i64().or(vector["verify_at_unix"].as_i64());
    let start = second.map_or(Setup::default().start, |it| Timestamp::from_second(it).unwrap());
    let tables = format!("[accounts.it]\n{account}");
    System::with(Setup { calls: false, start, tables, ..Setup::default() }).await
}

/// Posts the vector with one byte more, which must be refused, and then as it is.
async fn post(system: &System, vector: &Value) {
    let headers = vector["headers"].as_object().into_iter().flatten();
    let headers: Vec<_> =
        headers.map(|(name, value)| (name.as_str(), text(value).to_owned())).collect();
    let body = text(&vector["raw_body"]);
    assert_eq!(system.post("/notify/it", &headers, format!("{body}0").as_bytes()).await.0, 401);
    assert_eq!(system.post("/notify/it", &headers, body.as_bytes()).await.0, 200);
    system.drain().await;
}

async fn register(system: &System, id: &Value, amount: &Value, currency: &str) {
    system
        .ok(
            &format!("PUT /v1/orders/{}", text(id)),
            json!({ "amount": amount, "currency": currency }),
        )
        .await;
}

fn wechat_account(vector: &Value, key: &str, v3_key: &str) -> String {
    format!(
        "channel = 'wechat'\nmch_id = '1601959334'\napp_ids = ['wx81be3101902f7cb2']\n\
         api_v3_key = '{v3_key}'\nverify_keys.{} = {}",
        text(&vector["headers"]["Wechatpay-Serial"]),
        vector["key"][key]
    )
}

#[tokio::test(start_paused = true)]
async fn wechat_v3_payment_and_refund() {
    let (payment, refund) =
        (vector!("wechat-v3-notify-payment"), vector!("wechat-v3-notify-refund"));
    let account = wechat_account(&payment, "public_key_pem", text(&payment["key"]["api_v3_key"]));
    let (system, paid) = (system_for(&payment, &account).await, &payment["expected"]["resource"]);
    register(&system, &paid["out_trade_no"], &paid["amount"]["total"], "CNY").await;
    post(&system, &payment).await;
    let order = system.order(text(&paid["out_trade_no"])).await;
    assert_eq!(
        (&order["status"], &order["payments"][0]["id"]),
        (&json!("paid"), &paid["transaction_id"])
    );
    assert_eq!(order["payments"][0]["paid_at"], "2021-01-28T09:07:11Z");
    post(&system, &refund).await;
    let order = system.order(text(&paid["out_trade_no"])).await;
    assert_eq!(order["status"], "refunded");
    assert_eq!(order["refunds"][0]["id"], refund["expected"]["resource"]["refund_id"]);
}

#[tokio::test(start_paused = true)]
async fn wechat_v3_event_that_is_no_payment() {
    let vector = vector!("wechat-v3-notify-official-payscore");
    let short_key = wechat_account(&vector, "certificate_pem", text(&vector["key"]["api_v3_key"]));
    assert!(
        crate::config::refusal(&format!("mode = 'test'\n[accounts.it]\n{short_key}"))
            .contains("32 characters, not 16")
    );
    let system =
        system_for(&vector, &wechat_account(&vector, "certificate_pem", &"k".repeat(32))).await;
    post(&system, &vector).await;
    assert!(
        listed_reason(&system, "ignored").await.contains(text(&vector["expected"]["event_type"]))
    );
}

/// The vector has no private key, so it vouches for the layout, and our request is held to that.
#[tokio::test(start_paused = true)]
async fn wechat_v3_request_signing() {
    let vector = vector!("wechat-v3-request-signing");
    let layout = |method: &str, path: &str, authorization: &str, body: &str| {
        let item = |name: &str| {
            authorization
                .split_once(&format!("{name}=\""))
                .unwrap()
                .1
                .split('"')
                .next()
                .unwrap()
                .to_owned()
        };
        (
            format!("{method}\n{path}\n{}\n{}\n{body}\n", item("timestamp"), item("nonce_str")),
            item("signature"),
        )
    };
    let [method, path, body] = ["method", "path", "raw_body"].map(|name| text(&vector[name]));
    assert_eq!(
        layout(method, path, text(&vector["expected"]["authorization"]), body).0,
        vector["expected"]["string_to_sign"]
    );
    let system = System::new().await;
    system.paid_order(Wechat).await;
    system.ok("PUT /v1/orders/a/refunds/r", json!({ "amount": 1 })).await;
    system.drain().await;
    let sent = &system.network.sent("/refunds")[0];
    let path = sent.url.strip_prefix("http://127.0.0.1:9").unwrap();
    let (message, signature) = layout(
        &sent.method,
        path,
        sent.header("authorization"),
        std::str::from_utf8(&sent.body).unwrap(),
    );
    let key =
        RsaKeyPair::from_pkcs8(&STANDARD.decode(crate::config::merchant_key()).unwrap()).unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    key.verify(message.as_bytes(), &STANDARD.decode(signature).unwrap()).unwrap();
}

fn wechat_v2_account(vector: &Value, mch_id: &str) -> String {
    let key = &vector["key"]["api_v2_key"];
    format!("channel = 'wechat'\nmch_id = '{mch_id}'\napp_ids = ['wx1']\napi_v2_key = {key}")
}

#[tokio::test(start_paused = true)]
async fn wechat_v2_signatures() {
    let vector = vector!("wechat-v2-sign");
    let system = system_for(&vector, &wechat_v2_account(&vector, "10000100")).await;
    let fields = vector["fields"].as_object().unwrap().iter();
    let fields: String =
        fields.map(|(name, value)| format!("<{name}>{}</{name}>", text(value))).collect();
    for algorithm in ["md5", "hmac_sha256"] {
        let xml =
            format!("<xml>{fields}<sign>{}</sign></xml>", text(&vector["expected"][algorithm]));
        assert_eq!(system.post("/notify/it", &[], xml.as_bytes()).await.0, 200);
        assert_eq!(
            system.post("/notify/it", &[], xml.replace("test", "best").as_bytes()).await.0,
            401
        );
    }
}

#[tokio::test(start_paused = true)]
async fn wechat_v2_refund() {
    let vector = vector!("wechat-v2-refund-notify");
    let (system, told) = (
        system_for(&vector, &wechat_v2_account(&vector, "12345678")).await,
        &vector["expected"]["fields"],
    );
    register(&system, &told["out_trade_no"], &json!(1), "CNY").await;
    assert_eq!(system.post("/notify/it", &[], text(&vector["raw_body"]).as_bytes()).await.0, 200);
    let question = &system.timeline(text(&told["out_trade_no"]), "notice").await[0]["meaning"]["ask"]
        ["question"];
    assert_eq!(*question, json!({ "refund": [told["transaction_id"], told["out_refund_no"]] }));
}

fn alipay_account(key: &Value, app_id: &Value, seller_id: &Value) -> String {
    format!(
        "channel = 'alipay'\napp_id = {app_id}\nseller_id = {seller_id}\nverify_keys = [{key}]\n"
    )
}

#[tokio::test(start_paused = true)]
async fn alipay_payments_under_each_form_of_their_key() {
    for name in ["alipay-notify-sandbox-2019-wire", "alipay-notify-sandbox-2022-plus-in-subject"] {
        let vector = vector!(name);
        let told = &vector["expected"]["fields"];
        for key in vector["key"].as_object().unwrap().values() {
            let system =
                system_for(&vector, &alipay_account(key, &told["app_id"], &told["seller_id"]))
                    .await;
            register(
                &system,
                &told["out_trade_no"],
                &vector["expected"]["total_amount_fen"],
                "CNY",
            )
            .await;
            post(&system, &vector).await;
            let order = system.order(text(&told["out_trade_no"])).await;
            assert_eq!(
                (&order["status"], &order["payments"][0]["id"]),
                (&json!("paid"), &told["trade_no"])
            );
            assert_eq!(
                system.timeline(text(&told["out_trade_no"]), "notice").await[0]["subject"],
                told["subject"]
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn alipay_return_url_is_no_payment() {
    let vector = vector!("alipay-return-sandbox-2023");
    let told = &vector["expected"]["fields"];
    let system = system_for(
        &vector,
        &alipay_account(&vector["key"]["certificate_pem"], &told["app_id"], &told["seller_id"]),
    )
    .await;
    register(&system, &told["out_trade_no"], &json!(1), "CNY").await;
    post(&system, &vector).await;
    assert_eq!(system.order(text(&told["out_trade_no"])).await["payments"], json!([]));
    assert!(listed_reason(&system, "ignored").await.contains("not a trade_status_sync"));
}

#[test]
fn alipay_certificate_sns() {
    for case in vector!("alipay-cert-sn")["cases"].as_array().unwrap() {
        let sn = if case["is_root_bundle"] == true {
            paidonce_channels::root_certificate_sn
        } else {
            paidonce_channels::certificate_sn
        };
        assert_eq!(sn(text(&case["pem"])).unwrap(), case["expected_sn"]);
    }
}

#[tokio::test(start_paused = true)]
async fn alipay_gateway_answers() {
    let vector = vector!("alipay-gateway-responses-sandbox-2023");
    let account = alipay_account(&vector["key"]["certificate_pem"], &json!("1"), &json!("2"));
    let calls = format!(
        "private_key = '{}'\napi_url = 'http://127.0.0.1:9/recorded'",
        crate::config::merchant_key()
    );
    for told_by in ["alipay_trade_refund_response", "alipay_trade_fastpay_refund_query_response"] {
        let (system, cases) =
            (system_for(&vector, &format!("{account}{calls}")).await, vector["cases"].clone());
        system.network.set_hook(move |sent| {
            let method = sent
                .url
                .split("method=")
                .nth(1)
                .and_then(|it| it.split('&').next())
                .unwrap_or_default();
            let node = format!("{}_response", method.replace('.', "_"));
            let case = cases.as_array().unwrap().iter().find(|case| case["node"] == node);
            case.map_or(Script::Pass, |case| Script::reply(200, text(&case["raw_body"])))
        });
        register(&system, &json!("1703141270"), &json!(1), "CNY").await;
        assert_eq!(
            system.order_action("1703141270", "sync").await["payments"][0]["paid_at"],
            "2023-12-21T06:48:36Z"
        );
        if told_by == "alipay_trade_refund_response" {
            system.ok("PUT /v1/orders/1703141270/refunds/r", json!({ "amount": 1 })).await;
        } else {
            // A notice of the recorded refund, through another account, prompts the recorded query.
            let mut fields = json!({
                "trade_no": "2023122122001499160501586202", "out_trade_no": "1703141270",
                "out_biz_no": "1703141270",
            });
            (fields["app_id"], fields["seller_id"]) =
                (json!("2021000000000001"), json!("2088000000000001"));
            (fields["notify_type"], fields["trade_status"], fields["refund_fee"]) =
                (json!("trade_status_sync"), json!("TRADE_CLOSED"), json!("0.01"));
            system.send(&[Message { form: Form::Alipay, fields }]).await;
        }
        system
            .ok(
                "PUT /v1/orders/b",
                json!({
                    "amount": 1, "currency": "CNY",
                    "attempts": [{ "account": "it", "reference": "1703226647" }],
                }),
            )
            .await;
        system.order_action("b", "close").await;
        system.drain().await;
        let order = system.order("1703141270").await;
        assert_eq!(
            (&order["status"], &order["refunds"][0]["status"]),
            (&json!("refunded"), &json!("succeeded"))
        );
        assert_ne!(order["refunds"][0]["origin"], "provisional");
        assert!(
            system.cloud.items().iter().all(|item| item["due_key"].is_null()),
            "every answer was taken"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn stripe_signed_event() {
    let vector = vector!("stripe-signed-official");
    let account = format!(
        "channel = 'stripe'\nconnected_account = 'acct_123'\nwebhook_secrets = [{}]",
        vector["key"]["secret"]
    );
    let system = system_for(&vector, &account).await;
    post(&system, &vector).await;
    assert!(listed_reason(&system, "ignored").await.contains("customer.created moves no money"));
}

/// What an event is read as, if it is about money: its payment id, and its facts.
async fn stripe_reading(event: Value) -> Option<(Value, Value)> {
    let system = System::receiving().await;
    system.send(&[Message { form: Form::Stripe, fields: event }]).await;
    assert_eq!(system.cases().await, json!([]));
    let waiting = system.get("/v1/notices?verdict=waiting").await;
    let trade = &waiting["items"].get(0)?["meaning"]["facts"];
    Some((trade["payment_id"].clone(), trade["facts"].clone()))
}

#[tokio::test(start_paused = true)]
async fn stripe_events_of_old_versions() {
    for case in vector!("stripe-events-unsigned")["cases"].as_array().unwrap() {
        let (expected, name) = (&case["expected"], &case["name"]);
        let (kind, detail) = match text(&expected["meaning"]) {
            "paid" | "paid; no PaymentIntent" => ("paid", None),
            "not paid yet" | "authorised only" => ("pending", None),
            "attempt failed, may still be paid" | "closed unpaid" => ("closed", None),
            "running refund total" => ("refunded_total", None),
            "refund succeeded" => ("refund", Some(("state", "succeeded"))),
            "refund failed after succeeding" => ("refund", Some(("state", "failed"))),
            "inquiry opened" => ("disputed", Some(("stage", "opened"))),
            "dispute debit" => ("disputed", Some(("stage", "withdrawn"))),
            "dispute credit" => ("disputed", Some(("stage", "reinstated"))),
            _ => ("nothing", None),
        };
        let reading = stripe_reading(serde_json::from_str(text(&case["raw_body"])).unwrap()).await;
        assert_eq!(reading.is_none(), kind == "nothing", "{name}");
        let Some((payment_id, facts)) = reading else { continue };
        let first = |names: &[&str]| {
            names.iter().map(|it| &expected[*it]).find(|it| !it.is_null()).unwrap()
        };
        assert_eq!(payment_id, *first(&["payment_intent", "charge", "object_id"]), "{name}");
        let fact = &facts.as_array().unwrap().last().unwrap()[kind];
        assert!(
            fact.is_object() && detail.is_none_or(|(field, value)| fact[field] == value),
            "{name}: {facts}"
        );
        if !matches!(kind, "pending" | "closed") {
            let money = json!({
                "amount": first(&["amount_total", "amount"]),
                "currency": text(&expected["currency"]).to_uppercase(),
            });
            assert_eq!(fact["money"], money, "{name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn stripe_objects_of_the_current_version() {
    let vector = vector!("stripe-api-objects-official");
    let cases = [
        ("payment_intent", "payment_intent.payment_failed", "closed"),
        ("charge", "charge.succeeded", "pending"),
        ("refund", "refund.updated", "refund"),
        ("dispute", "charge.dispute.created", "disputed"),
        ("checkout.session", "checkout.session.completed", "pending"),
    ];
    for (object, kind, fact) in cases {
        let mut event = vector["objects"]["event"].clone();
        (event["type"], event["data"]["object"]) = (json!(kind), vector["objects"][object].clone());
        assert!(stripe_reading(event).await.unwrap().1[0][fact].is_object(), "{kind}");
    }
}

/// Serves a vector's certificate, a token, and its own resource as the answer to the query.
fn serve_paypal(system: &System, certificate: Value, event: &Value) {
    let resource = event["resource"].clone();
    system.network.set_hook(move |sent| match &sent.url {
        url if url.contains("/certs/") => Script::reply(200, text(&certificate)),
        url if url.contains("/oauth2/") => {
            Script::reply(200, json!({ "access_token": "t", "expires_in": 900 }))
        }
        url if url.ends_with(text(resource.get("id").unwrap_or(&resource["dispute_id"]))) => {
            Script::reply(200, &resource)
        }
        _ => Script::reply(404, "{}"),
    });
}

const PAYPAL: &str = "channel = 'paypal'\nwebhook_id = 'WEBHOOK_ID'\nclient_id = 'c'\nclient_secret = 's'\n\
                      order_id_from = ['invoice_id']\napi_url = 'http://127.0.0.1:9/recorded'";

async fn import(system: &System, account: &str, capture_id: &Value) {
    let imported = json!({ "status": "paid", "payment": { "account": account, "id": capture_id } });
    system
        .ok(
            "PUT /v1/orders/a",
            json!({ "amount": 10_000, "currency": "USD", "imported": imported }),
        )
        .await;
}

/// Only the leaf is served, so this also proves the intermediate and the roots that we ship.
#[tokio::test(start_paused = true)]
async fn paypal_signed_capture() {
    let vector = vector!("paypal-signed-2026-capture-completed");
    let (system, expected) = (system_for(&vector, PAYPAL).await, &vector["expected"]);
    serve_paypal(
        &system,
        vector["key"]["certificate_pem"].clone(),
        &serde_json::from_str(text(&vector["raw_body"])).unwrap(),
    );
    register(&system, &expected["invoice_id"], &expected["amount_minor"], "USD").await;
    post(&system, &vector).await;
    let order = system.order(text(&expected["invoice_id"])).await;
    assert_eq!(
        (&order["status"], &order["payments"][0]["id"]),
        (&json!("paid"), &expected["capture_id"])
    );
    // The cache must not outlive the certificate.
    tokio::time::advance(std::time::Duration::from_secs(200 * DAY)).await;
    let headers = vector["headers"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.as_str(), text(value).into()));
    let reply = system
        .post("/notify/it", &Vec::from_iter(headers), text(&vector["raw_body"]).as_bytes())
        .await;
    assert!(reply.0 == 401 && reply.1.contains("Expired"), "{reply:?}");
}

#[tokio::test(start_paused = true)]
async fn paypal_signed_refund() {
    let vector = vector!("paypal-signed-2026-capture-refunded");
    let (system, expected) = (system_for(&vector, PAYPAL).await, &vector["expected"]);
    serve_paypal(
        &system,
        vector["key"]["certificate_pem"].clone(),
        &serde_json::from_str(text(&vector["raw_body"])).unwrap(),
    );
    import(&system, "it", &expected["capture_id"]).await;
    post(&system, &vector).await;
    let order = system.order("a").await;
    assert_eq!(
        (&order["refunds"][0]["id"], &order["refunds"][0]["amount"]),
        (&expected["refund_id"], &expected["amount_minor"])
    );
    assert_eq!(order["refunded"], expected["total_refunded_minor"]);
}

#[tokio::test(start_paused = true)]
async fn paypal_order_and_dispute_events() {
    for case in vector!("paypal-events-unsigned")["cases"].as_array().unwrap() {
        let (system, expected) = (System::new().await, &case["expected"]);
        let event: Value = serde_json::from_str(text(&case["raw_body"])).unwrap();
        serve_paypal(&system, json!(identity().sandbox)["paypal_certificate"].take(), &event);
        if expected["resource_type"] == "dispute" {
            import(&system, "pp", &expected["capture_id"]).await;
        } else {
            let attempts = json!([{ "account": "pp", "reference": expected["paypal_order_id"] }]);
            system
                .ok(
                    "PUT /v1/orders/a",
                    json!({
                        "amount": expected["amount_minor"], "currency": "USD", "attempts": attempts,
                    }),
                )
                .await;
        }
        system.send(&[Message { form: Form::Paypal, fields: event }]).await;
        let events = match text(&expected["meaning"]) {
            "approved, not paid" => "",
            "dispute opened" => "payment.disputed case.opened",
            _ => "order.paid",
        };
        assert_eq!(system.events("a").await, events, "{}", case["name"]);
    }
}

#[test]
fn wechat_bill() {
    let vector = vector!("wechat-bill-ALL");
    let folder = std::path::PathBuf::from(std::env::var_os("PAIDONCE_VECTORS").unwrap());
    let (bytes, expected) =
        (std::fs::read(folder.join(text(&vector["file"]))).unwrap(), &vector["expected"]);
    let mut file = paidonce_channels::bill::File::new(&bytes).unwrap();
    let mut reader = file.rows(None).unwrap();
    let rows = reader.page().unwrap();
    assert_eq!(reader.finish().unwrap().day.to_string(), "2019-02-19");
    let (payments, refunds): (Vec<_>, Vec<_>) =
        rows.iter().map(|row| row.flow.amount).partition(|it| *it > 0);
    assert_eq!(
        (json!(payments.len()), json!(refunds.len())),
        (expected["payment_rows"].clone(), expected["refund_rows"].clone())
    );
    let fees: i64 = rows.iter().map(|row| row.fee.unwrap().amount).sum();
    for (fen, name) in [
        (payments.iter().sum(), "订单总金额"),
        (-refunds.iter().sum::<i64>(), "申请退款总金额"),
        (fees, "手续费总金额"),
    ] {
        assert_eq!(format!("0.{fen:02}"), text(&expected["summary"][name]));
    }
}
