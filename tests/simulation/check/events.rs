//! P8, and P3 for events: the history is whole, matches the order, and reaches the shop.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{Checker, each, number, require, text};
use crate::seen::{Heard, Shown};

/// The moves that the manual allows, each named by its event.
const MOVES: [(&str, &[&str]); 5] = [
    ("paid", &["pending", "closed"]),
    ("closed", &["pending"]),
    ("shipped", &["paid"]),
    ("completed", &["paid", "shipped"]),
    ("refunded", &["paid", "shipped", "completed"]),
];

/// All about an order that no change may touch without an event.
fn essence(order: &Value) -> String {
    let fields = |list: &Value| {
        each(list)
            .map(|it| format!("{} {} {}", it["id"], it["amount"], it["status"]))
            .collect::<Vec<_>>()
    };
    let totals = ["status", "amount", "refunded", "disputed"].map(|name| order[name].to_string());
    format!("{totals:?} {:?} {:?}", fields(&order["payments"]), fields(&order["refunds"]))
        .replace(['"', '\\'], "")
}

impl Heard {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn is_signed_with(&self, secret: &str) -> bool {
        let key = STANDARD.decode(secret.trim_start_matches("whsec_")).unwrap();
        let head = format!("{}.{}.", self.header("webhook-id"), self.header("webhook-timestamp"));
        let signed = [head.as_bytes(), &self.body].concat();
        let signature =
            STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &signed));
        self.header("webhook-signature").split(' ').any(|it| it == format!("v1,{signature}"))
    }
}

impl<'a> Checker<'a> {
    pub(super) fn check_events(&mut self) {
        let mut heard = BTreeMap::new();
        for delivery in &self.seen.heard {
            let body: Value = serde_json::from_slice(&delivery.body).unwrap();
            let (id, sequence) =
                (text(&body["data"]["order_id"]), number(&body["data"]["sequence"]));
            require!(
                self,
                "P8",
                id,
                delivery.is_signed_with(&self.seen.endpoint_secret),
                "event {sequence} is badly signed"
            );
            let events =
                self.closing.orders.iter().filter(|it| it.id() == id).flat_map(|it| &it.events);
            let is_it = |event: &Value| {
                ["type", "timestamp", "data"].iter().all(|name| event[name] == body[name])
                    && event["id"] == delivery.header("webhook-id")
            };
            require!(
                self,
                "P3",
                id,
                events.clone().any(is_it),
                "the shop was sent an event {sequence} that is not in its history"
            );
            *heard.entry((id.to_owned(), sequence)).or_insert(false) |= delivery.is_taken;
        }
        let is_failing =
            |case: &Value| case["kind"] == "endpoint_failing" && case["status"] == "open";
        let has_case = self.closing.cases.iter().any(is_failing);
        for shown in &self.closing.orders {
            self.check_history(shown);
            for event in shown.events.iter().filter(|_| !shown.id().starts_with("unknown_")) {
                let sequence = number(&event["data"]["sequence"]);
                let is_heard = heard.get(&(shown.id().to_owned(), sequence)) == Some(&true);
                let is_given_up = has_case && event["deliveries"][0]["status"] == "failed";
                require!(
                    self,
                    "P8",
                    shown.id(),
                    is_heard || is_given_up,
                    "the shop never took event {sequence}: {}",
                    event["deliveries"]
                );
            }
        }
    }

    fn check_history(&mut self, shown: &'a Shown) {
        let id = shown.id();
        let mut status = if id.starts_with("unknown_") { "closed" } else { "pending" };
        let mut statuses = vec![status];
        for (event, sequence) in shown.events.iter().zip(1..) {
            require!(
                self,
                "P8",
                id,
                event["data"]["sequence"] == sequence,
                "it has no event {sequence}"
            );
            let Some((to, from)) =
                MOVES.iter().find(|(to, _)| event["type"] == format!("order.{to}"))
            else {
                continue;
            };
            require!(self, "P3", id, from.contains(&status), "it went from {status} to {to}");
            status = to;
            statuses.push(status);
        }
        require!(
            self,
            "P3",
            id,
            shown.order["status"] == status,
            "it is {}, but its events end at {status}",
            shown.order["status"]
        );
        let (now, last) =
            (essence(&shown.order), shown.events.last().map(|it| essence(&it["data"]["order"])));
        let is_told =
            last.as_ref().map_or(each(&shown.order["payments"]).count() == 0, |last| *last == now);
        require!(self, "P8", id, is_told, "it is {now}, but its last event says {last:?}");
        for request in self.seen.requests.iter().filter(|it| it.answer["id"] == id) {
            let told = text(&request.answer["status"]);
            require!(
                self,
                "P3",
                id,
                statuses.contains(&told),
                "{} answered {told}, which it never was",
                request.call
            );
        }
    }
}
