//! Asking about the rows that the books lack. The answers go in by the usual road.

use std::sync::Mutex;

use futures::{StreamExt, stream};
use paidonce_channels::CallError;
use paidonce_domain::{
    AccountName, BillRow, Books, Fact, Meaning, Notice, Question, Standing, Trade,
};
use paidonce_store::Key;

use super::{BAD_ANSWERS_MAX, Step, compare::Look};
use crate::{Engine, Error, lock, pace::Urgency};

const QUERIES_AT_ONCE: usize = 8;
/// With their gaps, these take more than a day.
const FAILURES_MAX: u32 = 16;

impl Engine {
    pub(super) async fn recover_all(
        &self,
        step: &mut Step,
        rows: Vec<BillRow>,
    ) -> Result<(), Error> {
        let (account, channel) = (&step.bill.account.clone(), step.channel);
        let (bad_answers, failures) = (step.bill.bad_answers, step.bill.failures);
        let shared = Mutex::new(&mut *step);
        let take_room = || lock(&shared).take_room(self.world.now());
        let recoveries: Vec<_> =
            rows.iter().map(|row| self.recover(account, row, take_room)).collect();
        let standings: Vec<_> = stream::iter(recoveries).buffered(QUERIES_AT_ONCE).collect().await;
        let looks = self.look(account, channel, &rows).await?;
        for ((row, standing), look) in rows.iter().zip(standings).zip(looks) {
            // One row that the channel cannot answer for must not hold up the rest for ever.
            let standing = match standing {
                Err(Error::Channel(CallError::BadAnswer(_))) if bad_answers >= BAD_ANSWERS_MAX => {
                    Standing::Unconfirmed
                }
                Err(Error::Channel(_)) if failures >= FAILURES_MAX => Standing::Unconfirmed,
                standing => standing?,
            };
            let standing = if row.is_pending { Standing::Unrelated } else { standing };
            step.note(look.finding(standing, row), look.order_id, self.world.now());
        }
        Ok(())
    }

    /// Asks the channel about a row that the books lacked, and books the answer. A payment of an
    /// unknown order becomes a case, so it is stored only if `take_room` allows one.
    pub(super) async fn recover(
        &self,
        account: &AccountName,
        row: &BillRow,
        take_room: impl Fn() -> bool,
    ) -> Result<Standing, Error> {
        let channel = self.config.policy.account(account)?.channel;
        let look = async || {
            Ok::<_, Error>(self.look(account, channel, std::slice::from_ref(row)).await?.remove(0))
        };
        let (mut found, can_ask) = (look().await?, self.config.policy.can_ask(account));
        if can_ask && found.order_id.is_none() {
            if let Some(standing) = self.recover_payment(account, row, &found, take_room).await? {
                return Ok(standing);
            }
            found = look().await?;
        }
        if let Some(question) = row
            .question(channel)
            .filter(|_| can_ask && found.order_id.is_some() && found.booked.is_none())
        {
            self.ask(account, &question, Urgency::Routine).await?;
            found = look().await?;
        }
        Ok(match found.booked {
            Some(booked) if row.agrees_with(booked) => Standing::Recovered,
            Some(_) => Standing::AmountDiffers,
            None if found.has_likeness => Standing::Matched,
            None => Standing::Unconfirmed,
        })
    }

    /// Asks about the row's payment. Gives the row's standing, unless the answer went to an order.
    async fn recover_payment(
        &self,
        account: &AccountName,
        row: &BillRow,
        found: &Look,
        take_room: impl Fn() -> bool,
    ) -> Result<Option<Standing>, Error> {
        let id = &row.flow.payment_id;
        let notices =
            self.answer_to(account, &Question::Payment(id.clone()), Urgency::Routine).await?;
        let has_money = |fact: &Fact| matches!(fact, Fact::Paid { .. } | Fact::Pending { .. });
        let is_it =
            |it: &&Trade| it.payment_id.as_ref() == Some(id) && it.facts.iter().any(has_money);
        let told = notices.iter().find_map(|notice| Some((notice, notice.trade().filter(is_it)?)));
        // Money that is undecided is stored too: its order then follows it until it is decided.
        if let Some((notice, _)) = told
            && self.has_order(notice).await?
        {
            for notice in &notices {
                self.store_and_apply(notice).await?;
            }
            return Ok(None);
        }
        let order_id = told.map_or(&row.order_id, |(_, trade)| &trade.order_id).as_ref();
        let is_anothers = notices.iter().any(|it| matches!(it.meaning, Meaning::Ignored(_)))
            || !found.names_order && !self.is_covered(account, order_id);
        Ok(Some(match told.filter(|(_, trade)| trade.paid().is_some()) {
            _ if is_anothers => Standing::Foreign,
            None => Standing::Unconfirmed,
            Some((notice, _)) => {
                if !found.is_waiting && take_room() {
                    self.store_and_apply(notice).await?;
                }
                Standing::UnknownOrder
            }
        }))
    }

    /// Whether a notice would find its order.
    async fn has_order(&self, notice: &Notice) -> Result<bool, Error> {
        if self.linked_order(notice).await?.is_some() {
            return Ok(true);
        }
        let Some(id) = notice.route(&[], &self.config.policy) else { return Ok(false) };
        Ok(self.read::<Books>(&Key::order(&id)).await?.is_some())
    }
}
