//! Holding the ledger against a bill: every payment and refund of its day must have a mark.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp, ToSpan};
use paidonce_domain::{
    Bill, BillRow, Billed, Books, Entry, Finding, Flow, FlowKind, LedgerRow, MIDNIGHT_MARGIN,
    OrderId, RefundStatus, Stage, Standing,
};
use paidonce_store::{Key, Record};

use super::Step;
use crate::{Engine, Error};

/// From each of the journal's shards, for some 1,500 entries in a step.
const ENTRIES_PER_SHARD: u16 = 100;
/// The journal goes by when money was booked. What was booked later than this after its day is
/// not looked for.
const BOOKING_DELAY_MAX: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A refund that took longer than this to succeed is not looked for.
const DAYS_BEFORE_MAX: u8 = 30;
const UNBILLED_PER_STEP: usize = 500;

impl Engine {
    /// The time that this bill covers together with the days around it that are compared. Money
    /// near its ends may be on a bill that has not been read.
    async fn covered(&self, step: &Step) -> Result<Range<Timestamp>, Error> {
        let Bill { account, day, .. } = &step.bill;
        let after = Key::bill(account, day.saturating_sub(i64::from(DAYS_BEFORE_MAX).days()));
        let last = Key::bill(account, day.saturating_add(1.day()));
        let bills: Vec<Bill> =
            self.persist(|| self.table.between(&after, &last, DAYS_BEFORE_MAX + 1)).await?;
        let compared =
            bills.iter().filter(|it| matches!(it.stage, Stage::Reversing(_) | Stage::Finished));
        let mut covered = step.channel.day(*day);
        for other in compared.rev().map(|it| step.channel.day(it.day)) {
            if other.start == covered.end || other.end == covered.start {
                covered = covered.start.min(other.start)..covered.end.max(other.end);
            }
        }
        Ok(covered.start + MIDNIGHT_MARGIN..covered.end - MIDNIGHT_MARGIN)
    }

    /// The rows of an entry that are of this bill's day, or nearly, and within what is `covered`.
    fn due_rows(
        &self,
        step: &Step,
        entry: Entry,
        covered: &Range<Timestamp>,
    ) -> Vec<(OrderId, LedgerRow)> {
        let day = step.channel.day(step.bill.day);
        let Some((_, order_id)) = entry.order.filter(|(mode, _)| *mode == self.config.policy.mode)
        else {
            return Vec::new();
        };
        let is_due = |row: &LedgerRow| {
            // The channel dates a refund somewhere between our hearing of it and its success.
            let latest = match row.flow.kind {
                FlowKind::Payment => row.at,
                FlowKind::Refund if row.flow.amount < 0 && row.flow.channel_id.is_some() => {
                    entry.at
                }
                _ => return false,
            };
            row.account == step.bill.account
                && (day.start - MIDNIGHT_MARGIN..day.end + MIDNIGHT_MARGIN).contains(&latest)
                && covered.contains(&row.at)
                && covered.contains(&latest)
        };
        entry.rows.into_iter().filter(is_due).map(|row| (order_id.clone(), row)).collect()
    }

    pub(super) async fn find_unbilled(
        &self,
        step: &mut Step,
        after: Option<&str>,
    ) -> Result<(), Error> {
        let (channel, day) = (step.channel, step.channel.day(step.bill.day));
        let times = day.start - MIDNIGHT_MARGIN * 2
            ..(day.end + BOOKING_DELAY_MAX).min(step.bill.started_at + MIDNIGHT_MARGIN);
        let page = self.persist(|| self.table.journal(&times, after, ENTRIES_PER_SHARD));
        let (page, covered) = futures::try_join!(page, self.covered(step))?;
        let entries: Vec<_> = page
            .items
            .into_iter()
            .map(|(position, entry)| (position, self.due_rows(step, entry, &covered)))
            .collect();
        let key = |row: &LedgerRow| Key::billed(channel, &row.flow);
        let marks = self
            .load(entries.iter().flat_map(|(_, rows)| rows).map(|(_, row)| key(row)).collect())
            .await?;
        let (mut unbilled, mut next) = (Vec::new(), page.next);
        for (position, rows) in entries {
            for (order_id, row) in rows {
                let mark: Option<Billed> = marks.get(&key(&row))?;
                if mark.as_ref().is_none_or(|mark| !mark.counts_beside(&step.bill)) {
                    let is_noted = mark.is_some_and(|mark| mark.place.is_none());
                    unbilled.push((order_id, row, is_noted));
                }
            }
            if unbilled.len() >= UNBILLED_PER_STEP {
                next = Some(position);
                break;
            }
        }
        self.report_unbilled(step, unbilled).await?;
        step.bill.stage = if next.is_some() { Stage::Reversing(next) } else { Stage::Finished };
        Ok(())
    }

    /// Leaves the mark that tells a later bill to end the case, unless another has just had it.
    async fn note_absence(&self, step: &Step, flow: &Flow) -> Result<bool, Error> {
        let mark = &Billed::absent(&step.bill, step.channel, flow.clone());
        self.transact(|mut tried| async move {
            let stored: Option<Billed> = tried.unit.fetch(&mark.key()).await?;
            let is_absent = stored.is_none_or(|it| !it.counts_beside(&step.bill));
            if is_absent {
                tried.unit.put(mark);
            }
            Ok((tried, is_absent))
        })
        .await
    }

    /// `rows` come with their order, and with whether their absence has its mark.
    async fn report_unbilled(
        &self,
        step: &mut Step,
        rows: Vec<(OrderId, LedgerRow, bool)>,
    ) -> Result<(), Error> {
        let refunds = rows.iter().filter(|(_, row, _)| row.flow.kind == FlowKind::Refund);
        let orders =
            self.load(refunds.map(|(order_id, ..)| Key::order(order_id)).collect()).await?;
        let mut room = step.room_for_cases();
        for (order_id, LedgerRow { flow, at, .. }, is_noted) in rows {
            // A refund may have failed since, or have turned out to be a dispute's.
            if flow.kind == FlowKind::Refund {
                let refunds = orders
                    .get::<Books>(&Key::order(&order_id))?
                    .map(|books| books.refunds)
                    .unwrap_or_default();
                if !refunds.iter().any(|it| {
                    it.channel_id == flow.channel_id && it.status == RefundStatus::Succeeded
                }) {
                    continue;
                }
            }
            if room > 0 && !is_noted {
                if !self.note_absence(step, &flow).await? {
                    continue;
                }
                room -= 1;
            }
            let row = BillRow {
                flow,
                at,
                order_id: Some(order_id),
                number: None,
                fee: None,
                is_pending: false,
            };
            step.note(
                Finding { standing: Standing::Unbilled, row, booked: None },
                None,
                self.world.now(),
            );
        }
        Ok(())
    }
}
