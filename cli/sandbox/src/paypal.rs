//! The stand-in for PayPal.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Channel, Dispute, Form, Keys, Message, Notice, Refund, RefundState, Sandbox, State, Trade,
    bills,
    books::{Books, News, Refusal},
    keys::Ready,
    wire::{self, Call, from_hundredths, hundredths},
};

const WEBHOOK_ID: &str = "0SANDBOX0WEBHOOK0";
const CLIENT_ID: &str = "sandbox-client";
const MERCHANT_ID: &str = "SANDBOXSHOP01";
const CERTIFICATE: &str = "CERT-360caa42-fca2a594-5a4db000";

pub fn settings(keys: &Keys, url: &str) -> String {
    format!(
        "[accounts.pp]\nchannel = \"paypal\"\nwebhook_id = \"{WEBHOOK_ID}\"\nclient_id = \"{CLIENT_ID}\"\n\
         client_secret = \"{}\"\nmerchant_id = \"{MERCHANT_ID}\"\napi_url = \"{url}/paypal\"\n\
         trusted_certificates = [\"\"\"\n{}\"\"\"]\n",
        keys.paypal_secret, keys.paypal_root,
    )
}

pub fn money(trade: &Trade, amount: i64) -> Value {
    let value = match trade.opening.currency.as_str() {
        "JPY" => amount.to_string(),
        "HUF" | "TWD" => (amount / 100).to_string(),
        _ => hundredths(amount),
    };
    json!({ "currency_code": trade.opening.currency, "value": value })
}

fn minor_units(trade: &Trade, money: &Value) -> Option<i64> {
    let value =
        money["value"].as_str().filter(|_| money["currency_code"] == trade.opening.currency)?;
    match trade.opening.currency.as_str() {
        "JPY" => value.parse().ok(),
        "HUF" | "TWD" => value.parse::<i64>().ok()?.checked_mul(100),
        _ => from_hundredths(value),
    }
}

