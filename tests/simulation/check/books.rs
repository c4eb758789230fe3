//! The ledger and the reports: both add up to what the orders and the channels have.

use paidonce_sandbox::{Channel, State};

use super::{Checker, each, number, require, text, total};

impl Checker<'_> {
    pub(super) fn check_ledger(&mut self) {
        for shown in &self.closing.orders {
            for payment in each(&shown.order["payments"]) {
                let id = text(&payment["id"]);
                let rows = total(self.closing.ledger.iter().filter(|row| row["payment_id"] == id));
                let refunded = total(shown.refunds_of(id).filter(|it| it["status"] == "succeeded"));
                let kept = number(&payment["amount"]) - refunded - super::disputed(payment);
                require!(
                    self,
                    "P3",
                    id,
                    rows == kept,
                    "the ledger has {rows} of it, and its order {kept}"
                );
            }
        }
    }

    pub(super) fn check_reports(&mut self) {
        for channel in Channel::ALL {
            let account = channel.account();
            let reports = self
                .closing
                .reports
                .iter()
                .filter(|it| it["account"] == account && it["status"] == "finished");
            let billed = total(
                reports.flat_map(|it| each(&it["totals"])).filter(|it| it["kind"] == "payment"),
            );
            let paid = self
                .closing
                .trades
                .iter()
                .filter(|it| it.opening.channel == channel && it.state == State::Paid);
            let paid: i64 = paid.map(|it| it.opening.amount).sum();
            require!(
                self,
                "P4",
                account,
                billed == paid,
                "its reports have {billed} paid, and its channel {paid}"
            );
        }
    }
}
