//! `paidonce emulate`: only DynamoDB and SQS, for functions that run in processes of their own.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};

use crate::local::Emulators;

/// The options of `paidonce emulate`.
#[derive(clap::Args)]
pub struct Options {
    /// Where to write the variables that functions need, once the emulators are ready
    #[arg(long, value_name = "FILE")]
    env_file: PathBuf,
}

/// Runs until it is interrupted. Nothing is kept.
pub async fn run(options: &Options) -> Result<()> {
    let (emulators, path) = (Emulators::serve().await?, &options.env_file);
    // The file appears whole, so that a script can wait for it.
    let written = (|| {
        let mut file =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
        emulators
            .variables()
            .iter()
            .try_for_each(|(name, value)| writeln!(file, "{name}={value}"))?;
        anyhow::Ok(file.persist(path)?)
    })();
    written.with_context(|| format!("cannot write {}", path.display()))?;
    println!("DynamoDB and SQS are running; {} tells functions where.", path.display());
    tokio::signal::ctrl_c().await?;
    Ok(std::fs::remove_file(path)?)
}
