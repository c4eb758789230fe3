//! Links tie an attempt or a payment to one order. A payment's link is what makes it count once.

use serde::{Deserialize, Serialize};

use crate::{AccountName, Channel, Money, NoticeKey, OrderId, PaymentId, Reference, is_default};

/// Notices that one link wakes. Any more are found by their due time instead.
const WAITING_MAX: usize = 64;

/// What a link is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKey {
    /// Keyed by channel, not account: two accounts may be the same merchant, and one be renamed.
    Payment(Channel, PaymentId),
    /// Keyed by account, since two merchants on one channel may use the same number.
    Attempt(AccountName, Reference),
}

/// The order that an attempt or payment belongs to, or the notices that wait to learn it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// What it is about.
    pub key: LinkKey,
    /// Set once, and never changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order_id: Option<OrderId>,
    /// A booked payment's amount, so that a bill's row is matched without reading its order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub money: Option<Money>,
    /// Notices to apply as soon as the order is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Vec<NoticeKey>,
    /// Whether a case already shows this payment, so that its other notices need none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_case: bool,
}

impl Link {
    /// A link that belongs to no order yet.
    pub fn free(key: LinkKey) -> Self {
        Self { key, order_id: None, money: None, waiting: Vec::new(), has_case: false }
    }

    /// Asks for `notice` to be applied when the link gets its order.
    pub fn wake_later(&mut self, notice: &NoticeKey) {
        if !self.waiting.contains(notice) && self.waiting.len() < WAITING_MAX {
            self.waiting.push(notice.clone());
        }
    }
}
