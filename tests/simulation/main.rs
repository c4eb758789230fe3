//! The simulation: the shipped handlers and store in a storm of faults, judged from outside.
//!
//! `PAIDONCE_SEEDS=1..200 cargo test --test simulation` runs those seeds, both ends included.
//! A seed decides everything, so it repeats its run. docs/simulation.md has the rest.

#![allow(clippy::unwrap_used)]

mod channels;
mod check;
mod lambda;
mod outside;
mod people;
mod report;
mod run;
mod seen;
mod shop;
mod stories;

use std::{ops::RangeInclusive, sync::Mutex};

use self::report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS_DEFAULT: &str = "1..6";
/// With this many seeds, a fault that never struck is a hole in the simulation and not bad luck.
const SEEDS_FOR_EVERY_FAULT: u64 = 100;

fn seeds() -> RangeInclusive<u64> {
    let text = std::env::var("PAIDONCE_SEEDS").unwrap_or_else(|_| SEEDS_DEFAULT.into());
    let (first, last) = text.split_once("..").unwrap_or((&text, &text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => first..=last,
        _ => panic!("PAIDONCE_SEEDS is {text:?}; give one seed, or a range such as 1..200"),
    }
}

#[test]
fn the_promises_hold_in_every_storm() {
    let (seeds, report) = (Mutex::new(seeds()), Mutex::new(Report::default()));
    let next_seed = || seeds.lock().unwrap().next().filter(|_| !report.lock().unwrap().is_enough());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let outcome = run::simulate(seed);
                    report.lock().unwrap().add(seed, &outcome);
                }
            });
        }
    });
    let report = report.into_inner().unwrap();
    report.print();
    assert!(report.failed.is_empty(), "promises were broken in seeds {:?}", report.failed);
    let missing = report.never_struck();
    assert!(
        report.seeds < SEEDS_FOR_EVERY_FAULT || missing.is_empty(),
        "never struck: {missing:?}"
    );
}

#[test]
fn a_seed_repeats_its_run_line_for_line() {
    let [first, second] = [(); 2].map(|()| run::simulate(*seeds().start()).history);
    assert!(first.len() > 1000, "the history has only {} lines", first.len());
    assert_eq!(first.iter().zip(&second).find(|(first, second)| first != second), None);
    assert_eq!(first.len(), second.len());
}
