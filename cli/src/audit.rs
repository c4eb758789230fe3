//! `paidonce audit`: checks everything that is stored.

use anyhow::{Result, ensure};
use paidonce_domain::AuditReport;
use reqwest::Method;

use crate::remote::{Remote, progress};

/// Runs a full audit. It fails if anything was wrong, even if that is now repaired.
pub async fn run(remote: &Remote) -> Result<()> {
    let (client, bar) = (remote.client()?, progress("Orders checked:", None));
    let path = format!("/v1/audits/{}-{:x}", jiff::Timestamp::now().as_second(), fastrand::u32(..));
    let mut report = AuditReport::default();
    while !report.finished {
        report = client.call(Method::POST, &path, None).await?;
        bar.set_position(report.orders);
    }
    drop(bar);
    let AuditReport { orders, holders, busy, repaired, broken, .. } = report;
    if remote.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        report.problems.iter().for_each(|problem| println!("{problem}"));
        println!("Checked {orders} orders, and {holders} SKUs and customers.");
        if busy > 0 {
            println!(
                "{busy} more SKUs and customers could not be, since they or their orders changed or are damaged."
            );
        }
    }
    ensure!(
        repaired + broken == 0,
        "{repaired} problems were repaired, and {broken} need a person; each has a case"
    );
    Ok(())
}
