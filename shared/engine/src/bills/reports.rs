//! Reading the reports.

use jiff::civil::Date;
use paidonce_domain::{
    AccountName, Bill, Finding, FindingPage, FlowKind, Refusal, Stage, Standing, Total,
};
use paidonce_store::{Key, Page};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Engine, Error};

const PAGE_REPORTS: u8 = 100;
/// Each has the findings of one step, which are a thousand at most.
const PAGE_FINDING_PAGES: u32 = 8;

/// How far a report has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportStatus {
    /// The bill is being fetched.
    Fetching,
    /// It is being compared, so the figures are not final.
    Comparing,
    /// It is reconciled.
    Finished,
    /// It was given up.
    Failed,
}

/// What one account's bill for one day came to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// The account.
    pub account: AccountName,
    /// The day, in the channel's time zone.
    pub day: Date,
    /// How far it has come.
    pub status: ReportStatus,
    /// Why it is held up, or was given up.
    pub problem: Option<String>,
    /// The name of the API key that imported the bill, unless it was fetched.
    pub imported_by: Option<String>,
    /// The bill's rows that have been compared.
    pub rows: u32,
    /// Rows, on either side, that are not explained.
    pub differences: u64,
    /// Counts, sums and fees.
    pub totals: Vec<Total>,
}

impl From<Bill> for Report {
    fn from(bill: Bill) -> Self {
        let status = match bill.stage {
            Stage::Fetching(_) => ReportStatus::Fetching,
            Stage::Comparing(..) | Stage::Reversing(_) => ReportStatus::Comparing,
            Stage::Finished => ReportStatus::Finished,
            Stage::Failed => ReportStatus::Failed,
        };
        let differs = |it: &&Total| it.standing > Standing::Foreign && it.kind != FlowKind::Other;
        let differences = bill.totals.iter().filter(differs).map(|it| it.count).sum();
        let Bill { account, day, problem, imported_by, rows, totals, .. } = bill;
        Self { account, day, status, problem, imported_by, rows, differences, totals }
    }
}

impl Engine {
    async fn bill(&self, account: &AccountName, day: Date) -> Result<Bill, Error> {
        let missing = || Refusal::NotFound(format!("report of account {account} for {day}"));
        Ok(self.read(&Key::bill(account, day)).await?.ok_or_else(missing)?)
    }

    /// One report.
    pub async fn report(&self, account: &AccountName, day: Date) -> Result<Report, Error> {
        Ok(self.bill(account, day).await?.into())
    }

    /// A page of the reports for the days from `first` to `last`, by day and then by account. Its
    /// `next` is the last day on it.
    pub async fn reports(
        &self,
        only: Option<&AccountName>,
        first: Date,
        last: Date,
    ) -> Result<Page<Report>, Error> {
        let accounts =
            only.map_or_else(|| self.config.accounts.keys().collect(), |only| vec![only]);
        let read = async |account| {
            let (after, last) =
                (Key::bill(account, first.yesterday().unwrap_or(first)), Key::bill(account, last));
            self.persist(|| self.table.between::<Bill>(&after, &last, PAGE_REPORTS)).await
        };
        let lists = futures::future::try_join_all(accounts.into_iter().map(read)).await?;
        let end = lists
            .iter()
            .filter_map(|bills| Some(bills.get(usize::from(PAGE_REPORTS) - 1)?.day))
            .min();
        let mut bills: Vec<Bill> =
            lists.into_iter().flatten().filter(|it| end.is_none_or(|end| it.day <= end)).collect();
        bills.sort_by_key(|bill| bill.day);
        Ok(Page {
            items: bills.into_iter().map(Into::into).collect(),
            next: end.map(|day| day.to_string()),
        })
    }

    /// A page of a report's rows that did not simply match.
    pub async fn findings(
        &self,
        account: &AccountName,
        day: Date,
        after: u32,
    ) -> Result<Page<Finding>, Error> {
        let bill = self.bill(account, day).await?;
        let end = bill.finding_pages.min(after.saturating_add(PAGE_FINDING_PAGES));
        let keys = Vec::from_iter((after..end).map(|number| Key::findings(&bill.upload, number)));
        let (unit, mut items) = (self.load(keys.clone()).await?, Vec::new());
        for key in &keys {
            items.extend(unit.get::<FindingPage>(key)?.into_iter().flat_map(|page| page.findings));
        }
        Ok(Page { items, next: (end < bill.finding_pages).then(|| end.to_string()) })
    }
}
