//! The `paidonce` command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use paidonce::{audit, bill, config, demo, dev, emulate, remote::Remote, sample};

/// The local stack frees on one thread much of what it allocates on another, which the system's
/// allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Turns each real payment into exactly one change to its order.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a sale on a throw-away local stack, and check the books afterwards
    Demo(demo::Options),
    /// Run the whole system in one process
    Dev(dev::Options),
    /// Work with a channel's daily bills
    #[command(subcommand)]
    Bill(bill::Command),
    /// Check all that a running system has stored, and repair what follows from the rest
    Audit(Remote),
    /// Check a configuration, or upload it to a deployment
    #[command(subcommand)]
    Config(config::Command),
    /// Run only DynamoDB and SQS, for functions under `cargo lambda watch`
    Emulate(emulate::Options),
    /// Print a freshly signed webhook event for `cargo lambda invoke`
    Sample(sample::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Demo(options) => demo::run(&options).await,
        Command::Dev(options) => dev::run(&options).await,
        Command::Bill(command) => bill::run(&command).await,
        Command::Audit(remote) => audit::run(&remote).await,
        Command::Config(command) => config::run(&command).await,
        Command::Emulate(options) => emulate::run(&options).await,
        Command::Sample(options) => sample::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
