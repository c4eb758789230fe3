//! One order from start to end: what its buyer, the shop and the shop's staff do, and when.

use std::time::Duration;

use futures::{future::join_all, join};
use paidonce_sandbox::{Act, Channel, Opening, Style, Trade};
use paidonce_tests::{Trouble, Weather, currency_of};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    channels::Impostors,
    lambda::Deployment,
    people::People,
    seen::{PREFIX, START},
};

/// One that sells out from one bucket, one that sells out from several, and one that does not.
pub const SKUS: [(&str, i64); 3] = [("rare", 10), ("tea", 60), ("rice", 400)];
pub const CUSTOMERS: [&str; 3] = ["ada", "bo", "cy"];

pub fn order_id(number: usize) -> String {
    format!("{PREFIX}order_{number:03}")
}

/// Everyone who has a part in the stories.
#[derive(Clone, Copy)]
pub struct Cast<'a> {
    pub system: &'a Deployment,
    pub people: &'a People,
    pub impostors: &'a Impostors,
}

struct Story<'a> {
    cast: Cast<'a>,
    weather: &'a Weather,
    number: usize,
    id: String,
    order: Value,
    expires_at: Instant,
}

impl Cast<'_> {
    pub async fn play(self, number: usize) {
        let weather = &*self.system.outside.weather;
        let (channel, life) = (weather.pick(&Channel::ALL), weather.span(20_000..=240_000));
        let mut order = json!({
            "amount": weather.between(1000..=9999),
            "currency": currency_of(channel),
            "customer": (!weather.one_in(5)).then(|| weather.pick(&CUSTOMERS)),
            "expires_at": START + weather.elapsed() + life,
        });
        if order["customer"].is_string() && weather.one_in(6) {
            order["top_up"] = true.into();
        } else {
            let line = |(sku, stock): &(&str, i64)| json!({ "sku": sku, "quantity": weather.between(1..=stock / 10 + 1) });
            order["lines"] = SKUS.iter().filter(|_| weather.one_in(3)).map(line).collect();
        }
        let (id, expires_at) = (order_id(number), Instant::now() + life);
        Story { cast: self, weather, number, id, order, expires_at }.tell(channel).await;
    }

    /// What the shop does meanwhile that concerns no one order.
    pub async fn keep_house(self, number: usize) {
        let (system, weather) = (self.system, &self.system.outside.weather);
        let (sku, customer) = (weather.pick(&SKUS).0, weather.pick(&CUSTOMERS));
        let (call, body) = match weather.between(1..=5) {
            1 => (format!("GET /v1/stock/{sku}"), Value::Null),
            2 => (
                format!("PUT /v1/stock/{sku}/adjustments/a{number}"),
                json!({ "quantity": weather.pick(&[-20, -3, 2, 17]) }),
            ),
            3 => (
                format!("PUT /v1/customers/{customer}/adjustments/a{number}"),
                json!({ "balances": { weather.pick(&["CNY", "USD"]): -weather.between(1..=3000) } }),
            ),
            _ => (
                format!("PUT /v1/customers/{customer}/adjustments/a{number}"),
                json!({ "points": weather.pick(&[-90, -30, 10]) }),
            ),
        };
        system.insist(&call, body).await;
    }
}

