//! `paidonce bill import`: reconciles a bill that was downloaded by hand.
//!
//! The file is read twice. The first time checks that it is whole and names it by its rows, so
//! that nothing of a bad file is sent, and a second import of a good one changes nothing.

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use jiff::civil::Date;
use paidonce_channels::bill::{File, Heading, Rows};
use paidonce_domain::{
    AccountName, Total, UploadId, decimal, digest, fingerprint, limits::BILL_FILE_BYTES_MAX, word,
};
use paidonce_engine::{Report, ReportStatus, Upload};
use reqwest::Method;
use serde_json::json;

use crate::{
    client::Client,
    remote::{Remote, progress},
};

const PAGES_AT_ONCE: usize = 4;

/// The subcommands of `paidonce bill`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Reconcile one day's bill of WeChat Pay or Alipay: as downloaded, unpacked, or saved again as CSV
    Import {
        /// The account that it is the bill of
        #[arg(long, value_name = "NAME")]
        account: AccountName,
        /// Its day, such as 2027-01-04, where the file leaves that open
        #[arg(long)]
        day: Option<Date>,
        /// The file
        file: PathBuf,
        /// Where the system is
        #[command(flatten)]
        remote: Remote,
    },
}

/// Runs one of them. It succeeds if the bill was reconciled, whatever differences that showed.
pub async fn run(Command::Import { account, day, file, remote }: &Command) -> Result<()> {
    ensure!(
        day.is_none_or(|day| (2000..3000).contains(&day.year())),
        "--day is not in this millennium"
    );
    let report = import(&remote.client()?, account, *day, file).await?;
    if remote.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print(&report);
    }
    Ok(())
}

/// Gives `read` a file's rows. Only a packed file is held in memory.
async fn with_rows<T>(
    path: &Path,
    day: Option<Date>,
    read: impl AsyncFnOnce(Rows<'_>) -> Result<T>,
) -> Result<T> {
    let (mut reader, mut packed) = (BufReader::new(std::fs::File::open(path)?), Vec::new());
    let mut file = if File::is_packed(reader.fill_buf()?) {
        reader.take(BILL_FILE_BYTES_MAX as u64 + 1).read_to_end(&mut packed)?;
        ensure!(
            packed.len() <= BILL_FILE_BYTES_MAX,
            "packed, it may have {BILL_FILE_BYTES_MAX} bytes at most"
        );
        File::new(&packed)?
    } else {
        File::plain(reader)
    };
    read(file.rows(day)?).await
}

/// Checks a file, sends its rows and has them reconciled.
pub async fn import(
    client: &Client,
    account: &AccountName,
    day: Option<Date>,
    path: &Path,
) -> Result<Report> {
    let checked = with_rows(path, day, async |rows| check(rows)).await;
    let (heading, upload, count) =
        checked.with_context(|| format!("{} is refused", path.display()))?;
    let bill = format!("/v1/bills/{account}/{}", heading.day);
    with_rows(path, Some(heading.day), async |rows| send(client, &bill, &upload, rows).await)
        .await?;
    let bar = progress("Comparing", Some(count));
    loop {
        let report: Report = client.call(Method::POST, &bill, Some(json!(upload))).await?;
        bar.set_position(report.rows.into());
        match (report.status, &report.problem) {
            (ReportStatus::Finished, _) => return Ok(report),
            (ReportStatus::Failed, problem) => {
                bail!("it was given up: {}", problem.as_deref().unwrap_or_default())
            }
            (_, Some(problem)) => bail!(
                "{problem}. paidonce goes on with it by itself; import it again to see the result"
            ),
            (_, None) => {}
        }
    }
}

fn check(mut rows: Rows<'_>) -> Result<(Heading, Upload, u64)> {
    let (mut hash, mut pages, mut count) = (String::new(), 0, 0);
    while let page = rows.page()?
        && !page.is_empty()
    {
        // Times are left out, since a spreadsheet drops their seconds.
        let essence =
            Vec::from_iter(page.iter().map(|row| (&row.flow, &row.order_id, &row.number, row.fee)));
        hash = digest(&[hash, fingerprint(&essence)]);
        (pages, count) = (pages + 1, count + page.len() as u64);
    }
    let heading = rows.finish()?;
    let (id, merchant_id) = (UploadId::derived("", &[&hash]), heading.merchant_id.clone());
    Ok((heading.clone(), Upload { id, pages, channel: heading.channel, merchant_id }, count))
}

async fn send(client: &Client, bill: &str, upload: &Upload, mut rows: Rows<'_>) -> Result<()> {
    let bar = progress("Sending", Some(upload.pages.into()));
    for first in (0..upload.pages).step_by(PAGES_AT_ONCE) {
        let mut pages = Vec::new();
        for number in (first..upload.pages).take(PAGES_AT_ONCE) {
            pages.push((format!("{bill}/{}/{number}", upload.id), json!(rows.page()?)));
        }
        let sent = try_join_all(
            pages.into_iter().map(|(path, page)| async move { client.put(&path, page).await }),
        )
        .await?;
        bar.inc(sent.len() as u64);
    }
    Ok(())
}

fn print(report: &Report) {
    let Report { account, day, rows, differences, totals, .. } = report;
    println!("The bill of {account} for {day} has {rows} rows, with {differences} differences.\n");
    println!("{:<16}{:<10}{:>10}{:>20}{:>16}", "", "", "rows", "amount", "fees");
    for &Total { standing, kind, currency, count, amount, fees } in totals {
        let [amount, fees] = [amount, fees].map(|it| {
            format!("{}{}", if it < 0 { "-" } else { "" }, decimal(it.unsigned_abs(), currency))
        });
        println!(
            "{:<16}{:<10}{count:>10}{amount:>16} {currency}{fees:>16}",
            word(standing),
            word(kind)
        );
    }
    if *differences > 0 {
        println!(
            "\nGET /v1/reports/{account}/{day}/findings lists them, and GET /v1/cases says what to do."
        );
    }
}
