//! The journal: what each transaction did to money, stock and customers. An entry is written with
//! the event or adjustment that it belongs to and never changes. The ledger, the comparing of
//! bills and the audit all read it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AccountName, Books, ChannelId, Credit, Currency, CustomerAdjustment, CustomerId, Line, Mode,
    OrderId, OrderOrigin, PaymentId, RefundStatus, Sku, is_default,
    stock::{Movement, Slot},
};

/// What kind of money moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlowKind {
    /// A payment.
    Payment,
    /// A refund. A positive amount takes one back, because it failed after all.
    Refund,
    /// What a dispute took or, if positive, gave back.
    Dispute,
    /// What a running total of refunds leaves unexplained. A positive amount takes that back.
    Provisional,
    /// A refund that rests on a person's word.
    Elsewhere,
    /// Anything else on a bill, such as a payout or a charge of the channel's own.
    Other,
}

/// One movement of money, named as its channel names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Flow {
    /// What it is.
    pub kind: FlowKind,
    /// The payment that it is, or that it comes from.
    pub payment_id: PaymentId,
    /// The channel's id for the refund or the dispute.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channel_id: Option<ChannelId>,
    /// In minor units: positive if it came to the merchant, negative if it left.
    pub amount: i64,
    /// Its currency.
    pub currency: Currency,
}

/// A row of the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerRow {
    /// The account it went through.
    pub account: AccountName,
    /// What moved.
    pub flow: Flow,
    /// When: a payment by its channel's clock, and anything else by when it was first booked.
    pub at: Timestamp,
}

/// Something with counters that many orders add to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// A SKU.
    Sku(Sku),
    /// A customer in one mode.
    Customer(Mode, CustomerId),
}

/// A holder's counters, or a change to them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// The transactions that made them. Where the journal and the stored counters have as many,
    /// they have the same ones, and so can be compared whatever else is going on.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: i64,
    /// Units ever added.
    #[serde(skip_serializing_if = "is_default")]
    pub stocked: i64,
    /// Units that the shop took away.
    #[serde(skip_serializing_if = "is_default")]
    pub removed: i64,
    /// Units reserved or sold.
    #[serde(skip_serializing_if = "is_default")]
    pub ordered: i64,
    /// Units paid for.
    #[serde(skip_serializing_if = "is_default")]
    pub sold: i64,
    /// Points.
    #[serde(skip_serializing_if = "is_default")]
    pub points: i128,
    /// Balances, none of them zero.
    #[serde(skip_serializing_if = "is_default")]
    pub balances: BTreeMap<Currency, i128>,
}

impl Counts {
    /// Adds `other`, so many times.
    pub fn add(&mut self, other: &Self, times: i64) {
        self.writes += other.writes * times;
        self.stocked += other.stocked * times;
        self.removed += other.removed * times;
        self.ordered += other.ordered * times;
        self.sold += other.sold * times;
        self.points += other.points * i128::from(times);
        for (currency, balance) in &other.balances {
            *self.balances.entry(*currency).or_default() += balance * i128::from(times);
        }
        self.balances.retain(|_, balance| *balance != 0);
    }

    /// What one slot, or one change to it, adds to its SKU.
    pub fn of_slot(slot: Slot) -> Self {
        let Slot { used, lent, removed, sold, writes } = slot;
        Self { writes, removed, ordered: used - lent - removed, sold, ..Self::default() }
    }

    /// One change to a customer.
    pub fn of_credit(points: i64, balances: &BTreeMap<Currency, i64>) -> Self {
        let balances = balances.iter().filter(|it| *it.1 != 0).map(|it| (*it.0, (*it.1).into()));
        Self { writes: 1, points: points.into(), balances: balances.collect(), ..Self::default() }
    }
}

/// What one transaction did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// When it was booked.
    pub at: Timestamp,
    /// Its order, unless it is an adjustment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: Option<(Mode, OrderId)>,
    /// The money that moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Vec<LedgerRow>,
    /// What it added to counters. An order's first entry also has what registering it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Vec<(Holder, Counts)>,
}

impl Entry {
    fn adjustment(at: Timestamp, holder: Holder, counts: Counts) -> Self {
        Self { at, order: None, rows: Vec::new(), counts: vec![(holder, counts)] }
    }

    /// The shop added stock or, with a negative quantity, took some away.
    pub fn of_stock(sku: &Sku, quantity: i64, at: Timestamp) -> Self {
        let (stocked, removed) = (quantity.max(0), -quantity.min(0));
        let counts = Counts { writes: 1, stocked, removed, ..Counts::default() };
        Self::adjustment(at, Holder::Sku(sku.clone()), counts)
    }

    /// The shop granted or spent points or balance.
    pub fn of_customer(holder: Holder, change: &CustomerAdjustment, at: Timestamp) -> Self {
        Self::adjustment(at, holder, Counts::of_credit(change.points, &change.balances))
    }
}

