//! The stand-in for Stripe.

use aws_lc_rs::hmac;
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Channel, Dispute, Form, Keys, Message, Notice, Refund, RefundState, Sandbox, State, Style,
    Trade, bills,
    books::{Books, News, Refusal},
    keys::Ready,
    wire::{self, Call},
};

pub fn settings(keys: &Keys, url: Option<&str>) -> String {
    let calls = url.map(|url| {
        format!("secret_key = \"{}\"\napi_url = \"{url}/stripe\"\n", keys.stripe_secret_key)
    });
    format!(
        "[accounts.cards]\nchannel = \"stripe\"\nwebhook_secrets = [\"{}\"]\n\
         order_id_from = [\"metadata.order_id\", \"client_reference_id\"]\n{}",
        keys.stripe_webhook_secret,
        calls.unwrap_or_default(),
    )
}

/// Stripe's units to one ISO minor unit.
pub fn scale(trade: &Trade) -> i64 {
    if matches!(trade.opening.currency.as_str(), "UGX" | "ISK") { 100 } else { 1 }
}

/// The fields that most objects have. With Checkout, the order id stays on the session.
fn object(trade: &Trade, kind: &str, id: &str, amount: i64, own: Value) -> Value {
    let order_id =
        trade.opening.order_id.as_ref().filter(|_| trade.opening.style != Style::Checkout);
    let mut value = json!({
        "id": id, "object": kind, "livemode": false, "amount": amount * scale(trade),
        "currency": trade.opening.currency.to_lowercase(), "payment_intent": trade.payment_id,
        "metadata": order_id.map_or(json!({}), |id| json!({ "order_id": id })),
    });
    for (name, field) in own.as_object().into_iter().flatten() {
        value[name] = field.clone();
    }
    value
}

fn received(trade: &Trade) -> i64 {
    if trade.state == State::Paid { trade.opening.amount * scale(trade) } else { 0 }
}

fn intent(trade: &Trade) -> Value {
    let status = match trade.state {
        State::Open | State::Failed => "requires_payment_method",
        State::Held => "processing",
        State::Paid => "succeeded",
        State::Closed => "canceled",
    };
    let own = json!({
        "status": status, "amount_received": received(trade),
        "last_payment_error": (trade.state == State::Failed).then(|| json!({ "code": "card_declined" })),
        "latest_charge": trade.paid_at.map(|_| charge(trade)),
    });
    object(trade, "payment_intent", &trade.payment_id, trade.opening.amount, own)
}

pub fn charge(trade: &Trade) -> Value {
    let mut own = json!({
        "status": "succeeded", "paid": true, "captured": true, "amount_captured": received(trade),
        "amount_refunded": trade.refunded() * scale(trade),
        "created": trade.paid_at.map(Timestamp::as_second),
    });
    if trade.opening.style == Style::OldApi {
        own["refunds"] = refunds(trade);
    }
    object(trade, "charge", &trade.payment_id.replace("pi_", "ch_"), trade.opening.amount, own)
}

fn session(trade: &Trade) -> Value {
    let status = match trade.state {
        State::Open => "open",
        State::Closed => "expired",
        _ => "complete",
    };
    let own = json!({
        "status": status, "mode": "payment", "amount_total": trade.opening.amount * scale(trade),
        "payment_status": if trade.state == State::Paid { "paid" } else { "unpaid" },
        "payment_intent": (status == "complete").then_some(&trade.payment_id),
        "client_reference_id": trade.opening.order_id,
    });
    object(trade, "checkout.session", &trade.reference, trade.opening.amount, own)
}

pub fn refund(trade: &Trade, refund: &Refund) -> Value {
    let status = match refund.state {
        RefundState::Pending => "pending",
        RefundState::Succeeded => "succeeded",
        RefundState::Failed => "failed",
    };
    let metadata =
        refund.number.as_ref().map_or(json!({}), |number| json!({ "paidonce_refund": number }));
    object(
        trade,
        "refund",
        &refund.id,
        refund.amount,
        json!({ "status": status, "metadata": metadata }),
    )
}

pub fn dispute(trade: &Trade, dispute: &Dispute) -> Value {
    let moved = [-1]
        .into_iter()
        .chain(dispute.won_at.map(|_| 1))
        .map(|sign| json!({ "amount": sign * dispute.amount }));
    let status = if dispute.won_at.is_some() { "won" } else { "needs_response" };
    let own =
        json!({ "status": status, "metadata": {}, "balance_transactions": Vec::from_iter(moved) });
    object(trade, "dispute", &dispute.id, dispute.amount, own)
}

fn list(data: Vec<Value>) -> Value {
    json!({ "object": "list", "has_more": false, "data": data })
}

fn refunds(trade: &Trade) -> Value {
    list(trade.refunds.iter().rev().map(|it| refund(trade, it)).collect())
}

