//! The benchmarks. Each prints a table of docs/performance.md; `run` builds what they need.

#![allow(clippy::unwrap_used, clippy::float_arithmetic)]

mod bill;
mod calls;
mod cost;
mod dev;
mod figures;
mod lambda;
mod load;
mod process;
mod sale;
mod webhook;

use anyhow::{Result, bail};

const ALL: [&str; 6] = ["webhook", "load", "sale", "cost", "calls", "bill"];

fn on_real_time(benchmark: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(benchmark)
}

fn main() -> Result<()> {
    let mut names = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    if let [bill::MEASURED, road, rows, file] = Vec::from_iter(names.iter().map(String::as_str))[..]
    {
        return on_real_time(bill::measure(road, rows.parse()?, file.as_ref()));
    }
    if names.is_empty() {
        names = ALL.map(String::from).into();
    }
    println!("On {}.", process::hardware()?);
    for name in names {
        println!("\n## {name}\n");
        match name.as_str() {
            "webhook" => on_real_time(webhook::run())?,
            "load" => on_real_time(load::run())?,
            "sale" => sale::run(),
            "cost" => cost::run(),
            "calls" => on_real_time(calls::run())?,
            "bill" => on_real_time(bill::run())?,
            other => bail!("there is no benchmark {other}; there are {}", ALL.join(", ")),
        }
    }
    Ok(())
}
