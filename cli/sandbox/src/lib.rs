//! Stand-ins for WeChat Pay, Alipay, Stripe and PayPal.
//!
//! The sandbox keeps its own books, sends signed notices, checks the signatures on calls and
//! answers them, and can be told to misbehave. It imports no product crate and uses another
//! cryptography library, so that one mistake cannot hide on both sides. It is written from the
//! channels' documents, and is no proof of how they really behave.

mod alipay;
mod bills;
mod books;
mod control;
mod keys;
mod outbox;
mod paypal;
mod stripe;
mod wechat;
mod wire;

use std::{
    collections::BTreeMap,
    fs::File,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use http::{Request, Response};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{
    bills::BillFlaw,
    books::{Act, Dispute, Opening, Refund, RefundState, State, Style, Trade},
    keys::Keys,
    outbox::{Form, Message, Notice, Queued},
};
use self::{books::Books, wire::Call};

/// A payment service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// WeChat Pay.
    Wechat,
    /// Alipay.
    Alipay,
    /// Stripe.
    Stripe,
    /// PayPal.
    Paypal,
}

impl Channel {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Wechat, Self::Alipay, Self::Stripe, Self::Paypal];

    /// The name of its account in [`Sandbox::accounts`].
    pub fn account(self) -> &'static str {
        match self {
            Self::Wechat => "wx",
            Self::Alipay => "ali",
            Self::Stripe => "cards",
            Self::Paypal => "pp",
        }
    }
}

/// How one channel misbehaves. The default is not at all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// Send no notices.
    pub drop_notices: bool,
    /// Send this many more copies of each.
    pub repeat_notices: u8,
    /// Hold each back this long.
    pub delay_notices_ms: u32,
    /// What happens to calls.
    pub calls: CallFault,
    /// What happens to refunds.
    pub refunds: RefundFault,
    /// Treat a repeated Stripe or PayPal idempotency key as new.
    pub forget_keys: bool,
}

/// What can go wrong with a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallFault {
    /// Nothing.
    #[default]
    None,
    /// It is not carried out, and gets a 503.
    Down,
    /// It is not carried out, and gets a 429.
    Busy,
    /// It is carried out, but gets a 504.
    LoseAnswer,
    /// It is carried out, but gets half of its answer.
    Garble,
    /// It is carried out, but a WeChat Pay or Alipay answer is signed with the wrong key.
    Missign,
}

/// What can go wrong with a refund.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundFault {
    /// Nothing: it succeeds at once.
    #[default]
    None,
    /// It stays pending until it is settled. Alipay has no such state.
    Pend,
    /// It is refused for want of funds.
    Refuse,
}

/// The four channels.
pub struct Sandbox {
    keys: keys::Ready,
    url: String,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    books: Mutex<Books>,
}

impl Sandbox {
    /// A sandbox that is reached at `url`, which ends in `/sandbox`.
    pub fn new(
        keys: &Keys,
        url: &str,
        clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    ) -> Result<Self> {
        Ok(Self { keys: keys.ready()?, url: url.into(), clock, books: Mutex::default() })
    }

    /// Reads its books from a file, and keeps them there from now on.
    pub fn keep_books_in(&self, path: &Path) -> Result<()> {
        let file = File::options().create(true).read(true).append(true).open(path)?;
        self.books().restore(file)
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Its accounts, as paidonce's configuration has them. Without `calls`, they only receive,
    /// and PayPal, which cannot do without calls, is left out.
    pub fn accounts(&self, calls: bool) -> String {
        let url = calls.then_some(self.url.as_str());
        let keys = &self.keys.text;
        let mut parts = vec![
            wechat::settings(keys, url),
            alipay::settings(keys, url),
            stripe::settings(keys, url),
        ];
        parts.extend(url.map(|url| paypal::settings(keys, url)));
        // The sandbox has no limit on calls, and a demo should not wait for one.
        parts.join("\n").replace("\napi_url = ", "\ncalls_per_second = 10000\napi_url = ")
    }

    /// Makes a channel misbehave from now on.
    pub fn set_faults(&self, channel: Channel, faults: Faults) {
        self.books().faults.insert(channel, faults);
    }

    /// Starts a payment, as the shop does with the channel's SDK.
    pub fn open(&self, opening: &Opening) -> Result<Trade> {
        self.books().open(opening, self.now())
    }

    /// Does what a buyer, a bank or someone in the dashboard would. Notices of it are queued.
    pub fn act(&self, channel: Channel, reference: &str, act: &Act) -> Result<Trade> {
        self.books().act(channel, reference, act, self.now())
    }

    /// Lets the refund with this id succeed or fail.
    pub fn end_refund(&self, channel: Channel, id: &str, state: RefundState) {
        let mut books = self.books();
        let position = books.find(channel, id).expect("the refund exists");
        let refund = books.trades[position].refunds.iter().position(|it| it.id == id);
        books.set_refund_state(position, refund.expect("the id is a refund's"), state, self.now());
    }

    /// Forgets the idempotency keys of the refunds made before a time, and counts them.
    pub fn forget_keys(&self, before: Timestamp) -> usize {
        let mut books = self.books();
        let refunds = books.trades.iter_mut().flat_map(|trade| &mut trade.refunds);
        refunds.filter(|it| it.at < before).filter_map(|it| it.key.take()).count()
    }

    /// Its books.
    pub fn trades(&self) -> Vec<Trade> {
        self.books().trades.clone()
    }

    /// Answers a call to a channel, or to the sandbox's own controls.
    pub fn answer(&self, request: &Request<Vec<u8>>) -> Response<Vec<u8>> {
        let call = Call::new(request, self.now());
        let named = serde_json::from_value(call.path.first().cloned().into());
        let Ok(channel) = named else { return control::answer(self, &call) };
        let fault = self.books().faults_of(channel).calls;
        let answer = match (fault, channel) {
            (CallFault::Down, _) => return wire::text(503, "down"),
            (CallFault::Busy, _) => return wire::text(429, "busy"),
            (_, Channel::Wechat) => wechat::answer(self, &call, fault == CallFault::Missign),
            (_, Channel::Alipay) => alipay::answer(self, &call, fault == CallFault::Missign),
            (_, Channel::Stripe) => stripe::answer(self, &call),
            (_, Channel::Paypal) => paypal::answer(self, &call),
        };
        // PayPal's token and certificate stay whole, so that the fault meets the call behind them.
        let is_preliminary = channel == Channel::Paypal && paypal::is_preliminary(&call);
        match fault {
            _ if is_preliminary => answer,
            CallFault::LoseAnswer => wire::text(504, "timed out"),
            CallFault::Garble => answer.map(|body| body[..body.len() / 2].to_vec()),
            _ => answer,
        }
    }
}

type Fields = BTreeMap<String, String>;