/// One change fires several events, each with its own id.
pub fn messages(trade: &Trade, news: News, id: &str, now: Timestamp) -> Vec<Message> {
    let (is_checkout, is_old) =
        (trade.opening.style == Style::Checkout, trade.opening.style == Style::OldApi);
    let mut events: Vec<(&str, Value)> = Vec::new();
    match news {
        News::State => {
            let (of_intent, of_session) = match trade.state {
                State::Paid => ("payment_intent.succeeded", "checkout.session.completed"),
                State::Held => ("payment_intent.processing", "checkout.session.completed"),
                State::Failed => {
                    ("payment_intent.payment_failed", "checkout.session.async_payment_failed")
                }
                State::Open | State::Closed => {
                    ("payment_intent.canceled", "checkout.session.expired")
                }
            };
            events
                .extend((trade.state == State::Paid).then(|| ("charge.succeeded", charge(trade))));
            events.extend(
                (!is_checkout || trade.state != State::Closed).then(|| (of_intent, intent(trade))),
            );
            events.extend(is_checkout.then(|| (of_session, session(trade))));
        }
        News::Refund(position) => {
            let made = &trade.refunds[position];
            let has_failed = made.state == RefundState::Failed;
            events.extend((!has_failed).then(|| ("charge.refunded", charge(trade))));
            let kind = if is_old { "charge.refund.updated" } else { "refund.updated" };
            events.extend((!is_old || has_failed).then(|| (kind, refund(trade, made))));
        }
        News::Dispute(position) => {
            let made = &trade.disputes[position];
            let kinds = match made.won_at {
                Some(_) => ["charge.dispute.closed", "charge.dispute.funds_reinstated"],
                None => ["charge.dispute.created", "charge.dispute.funds_withdrawn"],
            };
            events.extend(kinds.map(|kind| (kind, dispute(trade, made))));
        }
    }
    let event = |(count, (kind, object))| {
        let fields = json!({
            "id": format!("evt_{id}{count}"), "object": "event", "type": kind, "livemode": false,
            "api_version": if is_old { "2020-08-27" } else { "2026-12-16.endive" },
            "created": now.as_second(), "data": { "object": object },
        });
        Message { form: Form::Stripe, fields }
    };
    events.into_iter().enumerate().map(event).collect()
}

pub fn sign(keys: &Ready, body: String, now: Timestamp) -> Notice {
    let time = now.as_second();
    let key = hmac::Key::new(hmac::HMAC_SHA256, keys.text.stripe_webhook_secret.as_bytes());
    let signature = hex::encode(hmac::sign(&key, format!("{time}.{body}").as_bytes()));
    let headers = vec![
        ("stripe-signature", format!("t={time},v1={signature}")),
        ("content-type", "application/json; charset=utf-8".into()),
    ];
    Notice { channel: Channel::Stripe, headers, body: body.into() }
}

pub fn answer(sandbox: &Sandbox, call: &Call<'_>) -> Response<Vec<u8>> {
    let bearer = call.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
    let is_merchant = bearer == Some(&sandbox.keys.text.stripe_secret_key);
    match if is_merchant {
        serve(&mut sandbox.books(), call)
    } else {
        Err((401, "api_key_invalid"))
    } {
        Ok(body) => wire::json(200, &body),
        Err((status, code)) => wire::json(
            status,
            &json!({ "error": { "type": "invalid_request_error", "code": code } }),
        ),
    }
}

fn serve(books: &mut Books, call: &Call<'_>) -> Result<Value, (u16, &'static str)> {
    let fields = call.fields();
    let field = |name: &str| fields.get(name).map_or("", String::as_str);
    let route = call.route(1);
    let id = match route[..] {
        ["GET", "v1", "balance_transactions"] => {
            return bills::stripe::list(books, call).ok_or((400, "parameter_missing"));
        }
        [_, "v1", "payment_intents" | "disputes", id, ..]
        | [_, "v1", "checkout", "sessions", id, ..] => id,
        _ => field("payment_intent"),
    };
    let position = books.find(Channel::Stripe, id).ok_or((404, "resource_missing"))?;
    let trade = &books.trades[position];
    let is_checkout = trade.opening.style == Style::Checkout;
    match route[..] {
        ["GET", "v1", "payment_intents", _] => Ok(intent(trade)),
        ["GET", "v1", "checkout", "sessions", _] => Ok(session(trade)),
        ["GET", "v1", "checkout", "sessions"] => {
            Ok(list(is_checkout.then(|| session(trade)).into_iter().collect()))
        }
        ["GET", "v1", "disputes", _] => trade
            .disputes
            .iter()
            .find(|it| it.id == id)
            .map(|it| dispute(trade, it))
            .ok_or((404, "resource_missing")),
        ["GET", "v1", "refunds"] => Ok(refunds(trade)),
        ["POST", "v1", "payment_intents", _, "cancel"]
        | ["POST", "v1", "checkout", "sessions", _, "expire"] => {
            let can_close =
                trade.state == State::Open || trade.state == State::Failed && !is_checkout;
            if !can_close || is_checkout != route.contains(&"expire") {
                return Err((400, "payment_intent_unexpected_state"));
            }
            books.set_state(position, State::Closed, call.now);
            Ok(if is_checkout { session } else { intent }(&books.trades[position]))
        }
        ["POST", "v1", "refunds"] => {
            let key = call.header("idempotency-key").map(String::from);
            let remembers = key.is_some() && !books.faults_of(Channel::Stripe).forget_keys;
            let known = trade.refunds.iter().position(|it| remembers && it.key == key);
            let amount = field("amount").parse::<i64>().map_err(|_| (400, "parameter_missing"))?
                / scale(trade);
            let number = fields.get("metadata[paidonce_refund]").cloned();
            let made =
                known.map_or_else(|| books.refund(position, amount, number, key, call.now), Ok);
            let made = made.map_err(|why| match why {
                Refusal::NoFunds => (400, "balance_insufficient"),
                Refusal::TooMuch => (400, "charge_already_refunded"),
            })?;
            Ok(refund(&books.trades[position], &books.trades[position].refunds[made]))
        }
        _ => Err((404, "url_invalid")),
    }
}