fn capture(trade: &Trade) -> Option<Value> {
    let gone = trade.refunded() + trade.withdrawn();
    let status = match trade.state {
        State::Open | State::Closed => return None,
        State::Held => "PENDING",
        State::Failed => "DECLINED",
        State::Paid if gone == 0 => "COMPLETED",
        State::Paid if gone < trade.opening.amount => "PARTIALLY_REFUNDED",
        State::Paid => "REFUNDED",
    };
    Some(json!({
        "id": trade.payment_id, "status": status, "amount": money(trade, trade.opening.amount),
        "custom_id": trade.opening.order_id, "payee": { "merchant_id": MERCHANT_ID },
        "create_time": trade.paid_at.map(|at| at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
        "supplementary_data": { "related_ids": { "order_id": trade.reference } },
    }))
}

fn refund(trade: &Trade, refund: &Refund) -> Value {
    let status = match refund.state {
        RefundState::Pending => "PENDING",
        RefundState::Succeeded => "COMPLETED",
        RefundState::Failed => "FAILED",
    };
    let so_far =
        trade.refunds.iter().filter(|it| it.id <= refund.id && it.state != RefundState::Failed);
    let total: i64 = so_far.map(|it| it.amount).sum();
    let up = format!("https://api.sandbox.paypal.com/v2/payments/captures/{}", trade.payment_id);
    json!({
        "id": refund.id, "status": status, "amount": money(trade, refund.amount),
        "invoice_id": refund.number,
        "custom_id": refund.number.as_ref().or(trade.opening.order_id.as_ref()),
        "seller_payable_breakdown": { "total_refunded_amount": (total > 0).then(|| money(trade, total)) },
        "links": [{ "rel": "up", "method": "GET", "href": up }],
    })
}

/// PayPal takes disputed money back as a refund that the merchant did not make.
fn reversal(trade: &Trade, dispute: &Dispute) -> Value {
    let (id, state) = (dispute.id.replace("PP-D-", "REV"), RefundState::Succeeded);
    let mut value = refund(
        trade,
        &Refund {
            id,
            number: None,
            key: None,
            amount: dispute.amount,
            state,
            at: dispute.at,
            ended_at: None,
        },
    );
    value["seller_payable_breakdown"].take();
    value
}

fn all_refunds(trade: &Trade) -> Vec<Value> {
    let refunds = trade.refunds.iter().map(|it| refund(trade, it));
    refunds.chain(trade.disputes.iter().map(|it| reversal(trade, it))).collect()
}

fn dispute(trade: &Trade, dispute: &Dispute) -> Value {
    json!({
        "dispute_id": dispute.id, "status": "OPEN", "dispute_amount": money(trade, dispute.amount),
        "disputed_transactions": [{ "seller_transaction_id": trade.payment_id }],
    })
}

/// Like the real one, it is `COMPLETED` as soon as it has a capture, even a declined one.
fn order(trade: &Trade) -> Value {
    let captures: Vec<Value> = capture(trade).into_iter().collect();
    json!({
        "id": trade.reference, "status": if captures.is_empty() { "CREATED" } else { "COMPLETED" },
        "purchase_units": [{
            "custom_id": trade.opening.order_id, "amount": money(trade, trade.opening.amount),
            "payments": { "captures": captures, "refunds": all_refunds(trade) },
        }],
    })
}

pub fn messages(trade: &Trade, news: News, id: &str) -> Vec<Message> {
    let events = match (news, capture(trade)) {
        (_, None) => Vec::new(),
        (News::State, Some(capture)) => {
            let kind =
                format!("PAYMENT.CAPTURE.{}", capture["status"].as_str().unwrap_or_default());
            vec![(kind, capture), ("CHECKOUT.ORDER.COMPLETED".into(), order(trade))]
        }
        (News::Refund(position), _) => {
            let kind = match trade.refunds[position].state {
                RefundState::Pending => "PAYMENT.REFUND.PENDING",
                RefundState::Succeeded => "PAYMENT.CAPTURE.REFUNDED",
                RefundState::Failed => "PAYMENT.REFUND.FAILED",
            };
            vec![(kind.into(), refund(trade, &trade.refunds[position]))]
        }
        (News::Dispute(position), _) => vec![
            ("CUSTOMER.DISPUTE.CREATED".into(), dispute(trade, &trade.disputes[position])),
            ("PAYMENT.CAPTURE.REVERSED".into(), reversal(trade, &trade.disputes[position])),
        ],
    };
    let event = |(count, (kind, resource)): (usize, (String, Value))| Message {
        form: Form::Paypal,
        fields: json!({
            "id": format!("WH-{id}-{count}"), "event_type": kind, "resource_version": "2.0",
            "resource": resource,
        }),
    };
    events.into_iter().enumerate().map(event).collect()
}

pub fn sign(keys: &Ready, fields: &Value, url: &str, now: Timestamp) -> Notice {
    let (body, time) =
        (fields.to_string().into_bytes(), now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    let id = format!("{:x}", now.as_nanosecond());
    let signature =
        keys.paypal.sign(format!("{id}|{time}|{WEBHOOK_ID}|{}", crc32fast::hash(&body)).as_bytes());
    let headers = vec![
        ("paypal-auth-algo", "SHA256withRSA".into()),
        ("paypal-cert-url", format!("{url}/paypal/v1/notifications/certs/{CERTIFICATE}")),
        ("paypal-transmission-id", id),
        ("paypal-transmission-time", time),
        ("paypal-transmission-sig", signature),
        ("content-type", "application/json".into()),
    ];
    Notice { channel: Channel::Paypal, headers, body }
}

pub fn is_preliminary(call: &Call<'_>) -> bool {
    matches!(call.route(1)[..], [_, "v1", "oauth2" | "notifications", ..])
}

pub fn answer(sandbox: &Sandbox, call: &Call<'_>) -> Response<Vec<u8>> {
    let keys = &sandbox.keys.text;
    let basic = format!("Basic {}", STANDARD.encode(format!("{CLIENT_ID}:{}", keys.paypal_secret)));
    // A token lasts until the day ends, whatever `expires_in` says, so that renewing gets tried.
    let token = format!("A21{}{}", call.now.as_second() / 86_400, &keys.paypal_secret[..8]);
    let authorization = call.header("authorization").unwrap_or_default();
    let result = match call.route(1)[..] {
        ["GET", "v1", "notifications", "certs", CERTIFICATE] => {
            return wire::text(200, &keys.paypal_certificate);
        }
        ["POST", "v1", "oauth2", "token"] if authorization == basic => {
            Ok((200, json!({ "access_token": token, "expires_in": 32_400 })))
        }
        _ if authorization == format!("Bearer {token}") => serve(&mut sandbox.books(), call),
        _ => Err((401, "AUTHENTICATION_FAILURE")),
    };
    match result {
        Ok((status, body)) => wire::json(status, &body),
        Err((status, issue)) => {
            wire::json(status, &json!({ "name": "ERROR", "details": [{ "issue": issue }] }))
        }
    }
}

fn serve(books: &mut Books, call: &Call<'_>) -> Result<(u16, Value), (u16, &'static str)> {
    let (route, missing) = (call.route(1), (404, "INVALID_RESOURCE_ID"));
    if route == ["GET", "v1", "reporting", "transactions"] {
        return bills::paypal::search(books, call).map(|found| (200, found));
    }
    let id = *route.get(4).ok_or(missing)?;
    let position = books.find(Channel::Paypal, &id.replace("REV", "PP-D-")).ok_or(missing)?;
    let trade = &books.trades[position];
    let found = match route[..] {
        ["GET", "v2", "checkout", "orders", _] if trade.state != State::Closed => {
            Some(order(trade))
        }
        ["GET", "v2", "payments", "captures", _] => capture(trade),
        ["GET", "v2", "payments", "refunds", _] => {
            all_refunds(trade).into_iter().find(|it| it["id"] == id)
        }
        ["GET", "v1", "customer", "disputes", _] => {
            trade.disputes.iter().find(|it| it.id == id).map(|it| dispute(trade, it))
        }
        ["POST", "v2", "payments", "captures", _, "refund"] => {
            return make_refund(books, position, call);
        }
        _ => None,
    };
    found.map(|value| (200, value)).ok_or(missing)
}

fn make_refund(
    books: &mut Books,
    position: usize,
    call: &Call<'_>,
) -> Result<(u16, Value), (u16, &'static str)> {
    let (trade, body) = (&books.trades[position], call.json());
    let key = call.header("paypal-request-id").map(String::from);
    let remembers = key.is_some() && !books.faults_of(Channel::Paypal).forget_keys;
    let known = trade.refunds.iter().position(|it| remembers && it.key == key);
    let amount = minor_units(trade, &body["amount"]).ok_or((422, "DECIMALS_NOT_SUPPORTED"))?;
    let number = body["invoice_id"].as_str().map(String::from);
    let made = known.map_or_else(|| books.refund(position, amount, number, key, call.now), Ok);
    let made = made.map_err(|why| match why {
        Refusal::NoFunds => (422, "REFUND_FAILED_INSUFFICIENT_FUNDS"),
        Refusal::TooMuch => (422, "REFUND_AMOUNT_EXCEEDED"),
    })?;
    let mut value = refund(&books.trades[position], &books.trades[position].refunds[made]);
    if call.header("prefer") != Some("return=representation") {
        value = json!({ "id": value["id"], "status": value["status"], "links": value["links"] });
    }
    Ok((201, value))
}
