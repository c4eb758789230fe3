//! Getting a bill's rows from its channel, into pages in the table.

use std::time::Duration;

use jiff::SignedDuration;
use paidonce_channels::{
    BillPart, CallError,
    bill::{BillError, File, json_bytes},
};
use paidonce_domain::{
    BillPage, Stage, UploadId, digest,
    limits::{BILL_FILE_BYTES_MAX, BILL_ROWS_MAX, PAGE_BYTES_MAX},
};
use tokio::time::Instant;

use super::Step;
use crate::{Engine, Error, pace::Urgency};

/// How long a bill may fail before a person is told, and before it is given up.
pub const LATE_AFTER: SignedDuration = SignedDuration::from_hours(48);
pub const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);
/// The requests for one page of rows. It ends sooner once it is a quarter full, so that the
/// largest answer still fits.
const REQUESTS_PER_STEP: usize = 5;
const PAGES_AT_ONCE: usize = 8;
/// After this long a step leaves the rest of a file to the next, which downloads it again.
const FILE_TIME: Duration = Duration::from_secs(45);

fn unusable(error: BillError) -> CallError {
    CallError::BadAnswer(format!("the bill cannot be used: {error}"))
}

impl Engine {
    pub(super) async fn fetch_rows(
        &self,
        step: &mut Step,
        after: Option<&str>,
    ) -> Result<(), Error> {
        let (account, day) = (step.bill.account.clone(), step.bill.day);
        let (caller, world) = (self.caller(&account)?, self.paced(&account, Urgency::Routine));
        let deadline = Instant::now() + FILE_TIME;
        let (mut rows, mut after) = (Vec::new(), after.map(String::from));
        for _ in 0..REQUESTS_PER_STEP {
            match caller.bill(day, after.as_deref(), &world).await? {
                BillPart::NotReady => {
                    return Err(CallError::Outage("the channel has not made it yet".into()).into());
                }
                BillPart::File(file) => return self.store_file(step, &file, deadline).await,
                BillPart::Rows(more, next) => {
                    rows.extend(more);
                    after = next;
                }
            }
            if after.is_none() || rows.iter().map(json_bytes).sum::<usize>() > PAGE_BYTES_MAX / 4 {
                break;
            }
        }
        let bill = &mut step.bill;
        bill.stage = if after.is_some() { Stage::Fetching(after) } else { Stage::Comparing(0, 0) };
        if !rows.is_empty() {
            step.page = Some(BillPage {
                upload: bill.upload.clone(),
                number: bill.pages,
                at: self.world.now(),
                rows,
            });
            bill.pages += 1;
        }
        // A page has a hundred rows at least, unless PayPal's windows are short.
        if bill.pages > BILL_ROWS_MAX / 100 {
            step.give_up(&format!("it has more than {BILL_ROWS_MAX} rows"));
        }
        Ok(())
    }

    /// The pages are named after the file, so two runs that overlap write the same ones. Nothing
    /// reads them unless the file proves whole.
    async fn store_file(
        &self,
        step: &mut Step,
        bytes: &[u8],
        deadline: Instant,
    ) -> Result<(), Error> {
        let bill = &mut step.bill;
        if bytes.len() > BILL_FILE_BYTES_MAX {
            return Err(CallError::BadAnswer(format!(
                "the bill is over {BILL_FILE_BYTES_MAX} bytes"
            ))
            .into());
        }
        let start = format!("{} {} {}", bill.account, bill.day, bill.started_at);
        let upload = UploadId::derived("", &[&start, &digest(&[bytes])]);
        let stored = if upload == bill.upload { bill.pages } else { 0 };
        // A file that differs with each download can only be stored in one step.
        let may_pause = stored == bill.pages;
        (bill.upload, bill.pages) = (upload, 0);
        let mut file = File::new(bytes).map_err(unusable)?;
        let (mut rows, mut pages) = (file.rows(Some(bill.day)).map_err(unusable)?, Vec::new());
        while let rows = rows.page().map_err(unusable)?
            && !rows.is_empty()
        {
            let (upload, number, at) = (bill.upload.clone(), bill.pages, self.world.now());
            pages.extend((number >= stored).then_some(BillPage { upload, number, at, rows }));
            bill.pages += 1;
            if pages.len() == PAGES_AT_ONCE {
                self.persist(|| self.table.put_all(&pages)).await?;
                pages.clear();
                if may_pause && Instant::now() >= deadline {
                    return Ok(());
                }
            }
        }
        self.persist(|| self.table.put_all(&pages)).await?;
        let heading = rows.finish().map_err(unusable)?;
        let checked =
            self.require_own_bill(&bill.account, heading.channel, heading.merchant_id.as_deref());
        checked.map_err(|why| CallError::BadAnswer(why.to_string()))?;
        bill.stage = Stage::Comparing(0, 0);
        Ok(())
    }
}
