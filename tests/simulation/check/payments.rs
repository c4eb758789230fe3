//! P1, P2, P4 and P7: each real payment counts once, none is lost, and nothing else counts.

use std::time::Duration;

use paidonce_sandbox::{Channel, State, Style, Trade};
use serde_json::Value;

use super::{Checker, each, number, require, since_start, text, time, total};
use crate::seen::{PREFIX, SKEW_MAX, Shown};

/// A person is being asked what to do with the money, or has decided to do nothing.
fn is_with_a_person(case: &Value) -> bool {
    let is_about_it = matches!(
        text(&case["kind"]),
        "mismatch" | "late" | "duplicate" | "unknown_order" | "unknown_payment" | "refund_failed"
    );
    is_about_it && (case["status"] == "open" || case["resolution"]["action"] == "dismiss")
}

impl<'a> Checker<'a> {
    pub(super) fn check_payments(&mut self) {
        for forgery in &self.seen.forgeries_acknowledged {
            self.fail("P7", forgery, "it was answered with success".into());
        }
        for shown in &self.closing.orders {
            let applied =
                each(&shown.order["payments"]).filter(|it| it["status"] == "applied").count();
            let is_unpaid = matches!(text(&shown.order["status"]), "pending" | "closed");
            let (id, status) = (shown.id(), &shown.order["status"]);
            require!(
                self,
                "P2",
                id,
                applied == usize::from(!is_unpaid),
                "it is {status} with {applied} payments applied"
            );
            each(&shown.order["payments"]).for_each(|payment| self.check_booked(shown, payment));
        }
        for trade in self.closing.trades.iter().filter(|trade| trade.state == State::Paid) {
            let id = trade.payment_id.as_str();
            let on = |shown: &'a Shown| {
                each(&shown.order["payments"])
                    .filter(move |it| it["id"] == id)
                    .map(move |it| (shown, it))
            };
            match self.closing.orders.iter().flat_map(on).collect::<Vec<_>>()[..] {
                [] => self.check_unbooked(trade),
                [(shown, payment)] => self.check_placed(trade, shown, payment),
                ref all => self.fail("P2", id, format!("it is booked {} times", all.len())),
            }
        }
    }

    fn check_booked(&mut self, shown: &'a Shown, payment: &'a Value) {
        let id = text(&payment["id"]);
        let Some(trade) = self.trade(id).filter(|trade| trade.state == State::Paid) else {
            return self.fail("P7", id, "it is booked, but no channel took that money".into());
        };
        let is_same = payment["amount"] == trade.opening.amount
            && payment["currency"] == trade.opening.currency;
        require!(self, "P2", id, is_same, "it is booked as {payment}");
        let is_its_order = trade.opening.order_id.as_deref() == Some(shown.id())
            || self.requests(&["PUT", "orders", shown.id(), "attempts", &trade.reference]).count()
                > 0
            || shown.id().starts_with("unknown_");
        require!(
            self,
            "P2",
            id,
            is_its_order,
            "it is booked on {}, which it is not for",
            shown.id()
        );
        let was_changed = self.requests(&["PATCH", "orders", shown.id()]).any(|it| it.succeeded());
        let is_the_price = payment["amount"] == shown.order["amount"];
        let is_earned = match text(&payment["status"]) {
            "applied" => {
                is_the_price || self.cases_of(id).any(|it| it["resolution"]["action"] == "accept")
            }
            "mismatch" => !is_the_price || was_changed,
            "duplicate" => is_the_price && shown.applied().is_some(),
            _ => {
                is_the_price
                    && (shown.events_of("order.closed").count() > 0
                        || shown.id().starts_with("unknown_"))
            }
        };
        require!(self, "P4", id, is_earned, "nothing makes it {}", payment["status"]);
    }

    /// When paidonce first acknowledged a notice that showed the money to have arrived.
    fn acknowledged(&self, trade: &Trade) -> Option<Duration> {
        let told =
            self.seen.told.iter().filter(|it| it.is_paid && it.payment_id == trade.payment_id);
        told.filter_map(|it| it.acknowledged).min()
    }

    /// The order that the shop registered the trade on as an attempt, and when.
    pub(super) fn registered(&self, trade: &'a Trade) -> Option<(&'a Shown, Duration)> {
        let request = self
            .requests(&["PUT", "orders", "*", "attempts", &trade.reference])
            .find(|it| it.succeeded())?;
        let shown = self.closing.orders.iter().find(|it| it.id() == request.route()[2])?;
        Some((shown, request.ended))
    }

    /// A WeChat Pay or Alipay trade can be asked about by its order's id, unless that order has an
    /// attempt on the same account.
    fn named(&self, trade: &'a Trade) -> Option<(&'a Shown, Duration)> {
        let shown = self.closing.orders.iter().find(|it| it.id() == trade.reference)?;
        let has_attempt = each(&shown.order["attempts"])
            .any(|it| it["account"] == trade.opening.channel.account());
        let request = self.requests(&["PUT", "orders", shown.id()]).find(|it| it.succeeded())?;
        Some((shown, request.ended)).filter(|_| !has_attempt)
    }

    /// The order whose expiry had to find the trade paid, whatever became of its notices.
    fn found_by_expiry(&self, trade: &'a Trade) -> Option<&'a str> {
        let (shown, registered) = self.registered(trade).or_else(|| self.named(trade))?;
        let in_time = registered.max(since_start(trade.paid_at?)) + SKEW_MAX
            < time(&shown.order["expires_at"]);
        let has_expired = shown.events_of("order.closed").count() > 0
            && self.requests(&["POST", "orders", shown.id(), "close"]).count() == 0;
        // Alipay shows an attempt that is all refunded as if it had never been paid.
        let by_staff =
            trade.refunds.iter().filter(|it| self.seen.dashboard_refunds.contains(&it.id));
        let is_hidden = trade.opening.channel == Channel::Alipay
            && by_staff.map(|it| it.amount).sum::<i64>() == trade.opening.amount;
        let was_down = self.seen.long_outage == Some(trade.opening.channel);
        (in_time && has_expired && !is_hidden && !was_down).then(|| shown.id())
    }

    fn check_unbooked(&mut self, trade: &'a Trade) {
        let id = trade.payment_id.as_str();
        require!(
            self,
            "P4",
            id,
            self.found_by_expiry(trade).is_none(),
            "its order expired without finding it"
        );
        if self.acknowledged(trade).is_none() && !self.has_bills {
            return;
        }
        let is_foreign = self.seen.settings.has_prefix
            && (trade.opening.order_id.is_none()
                || trade.opening.style == Style::Checkout
                || !trade.opening.order_id.as_ref().unwrap().starts_with(PREFIX));
        // A bill lists another system's payment in its report.
        let is_listed = self.acknowledged(trade).is_none()
            || self.closing.listed.iter().any(|notice| notice.to_string().contains(id));
        let is_shown = self.cases_of(id).any(is_with_a_person) || is_foreign && is_listed;
        require!(
            self,
            "P1",
            id,
            is_shown,
            "it was acknowledged or billed, but is on no order and in no case"
        );
        let names_order = |shown: &Shown| trade.opening.order_id.as_deref() == Some(shown.id());
        let has_order =
            self.registered(trade).is_some() || self.closing.orders.iter().any(names_order);
        let was_dismissed = self.cases_of(id).any(|case| case["resolution"]["action"] == "dismiss");
        let is_excused = !has_order
            || was_dismissed
            || !self.has_bills && self.has_dropped(id, |it| it.subject.is_none());
        require!(self, "P9", id, is_excused, "its order is registered, but it was never applied");
    }

    fn check_placed(&mut self, trade: &'a Trade, shown: &'a Shown, payment: &'a Value) {
        let id = trade.payment_id.as_str();
        if payment["status"] == "applied" {
            return;
        }
        let going_back = total(shown.refunds_of(id).filter(|refund| refund["status"] != "failed"));
        let disputed = super::disputed(payment);
        let left = number(&payment["amount"]) - going_back - disputed;
        let is_placed = left <= 0 || self.cases_of(id).any(is_with_a_person);
        require!(
            self,
            "P4",
            id,
            is_placed,
            "{left} of it paid nothing, is not going back, and is in no case"
        );
        if payment["status"] == "late" && !shown.id().starts_with("unknown_") {
            let is_asked_about = self.found_by_expiry(trade) == Some(shown.id());
            require!(self, "P4", id, !is_asked_about, "it was paid in time, but its order expired");
            require!(
                self,
                "P1",
                id,
                !self.was_stored_before_closing(trade, shown),
                "it was acknowledged before its order was closed"
            );
        }
    }

    /// Stored notices are applied before an order closes, if they name it.
    fn was_stored_before_closing(&self, trade: &'a Trade, shown: &'a Shown) -> bool {
        let closes = self.requests(&["POST", "orders", shown.id(), "close"]).map(|it| it.started);
        let closing =
            closes.chain([time(&shown.order["expires_at"]).saturating_sub(SKEW_MAX * 2)]).min();
        let names_order = trade.opening.order_id.as_deref() == Some(shown.id())
            && trade.opening.style != Style::Checkout
            && self.seen.long_outage != Some(trade.opening.channel);
        let first =
            self.seen.told.iter().find(|it| it.is_paid && it.payment_id == trade.payment_id);
        names_order && first.and_then(|it| it.acknowledged).is_some_and(|at| Some(at) < closing)
    }
}
