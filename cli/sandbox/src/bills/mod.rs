//! The channels' daily bills, made from their books.

pub mod alipay;
pub mod paypal;
pub mod stripe;
pub mod wechat;

use std::ops::Range;

use jiff::{SignedDuration, Timestamp, civil::Date, tz};
use serde::{Deserialize, Serialize};

use crate::{Channel, Dispute, Refund, RefundState, Sandbox, Trade, books::Books};

/// A way in which a channel's bills are wrong. `id` is a payment's, a refund's or a dispute's.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "flaw", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum BillFlaw {
    /// Its row is left out.
    Omit { id: String },
    /// Its row is there twice.
    Double { id: String },
    /// Its row has another amount.
    Amount { id: String, amount: i64 },
    /// Its row is dated so much later, or earlier.
    Shift { id: String, seconds: i64 },
    /// A trade that was opened and is not paid has a row. It is pending if the money is held.
    Invent { id: String, at: Timestamp },
}

/// What a row is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Payment,
    Refund(&'a Refund),
    FailedRefund(&'a Refund),
    Dispute(&'a Dispute),
    WonDispute(&'a Dispute),
}

/// One row.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub trade: &'a Trade,
    pub subject: Subject<'a>,
    pub at: Timestamp,
    /// Never negative.
    pub amount: i64,
}

impl<'a> Line<'a> {
    fn id(&self) -> &'a str {
        match self.subject {
            Subject::Payment => &self.trade.payment_id,
            Subject::Refund(refund) | Subject::FailedRefund(refund) => &refund.id,
            Subject::Dispute(dispute) | Subject::WonDispute(dispute) => &dispute.id,
        }
    }

    /// The amount as it changes the merchant's balance.
    pub fn signed(&self) -> i64 {
        if matches!(self.subject, Subject::Refund(_) | Subject::Dispute(_)) {
            -self.amount
        } else {
            self.amount
        }
    }

    /// Every channel takes one in a hundred, and the Chinese ones give it back with a refund.
    pub fn fee(&self) -> i64 {
        let is_returned = matches!(self.trade.opening.channel, Channel::Wechat | Channel::Alipay);
        if is_returned || matches!(self.subject, Subject::Payment) {
            self.signed() / 100
        } else {
            0
        }
    }
}

fn true_lines(trade: &Trade) -> Vec<Line<'_>> {
    let line = |subject, at, amount| Line { trade, subject, at, amount };
    let is_stripe = trade.opening.channel == Channel::Stripe;
    let mut lines =
        Vec::from_iter(trade.paid_at.map(|at| line(Subject::Payment, at, trade.opening.amount)));
    for refund in &trade.refunds {
        // PayPal lists a refund once it has gone through, and the others as soon as they take it.
        let at = match (trade.opening.channel, refund.state) {
            (Channel::Paypal, RefundState::Succeeded) => Some(refund.ended_at.unwrap_or(refund.at)),
            (Channel::Paypal, _) => None,
            _ => Some(refund.at),
        };
        lines.extend(at.map(|at| line(Subject::Refund(refund), at, refund.amount)));
        let failed_at =
            refund.ended_at.filter(|_| is_stripe && refund.state == RefundState::Failed);
        lines.extend(failed_at.map(|at| line(Subject::FailedRefund(refund), at, refund.amount)));
    }
    for dispute in &trade.disputes {
        lines.push(line(Subject::Dispute(dispute), dispute.at, dispute.amount));
        lines.extend(
            dispute.won_at.map(|at| line(Subject::WonDispute(dispute), at, dispute.amount)),
        );
    }
    lines
}

impl Books {
    /// A channel's rows in a range of time, oldest first.
    pub fn lines(&self, channel: Channel, times: &Range<Timestamp>) -> Vec<Line<'_>> {
        let trades = self.trades.iter().filter(|trade| trade.opening.channel == channel);
        let mut lines: Vec<Line<'_>> = trades.flat_map(true_lines).collect();
        for flaw in &self.bill_flaws {
            match flaw {
                BillFlaw::Omit { id } => lines.retain(|line| line.id() != id),
                BillFlaw::Double { id } => {
                    lines.extend(lines.iter().find(|line| line.id() == id).copied())
                }
                BillFlaw::Amount { id, amount } => {
                    lines.iter_mut().filter(|it| it.id() == id).for_each(|it| it.amount = *amount)
                }
                BillFlaw::Shift { id, seconds } => lines
                    .iter_mut()
                    .filter(|it| it.id() == id)
                    .for_each(|it| it.at += SignedDuration::from_secs(*seconds)),
                BillFlaw::Invent { id, at } => {
                    let trade = self.find(channel, id).map(|position| &self.trades[position]);
                    lines.extend(trade.map(|trade| Line {
                        trade,
                        subject: Subject::Payment,
                        at: *at,
                        amount: trade.opening.amount,
                    }));
                }
            }
        }
        lines.retain(|line| times.contains(&line.at));
        lines.sort_by_key(|line| line.at);
        lines
    }
}

/// A day in China.
pub fn china_day(day: Date) -> Range<Timestamp> {
    let start = tz::offset(8).to_timestamp(day.into()).unwrap_or_default();
    start..start + SignedDuration::from_hours(24)
}

/// WeChat Pay and Alipay have a day's bill at nine the next morning.
pub fn is_ready(day: Date, now: Timestamp) -> bool {
    now >= china_day(day).end + SignedDuration::from_hours(9)
}

impl Sandbox {
    /// Makes the bills wrong in these ways, and no others.
    pub fn set_bill_flaws(&self, flaws: Vec<BillFlaw>) {
        self.books().bill_flaws = flaws;
    }

    /// A day's bill as WeChat Pay's or Alipay's dashboard gives it, even before the day is over.
    pub fn bill_file(&self, channel: Channel, day: Date) -> Option<Vec<u8>> {
        let books = self.books();
        let lines = books.lines(channel, &china_day(day));
        match channel {
            Channel::Wechat => Some(wechat::text(&lines).into()),
            Channel::Alipay => Some(alipay::zip(day, &lines)),
            Channel::Stripe | Channel::Paypal => None,
        }
    }
}
