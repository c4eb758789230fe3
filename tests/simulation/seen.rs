//! What the world outside paidonce saw. The checker knows this, and nothing else.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use paidonce_sandbox::{Channel, Trade};
use serde_json::Value;

/// The true time at which a run begins. All other times here count from it.
pub const START: Timestamp = Timestamp::constant(1_799_028_000, 0);
/// The most that a function's clock is off.
pub const SKEW_MAX: Duration = Duration::from_secs(3);
/// How the shop's order ids and payment numbers start.
pub const PREFIX: &str = "sim_";

/// A call to the API, from its first try to the answer that ended the trying.
pub struct Request {
    /// Such as `PUT /v1/orders/a`.
    pub call: String,
    pub body: Value,
    pub started: Duration,
    pub ended: Duration,
    pub status: u16,
    pub answer: Value,
}

impl Request {
    pub fn succeeded(&self) -> bool {
        self.status < 300
    }

    /// The method, then the path's segments after `/v1`, to match on.
    pub fn route(&self) -> Vec<&str> {
        self.call.split(['/', ' ']).filter(|part| !matches!(*part, "" | "v1")).collect()
    }
}

/// A genuine notice, with all its copies.
pub struct Told {
    pub payment_id: String,
    /// Whether the money had arrived when it was made.
    pub is_paid: bool,
    /// The refund or dispute that it is about.
    pub subject: Option<String>,
    pub is_dropped: bool,
    pub acknowledged: Option<Duration>,
}

/// A request to the shop's endpoint.
pub struct Heard {
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
    /// Whether the shop took it, and answered 2xx.
    pub is_taken: bool,
}

/// How a run is configured.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    pub auto_refund: bool,
    pub has_prefix: bool,
}

#[derive(Default)]
pub struct Seen {
    pub settings: Settings,
    /// A channel that was down for longer than an order waits for it.
    pub long_outage: Option<Channel>,
    pub endpoint_secret: String,
    pub requests: Vec<Request>,
    pub told: Vec<Told>,
    pub heard: Vec<Heard>,
    /// Copies of notices that were posted, genuine or not.
    pub posted: usize,
    pub forgeries_acknowledged: Vec<String>,
    /// The channels' ids of the refunds that were made in their dashboards.
    pub dashboard_refunds: BTreeSet<String>,
}

/// An order as the API shows it once all is quiet.
pub struct Shown {
    pub order: Value,
    pub events: Vec<Value>,
}

/// Everything that the API and the channels' own books show once all is quiet.
pub struct Closing {
    pub orders: Vec<Shown>,
    pub cases: Vec<Value>,
    pub ledger: Vec<Value>,
    pub reports: Vec<Value>,
    /// The notices that reached no order.
    pub listed: Vec<Value>,
    pub stock: Vec<(&'static str, Value)>,
    pub customers: Vec<(&'static str, Value)>,
    pub trades: Vec<Trade>,
}