impl Story<'_> {
    async fn tell(&self, channel: Channel) {
        let (system, weather) = (self.cast.system, self.weather);
        let register = || system.insist_on("PUT", &self.id, "", self.order.clone());
        if weather.strikes(Trouble::UnknownOrder) {
            return self.buy(channel, 0, None).await;
        }
        if weather.strikes(Trouble::LateOrder) {
            let delay = weather.up_to(Duration::from_secs(1800));
            let later = async {
                sleep(delay).await;
                register().await
            };
            join!(self.buy(channel, 0, Some(delay)), later);
        } else if register().await.is_some() {
            let others =
                Channel::ALL.into_iter().filter(|it| currency_of(*it) == currency_of(channel));
            let second = weather
                .strikes(Trouble::SecondPayment)
                .then(|| weather.pick(&Vec::from_iter(others)));
            let purchases = [channel].into_iter().chain(second).enumerate();
            join_all(purchases.map(|(count, channel)| self.buy(channel, count, None))).await;
        }
    }

    fn opening(&self, channel: Channel, count: usize) -> Opening {
        let weather = self.weather;
        let styles: &[Style] = match channel {
            Channel::Wechat => &[Style::Plain, Style::Plain, Style::V2],
            Channel::Alipay => &[Style::Plain, Style::Gbk],
            Channel::Stripe => &[Style::Plain, Style::Checkout, Style::OldApi],
            Channel::Paypal => &[Style::Plain],
        };
        let order_id = match channel {
            Channel::Wechat | Channel::Alipay if count > 0 || weather.one_in(3) => {
                Some(format!("{}_try{count}", self.id))
            }
            Channel::Stripe | Channel::Paypal if weather.one_in(4) => None,
            _ => Some(self.id.clone()),
        };
        let error =
            if weather.strikes(Trouble::WrongAmount) { weather.pick(&[-1, 1, 500]) } else { 0 };
        let amount = self.order["amount"].as_i64().unwrap() + error;
        Opening {
            channel,
            order_id,
            amount,
            currency: currency_of(channel).into(),
            style: weather.pick(styles),
        }
    }

    /// One try at paying, with all that follows. With `order_delay`, the order does not exist yet.
    async fn buy(&self, channel: Channel, count: usize, order_delay: Option<Duration>) {
        let (system, weather) = (self.cast.system, self.weather);
        let opening = self.opening(channel, count);
        let Ok(trade) = system.outside.sandbox.open(&opening) else { return };
        weather.record(format_args!(
            "{} for {} is opened: {opening:?}, {}",
            trade.payment_id, self.id, trade.reference
        ));
        let attempt = async {
            sleep(order_delay.map_or(Duration::ZERO, |delay| delay + Duration::from_secs(5))).await;
            self.register_attempt(&trade).await;
        };
        let pay = async {
            let pays_at = match weather.strikes(Trouble::LatePayment) {
                true => {
                    self.expires_at - Duration::from_secs(1)
                        + weather.up_to(Duration::from_secs(240))
                }
                false => Instant::now() + weather.up_to(Duration::from_secs(15)),
            };
            sleep_until(pays_at).await;
            let is_paid = !weather.one_in(10);
            join!(self.cast.impostors.try_to_pay(system, &opening), self.interfere(), async {
                if is_paid && self.pay(&trade).await {
                    join!(self.serve(count), self.meddle(&trade));
                }
            });
        };
        join!(attempt, pay);
    }

    async fn register_attempt(&self, trade: &Trade) {
        let (system, weather) = (self.cast.system, self.weather);
        let path = format!("/attempts/{}", trade.reference);
        let body = json!({ "account": trade.opening.channel.account() });
        let is_named = trade.opening.order_id.as_ref() == Some(&self.id);
        if is_named && weather.strikes(Trouble::SharedAttempt) {
            // The cart changed, and the shop made a new order around the payment it had started.
            system.pause(30).await;
            let twin = format!("{PREFIX}twin_{:03}", self.number);
            system.insist_on("PUT", &twin, "", self.order.clone()).await;
            system.insist_on("PUT", &twin, &path, body).await;
            system.insist_on("POST", &twin, "/sync", Value::Null).await;
        } else if !is_named || weather.one_in(2) {
            system.insist_on("PUT", &self.id, &path, body).await;
        }
    }

    fn act(&self, trade: &Trade, act: &Act) -> Option<Trade> {
        let outside = &self.cast.system.outside;
        let after = outside.sandbox.act(trade.opening.channel, &trade.reference, act).ok()?;
        self.weather.record(format_args!("{} for {}: {act:?}", trade.payment_id, self.id));
        outside.bell.notify_one();
        Some(after)
    }

    /// Returns whether the money arrived.
    async fn pay(&self, trade: &Trade) -> bool {
        let can_wait = matches!(trade.opening.channel, Channel::Stripe | Channel::Paypal);
        if can_wait
            && self.weather.strikes(Trouble::HeldPayment)
            && self.act(trade, &Act::Hold).is_some()
        {
            self.cast.system.pause(900).await;
            if self.weather.one_in(3) {
                self.act(trade, &Act::Fail);
                return false;
            }
        }
        self.act(trade, &Act::Pay).is_some()
    }

    /// What the shop does just as the money arrives.
    async fn interfere(&self) {
        let (system, weather) = (self.cast.system, self.weather);
        if !weather.strikes(Trouble::RacingShop) {
            return;
        }
        system.pause(3).await;
        let (method, path, body) = match weather.between(1..=8) {
            1..=3 => ("POST", "/close", Value::Null),
            4 => ("POST", "/ship", Value::Null),
            5 => ("PATCH", "", json!({ "amount": weather.between(1000..=9999) })),
            6 => ("PUT", "/refunds/early", json!({ "amount": 777 })),
            _ => ("POST", "/sync", Value::Null),
        };
        system.insist_on(method, &self.id, path, body).await;
    }

    /// What the shop does with an order that it takes to be paid, several things at once.
    async fn serve(&self, count: usize) {
        let (system, weather) = (self.cast.system, self.weather);
        system.pause(120).await;
        let price = self.order["amount"].as_i64().unwrap();
        let step = async |step| {
            system.pause(20).await;
            let refund = format!("/refunds/r{count}{step}");
            let (method, path, body) = match weather.between(1..=7) {
                1 => ("POST", "/ship", Value::Null),
                2 => ("POST", "/complete", Value::Null),
                3 => ("POST", "/sync", Value::Null),
                4 => ("GET", "", Value::Null),
                5 => (
                    "PUT",
                    &*refund,
                    json!({ "amount": price, "restock": self.order["lines"].as_array().unwrap_or(&Vec::new()) }),
                ),
                _ => {
                    let restock = self.order["lines"]
                        .get(0)
                        .map(|line| json!({ "sku": line["sku"], "quantity": 1 }));
                    (
                        "PUT",
                        &*refund,
                        json!({ "amount": weather.between(1..=price * 2 / 3), "restock": Vec::from_iter(restock) }),
                    )
                }
            };
            system.insist_on(method, &self.id, path, body).await;
        };
        join_all((0..weather.between(0..=3)).map(step)).await;
    }

    /// What happens to a payment behind paidonce's back.
    async fn meddle(&self, trade: &Trade) {
        let (Cast { system, people, .. }, weather) = (self.cast, self.weather);
        let price = trade.opening.amount;
        let amount = || if weather.one_in(3) { price } else { weather.between(1..=price / 2) };
        while weather.strikes(Trouble::DashboardRefund) {
            system.pause(120).await;
            if !people.transferred.borrow().contains(&trade.payment_id)
                && let Some(after) = self.act(trade, &Act::Refund { amount: amount() })
            {
                people.refunded_in_dashboard.borrow_mut().insert(trade.payment_id.clone());
                system
                    .outside
                    .seen()
                    .dashboard_refunds
                    .insert(after.refunds.last().unwrap().id.clone());
            }
        }
        if matches!(trade.opening.channel, Channel::Stripe | Channel::Paypal)
            && weather.strikes(Trouble::Dispute)
        {
            system.pause(240).await;
            // A bank takes back no more than is left.
            let now = system
                .outside
                .sandbox
                .trades()
                .into_iter()
                .find(|it| it.payment_id == trade.payment_id);
            self.act(
                trade,
                &Act::Dispute { amount: amount().min(price - now.unwrap().refunded()) },
            );
            if weather.one_in(2) {
                system.pause(240).await;
                self.act(trade, &Act::WinDispute);
            }
        }
    }
}

impl Deployment {
    async fn insist_on(&self, method: &str, order: &str, path: &str, body: Value) -> Option<Value> {
        self.insist(&format!("{method} /v1/orders/{order}{path}"), body).await
    }
}
