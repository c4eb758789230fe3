//! Taking a bill that was downloaded by hand. Its rows come in pages, since a file can be far
//! larger than a request.

use jiff::civil::Date;
use paidonce_domain::{
    AccountName, Bill, BillPage, BillRow, Channel, Refusal, Stage, UploadId, at_most,
    limits::{AMOUNT_MAX, BILL_ROWS_MAX, PAGE_ROWS_MAX},
    word,
};
use paidonce_store::Key;
use tokio::time::timeout;

use super::Report;
use crate::{
    Engine, Error, Put,
    steps::{REQUEST_TIME, REQUEST_TIME_MAX, STEP_TIME},
};

/// A page that is not the last has at least a fourth of the most rows.
const PAGES_MAX: usize = 4 * BILL_ROWS_MAX as usize / PAGE_ROWS_MAX;

/// A bill whose pages have all been sent.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// The id that its pages were sent under. The same rows must get the same id.
    pub id: UploadId,
    /// How many pages it has.
    pub pages: u32,
    /// Whose bill it is.
    pub channel: Channel,
    /// The merchant's number in it.
    pub merchant_id: Option<String>,
}

/// One file may be imported for two accounts or days, and its findings then differ.
fn scoped(account: &AccountName, day: Date, id: &UploadId) -> UploadId {
    UploadId::derived("", &[account.as_str(), &day.to_string(), id.as_str()])
}

impl Engine {
    /// Another merchant's bill would make every payment of ours look unbilled.
    pub(super) fn require_own_bill(
        &self,
        name: &AccountName,
        channel: Channel,
        merchant_id: Option<&str>,
    ) -> Result<(), Refusal> {
        let ours = self.config.policy.account(name)?.channel;
        match (merchant_id, self.config.accounts[name].verifier.merchant_id()) {
            _ if ours != channel => Err(Refusal::Invalid(format!(
                "it is a bill of {}, but account {name} is on {}",
                word(channel),
                word(ours)
            ))),
            (Some(theirs), Some(ours)) if theirs != ours => Err(Refusal::Invalid(format!(
                "it is the bill of merchant {theirs}, but account {name} is {ours}"
            ))),
            _ => Ok(()),
        }
    }

    /// Stores one page of a bill's rows.
    pub async fn put_bill_page(
        &self,
        account: &AccountName,
        day: Date,
        id: &UploadId,
        number: u32,
        rows: Vec<BillRow>,
    ) -> Result<Put, Error> {
        self.config.policy.account(account)?;
        at_most(rows.len(), PAGE_ROWS_MAX, "rows in a page")?;
        at_most(number as usize + 1, PAGES_MAX, "pages")?;
        let is_sound = |row: &BillRow| {
            let is_money =
                row.flow.amount != 0 || row.flow.kind == paidonce_domain::FlowKind::Other;
            is_money
                && [row.flow.amount, row.fee.map_or(0, |fee| fee.amount)]
                    .iter()
                    .all(|it| (-AMOUNT_MAX..=AMOUNT_MAX).contains(it))
        };
        if let Some(position) = rows.iter().position(|row| !is_sound(row)) {
            return Err(Refusal::Invalid(format!(
                "row {position} has an amount of 0, or beyond {AMOUNT_MAX}"
            ))
            .into());
        }
        let page =
            BillPage { upload: scoped(account, day, id), number, at: self.world.now(), rows };
        let (stored, _) = self.persist(|| self.table.create_or_get(&page)).await?;
        // A spreadsheet drops the seconds, so times may differ between copies of one bill.
        if !stored.rows.iter().map(|row| &row.flow).eq(page.rows.iter().map(|row| &row.flow)) {
            return Err(Refusal::Differs(format!("page {number}")).into());
        }
        Ok(if stored.at == page.at { Put::Created } else { Put::Repeated })
    }

    /// Reconciles an uploaded bill for a while, in place of any other version of that day's.
    /// Asking again goes on, and changes nothing once it is finished.
    pub async fn import_bill(
        &self,
        account: &AccountName,
        day: Date,
        upload: &Upload,
        by: &str,
    ) -> Result<Report, Error> {
        self.require_own_bill(account, upload.channel, upload.merchant_id.as_deref())?;
        at_most(upload.pages as usize, PAGES_MAX, "pages")?;
        let id = &scoped(account, day, &upload.id);
        let bill = self.transact(|mut tried| async move {
            let stored: Option<Bill> = tried.unit.fetch(&Key::bill(account, day)).await?;
            if let Some(bill) = stored.filter(|it| it.upload == *id && it.stage != Stage::Failed) {
                return Ok((tried, bill));
            }
            if let Some(last) = upload.pages.checked_sub(1) {
                let page: Option<BillPage> = tried.unit.fetch(&Key::bill_page(id, last)).await?;
                page.ok_or_else(|| Refusal::NotFound(format!("page {last} of the upload")))?;
            }
            let bill =
                Bill::new(account.clone(), day, tried.now).imported(id.clone(), upload.pages, by);
            let bill = Bill { due: Some(tried.now + STEP_TIME), ..bill };
            tried.unit.put(&bill);
            Ok((tried, bill))
        });
        let advanced = timeout(REQUEST_TIME_MAX, self.advance_bill(bill.await?, REQUEST_TIME));
        match advanced.await.unwrap_or(Ok(None))? {
            Some(bill) => Ok(bill.into()),
            None => self.report(account, day).await,
        }
    }
}
