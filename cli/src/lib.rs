//! The `paidonce` command, and the local stack that it runs.

pub mod audit;
pub mod bill;
pub mod client;
pub mod config;
pub mod demo;
pub mod dev;
pub mod emulate;
pub mod local;
pub mod remote;
pub mod sample;
