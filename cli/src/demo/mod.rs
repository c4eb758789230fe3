//! `paidonce demo`: a sale in which everything that can go wrong does, and a check of the books.

mod check;
mod plan;
mod sale;
mod shop;

use std::{sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::net::TcpListener;

use self::{sale::Sale, shop::Shop};
use crate::{
    client::Client,
    local::{Emulators, Identity, Stack},
};

/// The options of `paidonce demo`.
#[derive(clap::Args)]
pub struct Options {
    /// How many orders get paid
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    orders: u32,
}

/// Runs the sale. It fails if the books are wrong.
pub async fn run(options: &Options) -> Result<()> {
    println!("A sale on stand-ins for the four channels, with embedded DynamoDB and SQS.\n");
    run_on(Emulators::start(None).await?, options.orders).await
}

/// Runs the sale on these emulators.
pub async fn run_on(emulators: Emulators, orders: u32) -> Result<()> {
    let started = Instant::now();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (identity, shop) = (Identity::generate()?, Shop::start().await?);
    let sandbox = Arc::new(identity.sandbox(&url)?);
    // The prefix tells paidonce that a late payment is its own to refund.
    let accounts =
        sandbox.accounts(true).replace("\nchannel = ", "\norder_prefix = \"demo_\"\nchannel = ");
    let configs = identity.configs(&accounts, Some(&shop.url))?;
    let mut stack = Stack::start(listener, emulators, configs, Some(Arc::clone(&sandbox)));
    let forger = Identity::generate()?.sandbox(&url)?;
    let sale = Sale::new(Client::new(&url, &identity.api_key)?, sandbox, forger, orders);
    let report = tokio::select! {
        error = stack.failure() => return Err(error),
        report = async { sale.run().await?; check::settle(&sale, &shop).await } => report?,
    };
    println!("\n{report}");
    ensure!(report.is_right(), "the books are wrong");
    println!("The books are right, to the cent. It took {:.0?}.", started.elapsed());
    Ok(())
}

/// Announces a step. The bar shows only on a terminal, and the line everywhere.
fn step(title: &str, length: usize) -> ProgressBar {
    println!("{title}");
    let style =
        ProgressStyle::with_template("  {bar:40} {pos}/{len}").expect("the template is valid");
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}
