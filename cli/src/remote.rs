//! The options of every command that talks to a running system.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::client::Client;

/// Where the system is, and how to print.
#[derive(clap::Args)]
pub struct Remote {
    /// The system's address
    #[arg(long, env = "PAIDONCE_URL")]
    pub url: String,
    /// One of its API keys. Prefer the variable, which other users of this computer cannot see
    #[arg(long, env = "PAIDONCE_API_KEY", hide_env_values = true)]
    pub api_key: String,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Remote {
    /// A connection to it.
    pub fn client(&self) -> Result<Client> {
        Client::new(&self.url, self.api_key.trim())
    }
}

/// Shows on a terminal how far a long job has come.
pub fn progress(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() { "{msg} {bar:40} {pos}/{len}" } else { "{msg} {pos}" };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear)
}
