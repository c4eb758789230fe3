//! What the runs came to, and the history of those that broke a promise.

use std::{io::Write, path::Path};

use paidonce_tests::{Tally, Trouble};

use crate::{check::Broken, run::Outcome};

const FAILED_SEEDS_MAX: usize = 3;
const BROKEN_SHOWN_MAX: usize = 5;
const LINES_SHOWN_MAX: usize = 150;

#[derive(Default)]
pub struct Report {
    pub seeds: u64,
    pub failed: Vec<u64>,
    orders: usize,
    notices: usize,
    posted: usize,
    tally: Tally,
}

/// What concerned the subject of a broken promise. The calls to AWS, which are indented, are left
/// to the file.
fn story_of<'a>(broken: &Broken, history: &'a [String]) -> Vec<&'a str> {
    let is_about = |line: &&String| broken.about.iter().any(|name| line.contains(name.as_str()));
    let lines = history.iter().filter(is_about).filter(|line| !line.contains("     "));
    lines.map(String::as_str).take(LINES_SHOWN_MAX).collect()
}

impl Report {
    pub fn add(&mut self, seed: u64, outcome: &Outcome) {
        self.seeds += 1;
        self.orders += outcome.orders;
        self.notices += outcome.notices;
        self.posted += outcome.posted;
        for (trouble, count) in &outcome.tally {
            *self.tally.entry(*trouble).or_default() += count;
        }
        let Some(first) = outcome.broken.first() else { return };
        self.failed.push(seed);
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}.log"));
        std::fs::write(&file, outcome.history.join("\n")).unwrap();
        println!("\nSeed {seed}:");
        outcome.broken.iter().take(BROKEN_SHOWN_MAX).for_each(|broken| println!("  {broken}"));
        println!("\n{}\n", story_of(first, &outcome.history).join("\n"));
        println!("The whole history is in {}. To repeat it:", file.display());
        println!("  PAIDONCE_SEEDS={seed} cargo test --test simulation");
    }

    /// Whether so much has failed that more seeds would only be noise.
    pub fn is_enough(&self) -> bool {
        self.failed.len() >= FAILED_SEEDS_MAX
    }

    pub fn never_struck(&self) -> Vec<Trouble> {
        Trouble::ALL.iter().copied().filter(|it| !self.tally.contains_key(it)).collect()
    }

    /// Writes past the test runner's capture, so that a run that passes shows what it covered.
    pub fn print(&self) {
        let (mut output, Self { seeds, orders, notices, posted, .. }) =
            (std::io::stdout().lock(), self);
        writeln!(output, "\n{seeds} seeds, {orders} orders, {notices} notices, {posted} posts.\n")
            .unwrap();
        writeln!(output, "| Fault | Times |\n|---|---:|").unwrap();
        for trouble in Trouble::ALL {
            let count = self.tally.get(trouble).unwrap_or(&0);
            writeln!(output, "| {} | {count} |", trouble.text()).unwrap();
        }
    }
}
