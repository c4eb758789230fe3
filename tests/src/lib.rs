//! The socketless harness: the shipped handlers and store, down to the SDK's requests, over an
//! embedded DynamoDB engine and a queue model, on tokio's paused clock.
//!
//! Everything under the handlers is replaced and nothing above them. [`Cloud::set_hook`] injects
//! faults into calls to AWS, and [`Network::set_hook`] into calls to channels and endpoints. The
//! simulation leaves that to the [`Weather`].

// A harness that cannot go on should stop the test, at the place where it could not.
#![allow(clippy::unwrap_used)]

mod cloud;
mod gateway;
mod invocation;
mod network;
mod shortcuts;
mod system;
mod weather;

pub use self::{
    cloud::{AwsCall, Cloud, Fault, PARTITIONS, QueueName, Usage, unpacked},
    gateway::{api_request, ask_api, post_to_webhook},
    invocation::{current_invocation, die, invoke},
    network::{Network, Script, Sent},
    shortcuts::{SHOP_SKU, column, currency_of, opening, shop_order},
    system::{Functions, Setup, System, identity},
    weather::{Tally, Trouble, Weather},
};

/// Nothing listens here, and no socket is ever opened to it.
pub const NOWHERE: &str = "http://127.0.0.1:9";
