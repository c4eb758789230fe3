//! The steps that most tests share, each through the API or the sandbox.

use paidonce_channels::bill::File;
use paidonce_domain::fingerprint;
use paidonce_sandbox::{Act, Channel, Message, Opening, Style, Trade};
use serde_json::{Value, json};

use crate::System;

/// The currency that tests use on a channel.
pub fn currency_of(channel: Channel) -> &'static str {
    if matches!(channel, Channel::Wechat | Channel::Alipay) { "CNY" } else { "USD" }
}

/// A plain payment of `amount` that names an order.
pub fn opening(channel: Channel, order_id: &str, amount: i64) -> Opening {
    let (order_id, currency) = (Some(order_id.into()), currency_of(channel).into());
    Opening { channel, order_id, amount, currency, style: Style::Plain }
}

/// The SKU of [`shop_order`].
pub const SHOP_SKU: &str = "SKU-100238";

/// An order of one unit, with ids as long as shops make them: the call that registers it, its
/// body, and its payment.
pub fn shop_order(channel: Channel, number: u32) -> (String, Value, Opening) {
    let id = format!("20270104{:012}", u64::from(number) * 61_803_398_875 % 1_000_000_000_000);
    let (customer, lines) =
        (format!("u_{}", &id[11..]), json!([{ "sku": SHOP_SKU, "quantity": 1 }]));
    let order = json!({ "amount": 4000, "currency": currency_of(channel), "customer": customer, "lines": lines });
    (format!("PUT /v1/orders/{id}"), order, opening(channel, &id, 4000))
}

/// One field of each entry of a list, as an array to compare with.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

impl System {
    /// Makes a call that must succeed.
    pub async fn ok(&self, call: &str, body: Value) -> Value {
        let (status, answer) = self.call(call, body).await;
        assert!(matches!(status, 200 | 201), "{call}: {status} {answer}");
        answer
    }

    /// Makes a call that must fail with this status and name this cause.
    pub async fn refused(&self, call: &str, body: Value, status: u16, cause: &str) {
        let answer = self.call(call, body).await;
        let names_cause = answer.1["detail"].as_str().is_some_and(|detail| detail.contains(cause));
        assert!(
            answer.0 == status && names_cause,
            "{call}: wanted {status} {cause:?}, got {answer:?}"
        );
    }

