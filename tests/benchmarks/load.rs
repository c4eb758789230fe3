//! Notices sent to `paidonce dev` at a fixed rate, however slowly they are answered.

use std::time::Duration;

use anyhow::Result;
use paidonce_tests::{NOWHERE, SHOP_SKU, identity};
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    dev::Dev,
    figures::{head, percent, percentile, time},
    process::cpu,
};

async fn send(rate: u32, seconds: u32, is_on_disk: bool) -> Result<()> {
    let (sandbox, count) = (identity().sandbox(NOWHERE)?, rate * seconds);
    let dev = Dev::start(&identity().config(&sandbox.accounts(false), None), is_on_disk)?;
    dev.call(&format!("PUT /v1/stock/{SHOP_SKU}/adjustments/a"), json!({ "quantity": count }))
        .await?;
    let notices = dev.register(&sandbox, 0..count, None).await?;
    let id = dev.process.0.id();
    let used = || {
        Ok::<_, anyhow::Error>([cpu(id, "")?, cpu(id, "emulator")?, cpu(std::process::id(), "")?])
    };
    let (before, started, mut replies) = (used()?, Instant::now(), JoinSet::new());
    for (notice, number) in notices.into_iter().zip(0..) {
        let (client, planned) =
            (dev.client.clone(), started + Duration::from_secs(1) * number / rate);
        sleep_until(planned).await;
        replies.spawn(async move { client.notify(&notice).await.then(|| planned.elapsed()) });
    }
    let times = Vec::from_iter(replies.join_all().await.into_iter().flatten());
    let taken = u32::try_from(times.len())?;
    let (until_paid, after) = (dev.wait_for_sold(taken).await?, used()?);
    let [all, emulators, sender] = [0, 1, 2].map(|it| (after[it] - before[it]) / count);
    println!(
        "| {rate} for {seconds} s, {} | {} | {} | {} | {} | {} | {} | {} |",
        if is_on_disk { "on disk" } else { "in memory" },
        time(percentile(times.clone(), 50)),
        time(percentile(times, 99)),
        count - taken,
        time(until_paid),
        time(all),
        percent(emulators.as_secs_f64(), all.as_secs_f64()),
        time(sender),
    );
    Ok(())
}

pub async fn run() -> Result<()> {
    head(&[
        "Notices a second",
        "Median reply",
        "p99",
        "Not taken",
        "All paid, after the last reply",
        "CPU a notice",
        "The emulators' share",
        "The sender's CPU",
    ]);
    for is_on_disk in [false, true] {
        send(2000, 10, is_on_disk).await?;
        send(1000, 60, is_on_disk).await?;
    }
    Ok(())
}
