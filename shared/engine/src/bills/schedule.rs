//! Taking up each account's bills, one day after another.

use paidonce_domain::{AccountName, Bill, BillSchedule, Channel, Stage};
use paidonce_store::{Job, Key};

use crate::{Engine, Error};

impl Engine {
    /// Starts on each account's next bill if its time has come.
    pub(crate) async fn schedule_bills(&self) -> Result<(), Error> {
        let accounts = self.config.policy.accounts.iter().filter(|(_, it)| it.fetches_bills);
        let scheduled = accounts.map(|(name, it)| self.schedule_bill(name, it.channel, 0));
        futures::future::join_all(scheduled).await.into_iter().collect()
    }

    /// Days that were missed follow one another, and only a bill that is in trouble is overtaken.
    pub(super) async fn schedule_bill(
        &self,
        account: &AccountName,
        channel: Channel,
        runs: u8,
    ) -> Result<(), Error> {
        self.transact(|mut tried| async move {
            let schedule = |last_day| BillSchedule { account: account.clone(), last_day };
            let Some(BillSchedule { last_day, .. }) =
                tried.unit.fetch(&Key::bill_schedule(account)).await?
            else {
                // The days before the account was configured are not ours to reconcile.
                let today = channel.zone().to_datetime(tried.now).date();
                tried.unit.put(&schedule(today.yesterday().unwrap_or(today)));
                return Ok((tried, ()));
            };
            let day = last_day.tomorrow().unwrap_or(last_day);
            if tried.now < channel.bill_ready_at(day) {
                return Ok((tried, ()));
            }
            tried.unit.load(vec![Key::bill(account, last_day), Key::bill(account, day)]).await?;
            let last: Option<Bill> = tried.unit.get(&Key::bill(account, last_day))?;
            if last.is_some_and(|last| last.due.is_some() && last.problem.is_none()) {
                return Ok((tried, ()));
            }
            tried.unit.put(&schedule(day));
            // A file that was imported before its day was over cannot be all of it.
            let is_whole =
                |it: &Bill| it.stage != Stage::Failed && it.started_at >= channel.day(day).end;
            if tried.unit.get(&Key::bill(account, day))?.filter(is_whole).is_none() {
                tried.unit.put(&Bill::new(account.clone(), day, tried.now));
                tried
                    .then
                    .work
                    .push((Job::Bill { account: account.clone(), day, runs }, tried.now));
            }
            Ok((tried, ()))
        })
        .await
    }
}