    /// Reads something.
    pub async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }

    /// An order.
    pub async fn order(&self, id: &str) -> Value {
        self.get(&format!("/v1/orders/{id}")).await
    }

    /// Closes, ships, completes or syncs an order.
    pub async fn order_action(&self, id: &str, action: &str) -> Value {
        self.ok(&format!("POST /v1/orders/{id}/{action}"), Value::Null).await
    }

    /// Stocks a SKU for the first time. Doing so again changes nothing.
    pub async fn stock(&self, sku: &str, quantity: i64) {
        self.ok(&format!("PUT /v1/stock/{sku}/adjustments/first"), json!({ "quantity": quantity }))
            .await;
    }

    /// A SKU's available, reserved and sold units.
    pub async fn level(&self, sku: &str) -> [i64; 3] {
        let level = self.get(&format!("/v1/stock/{sku}")).await;
        ["available", "reserved", "sold"].map(|part| level[part].as_i64().unwrap())
    }

    /// Registers the usual order: Ada buys 2 of the shop's 10 teas for 40.00, which earns 40
    /// points.
    pub async fn register(&self, id: &str, channel: Channel) -> Value {
        self.stock("tea", 10).await;
        let lines = json!([{ "sku": "tea", "quantity": 2 }]);
        let order = json!({
            "amount": 4000, "currency": currency_of(channel), "customer": "ada", "lines": lines,
        });
        self.ok(&format!("PUT /v1/orders/{id}"), order).await
    }

    /// Starts a payment and registers it as an attempt of an order.
    pub async fn attempt(&self, id: &str, opening: &Opening) -> Trade {
        let trade = self.sandbox.open(opening).unwrap();
        let call = format!("PUT /v1/orders/{id}/attempts/{}", trade.reference);
        self.ok(&call, json!({ "account": opening.channel.account() })).await;
        trade
    }

    /// Does something at the channel. Its notices are not sent yet.
    pub fn act(&self, trade: &Trade, act: &Act) -> Trade {
        self.sandbox.act(trade.opening.channel, &trade.reference, act).unwrap()
    }

    /// Starts and pays a payment at the channel. Its notices are not sent yet.
    pub fn pay(&self, opening: &Opening) -> Trade {
        self.act(&self.sandbox.open(opening).unwrap(), &Act::Pay)
    }

    /// The usual order `a`, paid and settled.
    pub async fn paid_order(&self, channel: Channel) -> Trade {
        self.register("a", channel).await;
        let trade = self.pay(&opening(channel, "a", 4000));
        self.settle().await;
        trade
    }

    /// Takes the notices that the channels have ready, to lose, edit or send by hand.
    pub fn intercept(&self) -> Vec<Message> {
        self.sandbox.take_due().into_iter().map(|queued| queued.message).collect()
    }

    /// Sends notices one after another, each of which must be acknowledged and is worked off.
    pub async fn send(&self, messages: &[Message]) {
        for message in messages {
            assert!(self.notify(&self.sandbox.sign(message)).await, "{message:?}");
            self.drain().await;
        }
    }

    /// A trade as the channel has it now.
    pub fn at_channel(&self, trade: &Trade) -> Trade {
        self.sandbox.trades().into_iter().find(|it| it.payment_id == trade.payment_id).unwrap()
    }

    /// What has gone back from a trade at the channel, and how many refunds it has there.
    pub fn refunds_at_channel(&self, trade: &Trade) -> (i64, usize) {
        let trade = self.at_channel(trade);
        (trade.refunded(), trade.refunds.len())
    }

    /// Imports one day's bill from the channel's dashboard, and gives its report.
    pub async fn import_bill(&self, channel: Channel, day: &str) -> Value {
        let bytes = self.sandbox.bill_file(channel, day.parse().unwrap()).unwrap();
        let rows = File::new(&bytes).unwrap().rows(None).unwrap().page().unwrap();
        let (bill, id) = (format!("/v1/bills/{}/{day}", channel.account()), fingerprint(&rows));
        self.ok(&format!("PUT {bill}/{id}/0"), json!(rows)).await;
        self.ok(&format!("POST {bill}"), json!({ "id": id, "pages": 1, "channel": channel })).await
    }

    /// The open cases.
    pub async fn cases(&self) -> Value {
        self.get("/v1/cases?status=open").await["items"].take()
    }

    /// The call that resolves the one open case.
    pub async fn resolving(&self) -> String {
        let cases = self.cases().await;
        assert_eq!(cases.as_array().unwrap().len(), 1, "{cases}");
        format!("POST /v1/cases/{}/resolve", cases[0]["id"].as_str().unwrap())
    }

    /// Resolves the one open case, and lets that take its course.
    pub async fn resolve(&self, action: &str) -> Value {
        let case =
            self.ok(&self.resolving().await, json!({ "action": action, "note": "agreed" })).await;
        self.settle().await;
        case
    }

    /// The entries of one kind on an order's timeline.
    pub async fn timeline(&self, id: &str, kind: &str) -> Value {
        let timeline = self.get(&format!("/v1/orders/{id}/timeline")).await;
        timeline["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] == kind)
            .cloned()
            .collect()
    }

    /// The types of an order's events, separated by spaces.
    pub async fn events(&self, id: &str) -> String {
        let types = column(&self.timeline(id, "event").await, "type");
        types
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The state of the usual order in one line, to compare with: its status, its payments', what
    /// went back, the teas available, reserved and sold, Ada's points, and the open cases.
    pub async fn summary(&self, id: &str) -> String {
        let (order, [available, reserved, sold]) = (self.order(id).await, self.level("tea").await);
        let (payments, cases) =
            (column(&order["payments"], "status"), column(&self.cases().await, "kind"));
        let (status, refunded) = (&order["status"], &order["refunded"]);
        let points = &self.get("/v1/customers/ada").await["points"];
        format!("{status} {payments} back {refunded}, tea {available}/{reserved}/{sold}, points {points}, cases {cases}")
            .replace('"', "")
    }
}
