//! P6, and P3 for stock and customers: both are what the orders make them, and never oversold.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{Checker, each, number, require, text, time, total};
use crate::seen::{Request, SKEW_MAX, Shown};

fn units(lines: &Value, sku: &str) -> i64 {
    each(lines).filter(|line| line["sku"] == sku).map(|line| number(&line["quantity"])).sum()
}

impl<'a> Checker<'a> {
    /// The adjustments that were answered with success, each once.
    fn adjustments(&self, kind: &'a str, id: &'a str) -> Vec<&'a Request> {
        let requests =
            self.requests(&["PUT", kind, id, "adjustments", "*"]).filter(|it| it.succeeded());
        requests.map(|it| (&it.call, it)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The least and the most that refunds have returned. They differ only where a person's word
    /// settled a failed refund.
    fn returned(&self, shown: &'a Shown, sku: &str) -> (i64, i64) {
        let (mut least, mut most) = (0, 0);
        for refund in each(&shown.order["refunds"]) {
            let has_succeeded = shown
                .events_of("refund.succeeded")
                .any(|it| it["data"]["refund"]["id"] == refund["id"]);
            let is_settled = self.cases_of(text(&refund["payment_id"])).any(|it| {
                it["refund_id"] == refund["id"]
                    && it["resolution"]["action"] == "refunded_elsewhere"
            });
            least += units(&refund["restock"], sku) * i64::from(has_succeeded);
            most += units(&refund["restock"], sku) * i64::from(has_succeeded || is_settled);
        }
        let bought = units(&shown.order["lines"], sku);
        (least.min(bought), most.min(bought))
    }

    pub(super) fn check_stock(&mut self) {
        for (sku, level) in &self.closing.stock {
            let stocked: i64 =
                self.adjustments("stock", sku).iter().map(|it| number(&it.body["quantity"])).sum();
            let (mut reserved, mut least_sold, mut most_sold) = (0, 0, 0);
            for shown in &self.closing.orders {
                let (units, (least, most)) =
                    (units(&shown.order["lines"], sku), self.returned(shown, sku));
                match text(&shown.order["status"]) {
                    "pending" => reserved += units,
                    "closed" => {}
                    _ => {
                        (least_sold, most_sold) =
                            (least_sold + units - most, most_sold + units - least)
                    }
                }
            }
            let sum: i64 =
                ["available", "reserved", "sold"].iter().map(|part| number(&level[part])).sum();
            require!(
                self,
                "P6",
                sku,
                sum == stocked,
                "{stocked} were stocked, but it shows {level}"
            );
            let is_right = level["reserved"] == reserved
                && (least_sold..=most_sold).contains(&number(&level["sold"]));
            require!(
                self,
                "P3",
                sku,
                is_right,
                "orders hold {reserved} and bought {most_sold}, but it shows {level}"
            );
            for Request { answer, .. } in
                self.requests(&["GET", "stock", sku]).filter(|it| it.succeeded())
            {
                let is_sane = answer.as_object().unwrap().values().all(|part| number(part) >= 0);
                require!(self, "P6", sku, is_sane, "it once showed {answer}");
            }
            self.check_never_oversold(sku);
        }
    }

    /// An order surely holds its units from the answer that registered it until the earliest time
    /// at which they may have gone back.
    fn check_never_oversold(&mut self, sku: &'a str) {
        let mut changes: Vec<(Duration, i64)> = Vec::new();
        for request in self.adjustments("stock", sku) {
            let quantity = number(&request.body["quantity"]);
            let starts =
                self.seen.requests.iter().filter(|it| it.call == request.call).map(|it| it.started);
            changes
                .push((if quantity > 0 { starts.min().unwrap() } else { request.ended }, quantity));
        }
        for shown in &self.closing.orders {
            let Some(taken) =
                self.requests(&["PUT", "orders", shown.id()]).find(|it| it.succeeded())
            else {
                continue;
            };
            let (bought, at) = (units(&shown.order["lines"], sku), |event: &Value| {
                time(&event["timestamp"]).saturating_sub(SKEW_MAX)
            });
            changes.push((taken.ended, -bought));
            changes.extend(shown.events_of("order.closed").map(|event| (at(event), bought)));
            for event in shown.events_of("refund.pending") {
                changes.push((at(event), units(&event["data"]["refund"]["restock"], sku)));
            }
        }
        changes.sort_by_key(|(at, change)| (*at, -change));
        let mut left = 0;
        for (at, change) in changes {
            left += change;
            require!(self, "P6", sku, left >= 0, "it was oversold by {} at {at:?}", -left);
        }
    }

    /// A point for each whole unit, and for a top-up the payment as balance instead. Points go
    /// back with what was refunded, and balance with what is being refunded too.
    pub(super) fn check_customers(&mut self) {
        for (id, held) in &self.closing.customers {
            let mut due: BTreeMap<&str, i64> = BTreeMap::new();
            for Request { body, .. } in self.adjustments("customers", id) {
                *due.entry("points").or_default() += number(&body["points"]);
                for (currency, change) in body["balances"].as_object().into_iter().flatten() {
                    *due.entry(currency).or_default() += number(change);
                }
            }
            for shown in self.closing.orders.iter().filter(|it| it.order["customer"] == *id) {
                let Some(payment) = shown.applied() else { continue };
                let (paid, refunded) =
                    (number(&payment["amount"]), number(&shown.order["refunded"]));
                if shown.order["top_up"] == true {
                    let going_back = total(
                        shown
                            .refunds_of(text(&payment["id"]))
                            .filter(|it| it["status"] != "failed"),
                    );
                    *due.entry(text(&payment["currency"])).or_default() +=
                        (paid - going_back).max(0);
                } else {
                    *due.entry("points").or_default() += paid / 100 - paid / 100 * refunded / paid;
                }
            }
            for name in ["points", "CNY", "USD"] {
                let has =
                    number(if name == "points" { &held[name] } else { &held["balances"][name] });
                let due = due.get(name).copied().unwrap_or_default();
                require!(
                    self,
                    "P3",
                    id,
                    has == due,
                    "has {has} {name}; orders and adjustments make {due}"
                );
            }
        }
    }
}
