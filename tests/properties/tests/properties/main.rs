//! Property tests, one file to a subject. Their seed is in `.cargo/config.toml`.

#![allow(clippy::unwrap_used)]

mod answers;
mod bill_files;
mod edits;
mod money;
mod notices;
mod requests;
mod state_machine;