/// Adds up counts by their holders.
pub fn sum_counts<'a>(
    all: impl IntoIterator<Item = &'a (Holder, Counts)>,
) -> BTreeMap<Holder, Counts> {
    let mut sums: BTreeMap<Holder, Counts> = BTreeMap::new();
    for (holder, counts) in all {
        sums.entry(holder.clone()).or_default().add(counts, 1);
    }
    sums
}

fn moved((line, movement): &(Line, Movement)) -> (Holder, Counts) {
    let slot = Slot { writes: 1, ..movement.change(line.quantity) };
    (Holder::Sku(line.sku.clone()), Counts::of_slot(slot))
}

impl Books {
    /// The money that has moved as things stand: the ledger's rows for this order add up to these.
    pub(crate) fn positions(&self) -> Vec<LedgerRow> {
        let row = |payment: usize, kind, channel_id, amount, at| {
            let payment = &self.payments[payment];
            let (payment_id, currency) = (payment.id.clone(), payment.money.currency);
            let flow = Flow { kind, payment_id, channel_id, amount, currency };
            LedgerRow { account: payment.account.clone(), flow, at }
        };
        let mut rows = Vec::new();
        for (position, payment) in self.payments.iter().enumerate() {
            rows.push(row(
                position,
                FlowKind::Payment,
                None,
                payment.money.amount,
                payment.paid_at,
            ));
            rows.push(row(
                position,
                FlowKind::Provisional,
                None,
                -self.provisional(position),
                Timestamp::MAX,
            ));
        }
        for refund in self.refunds.iter().filter(|it| it.status == RefundStatus::Succeeded) {
            let kind = if refund.by_hand { FlowKind::Elsewhere } else { FlowKind::Refund };
            // An imported refund learns its channel's id later, and is no new money then.
            let id = refund
                .channel_id
                .clone()
                .filter(|_| refund.origin != crate::RefundOrigin::Imported);
            rows.push(row(refund.payment, kind, id, -refund.amount, refund.created_at));
        }
        for dispute in self.disputes.iter().filter(|it| it.withdrawn && !it.reinstated) {
            let mut row = row(
                dispute.payment,
                FlowKind::Dispute,
                Some(dispute.id.clone()),
                -dispute.money.amount,
                Timestamp::MAX,
            );
            row.flow.currency = dispute.money.currency;
            rows.push(row);
        }
        rows
    }

    /// What registering the order did to stock.
    pub fn registration(&self) -> Vec<(Holder, Counts)> {
        let lines =
            self.order.lines.iter().filter(|_| self.order.origin == OrderOrigin::Registered);
        lines.map(|line| moved(&(line.clone(), Movement::Reserve))).collect()
    }

    /// What a change to its customer adds.
    pub fn credited(&self, credit: Credit) -> Option<(Holder, Counts)> {
        let customer = self.order.customer.clone().filter(|_| credit != Credit::default())?;
        let counts =
            Counts::of_credit(credit.points, &[(self.order.price.currency, credit.balance)].into());
        Some((Holder::Customer(self.order.mode, customer), counts))
    }

    /// The entry for a change from `before` to these books, if it did anything that is journaled.
    pub(crate) fn entry(
        &self,
        before: &Self,
        stock: &[(Line, Movement)],
        credit: Credit,
        now: Timestamp,
    ) -> Option<Entry> {
        let mut rows = net_rows(self.positions(), before.positions());
        for row in rows.iter_mut().filter(|row| row.flow.kind != FlowKind::Payment) {
            row.at = if row.flow.amount < 0 { row.at.min(now) } else { now };
        }
        let returned_nothing = |(line, _): &&(Line, Movement)| line.quantity == 0;
        let mut counts: Vec<_> = stock
            .iter()
            .filter(|it| !returned_nothing(it))
            .map(moved)
            .chain(self.credited(credit))
            .collect();
        if rows.is_empty() && counts.is_empty() {
            return None;
        }
        if !before.is_journaled {
            counts.extend(self.registration());
        }
        let order = Some((self.order.mode, self.order.id.clone()));
        Some(Entry { at: now, order, rows, counts: sum_counts(&counts).into_iter().collect() })
    }
}

/// `plus` less `minus`, with one row for each thing that is left.
pub(crate) fn net_rows(plus: Vec<LedgerRow>, minus: Vec<LedgerRow>) -> Vec<LedgerRow> {
    let mut rows: Vec<LedgerRow> = Vec::new();
    for (mut row, sign) in
        (plus.into_iter().map(|it| (it, 1))).chain(minus.into_iter().map(|it| (it, -1)))
    {
        row.flow.amount *= sign;
        let is_same = |known: &&mut LedgerRow| {
            Flow { amount: row.flow.amount, ..known.flow.clone() } == row.flow
        };
        match rows.iter_mut().find(is_same) {
            Some(known) => known.flow.amount += row.flow.amount,
            None => rows.push(row),
        }
    }
    rows.retain(|row| row.flow.amount != 0);
    rows
}
