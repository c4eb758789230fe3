//! What really happened to the money, by the channels' own account.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Write},
};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{BillFlaw, Channel, Faults, Queued, RefundFault, alipay, paypal, stripe, wechat};

/// A variant of a channel's protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// The usual one.
    #[default]
    Plain,
    /// WeChat Pay's API v2.
    V2,
    /// Alipay in GBK.
    Gbk,
    /// Stripe Checkout.
    Checkout,
    /// Stripe with API version 2020-08-27.
    OldApi,
}

/// A payment to start.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opening {
    /// Where.
    pub channel: Channel,
    /// The `out_trade_no`, or the order id for Stripe's metadata or PayPal's `custom_id`. Only
    /// those two can do without.
    pub order_id: Option<String>,
    /// In ISO 4217 minor units.
    pub amount: i64,
    /// Its currency.
    pub currency: String,
    /// Which variant of the protocol.
    #[serde(default)]
    pub style: Style,
}

/// Where a trade stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It can be paid.
    Open,
    /// The money is undecided.
    Held,
    /// The last try failed. It can still be paid.
    Failed,
    /// The merchant has the money.
    Paid,
    /// It can no longer be paid.
    Closed,
}

/// Where a refund stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundState {
    /// On its way.
    Pending,
    /// The buyer has the money.
    Succeeded,
    /// The merchant has it again.
    Failed,
}

/// Money going back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refund {
    /// The channel's id.
    pub id: String,
    /// The merchant's number, if it gave one.
    pub number: Option<String>,
    /// The idempotency key it came with.
    pub key: Option<String>,
    /// In minor units.
    pub amount: i64,
    /// Where it stands.
    pub state: RefundState,
    /// When it was made.
    pub at: Timestamp,
    /// When it last changed its state.
    pub ended_at: Option<Timestamp>,
}

/// A chargeback. Its money is withdrawn at once.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dispute {
    /// The channel's id.
    pub id: String,
    /// In minor units.
    pub amount: i64,
    /// When the merchant won it back.
    pub won_at: Option<Timestamp>,
    /// When it was opened.
    pub at: Timestamp,
}

/// One try at paying.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trade {
    /// How it was started.
    pub opening: Opening,
    /// What the shop would register as the attempt.
    pub reference: String,
    /// The id that its money has, or will have.
    pub payment_id: String,
    /// Where it stands.
    pub state: State,
    /// When it was paid.
    pub paid_at: Option<Timestamp>,
    /// Its refunds, oldest first.
    pub refunds: Vec<Refund>,
    /// Its disputes.
    pub disputes: Vec<Dispute>,
}

impl Trade {
    /// The sum of its refunds that have not failed.
    pub fn refunded(&self) -> i64 {
        self.refunds.iter().filter(|it| it.state != RefundState::Failed).map(|it| it.amount).sum()
    }

    /// What disputes have taken.
    pub fn withdrawn(&self) -> i64 {
        self.disputes.iter().filter(|it| it.won_at.is_none()).map(|it| it.amount).sum()
    }

    pub(crate) fn refund_numbered(&self, number: &str) -> Option<usize> {
        self.refunds.iter().position(|it| it.number.as_deref() == Some(number))
    }
}

/// Something that happens at a channel without the merchant's API.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "act", deny_unknown_fields)]
pub enum Act {
    /// The buyer pays, or held money arrives.
    Pay,
    /// The buyer pays by a slow method, on Stripe or PayPal.
    Hold,
    /// The buyer's try fails, on Stripe or PayPal.
    Fail,
    /// The trade runs out of time.
    Close,
    /// Someone refunds in the dashboard.
    Refund {
        /// In minor units.
        amount: i64,
    },
    /// The last refund succeeds.
    SettleRefund,
    /// The last refund fails, even after succeeding.
    FailRefund,
    /// The buyer's bank takes money back, on Stripe or PayPal.
    Dispute {
        /// In minor units.
        amount: i64,
    },
    /// The merchant wins the last dispute, on Stripe.
    WinDispute,
}

/// What a notice is about.
#[derive(Clone, Copy)]
pub enum News {
    /// The trade's state.
    State,
    Refund(usize),
    Dispute(usize),
}

/// Why a refund is refused.
#[derive(Debug)]
pub enum Refusal {
    NoFunds,
    TooMuch,
}

#[derive(Default)]
pub struct Books {
    pub trades: Vec<Trade>,
    /// Every id by which a trade or something in it is known.
    positions: BTreeMap<(Channel, String), usize>,
    pub faults: BTreeMap<Channel, Faults>,
    pub outbox: Vec<Queued>,
    pub bill_flaws: Vec<BillFlaw>,
    ids_made: u64,
    journal: Option<File>,
}

impl Books {
    /// Each line is a whole trade, and a later one replaces an earlier. The last may be cut off.
    pub fn restore(&mut self, mut file: File) -> Result<()> {
        for line in BufReader::new(&file).split(b'\n') {
            let Ok(trade) = serde_json::from_slice::<Trade>(&line?) else { continue };
            let position =
                self.find(trade.opening.channel, &trade.reference).unwrap_or(self.trades.len());
            self.trades.splice(position..self.trades.len().min(position + 1), [trade]);
            self.save(position);
        }
        writeln!(file)?;
        self.journal = Some(file);
        Ok(())
    }

    fn save(&mut self, position: usize) {
        let trade = &self.trades[position];
        let inner =
            trade.refunds.iter().flat_map(|it| [Some(&it.id), it.number.as_ref()]).flatten();
        let ids = [&trade.reference, &trade.payment_id].into_iter().chain(inner);
        for id in ids.chain(trade.disputes.iter().map(|it| &it.id)) {
            self.positions.entry((trade.opening.channel, id.clone())).or_insert(position);
        }
        if let Some(journal) = &mut self.journal {
            let line = format!("{}\n", serde_json::json!(trade));
            journal.write_all(line.as_bytes()).expect("the sandbox's books can be written");
        }
    }

    pub fn faults_of(&self, channel: Channel) -> Faults {
        self.faults.get(&channel).copied().unwrap_or_default()
    }

    pub fn find(&self, channel: Channel, id: &str) -> Option<usize> {
        self.positions.get(&(channel, id.to_owned())).copied()
    }

    /// Digits that no other id has. The time keeps them so across restarts.
    fn new_id(&mut self, prefix: &str, now: Timestamp) -> String {
        self.ids_made += 1;
        format!("{prefix}{}{:07}", now.as_millisecond(), self.ids_made)
    }

    pub fn open(&mut self, opening: &Opening, now: Timestamp) -> Result<Trade> {
        let Opening { channel, style, .. } = *opening;
        ensure!((1..=1_000_000_000_000).contains(&opening.amount), "the amount is out of range");
        let own_number = || {
            ensure!(opening.currency == "CNY", "this channel takes only CNY");
            opening.order_id.clone().context("this channel needs an order_id")
        };
        let (reference, payment_id) = match channel {
            Channel::Wechat => (own_number()?, self.new_id("42", now)),
            Channel::Alipay => (own_number()?, self.new_id("20", now)),
            Channel::Stripe if style == Style::Checkout => {
                (self.new_id("cs_test_", now), self.new_id("pi_", now))
            }
            Channel::Stripe => [self.new_id("pi_", now)].map(|id| (id.clone(), id))[0].clone(),
            Channel::Paypal => (self.new_id("O", now), self.new_id("C", now)),
        };
        ensure!(self.find(channel, &reference).is_none(), "the number {reference} is in use");
        let (opening, state, paid_at) = (opening.clone(), State::Open, None);
        let trade = Trade {
            opening,
            reference,
            payment_id,
            state,
            paid_at,
            refunds: vec![],
            disputes: vec![],
        };
        self.trades.push(trade.clone());
        self.save(self.trades.len() - 1);
        Ok(trade)
    }

    pub fn act(
        &mut self,
        channel: Channel,
        reference: &str,
        act: &Act,
        now: Timestamp,
    ) -> Result<Trade> {
        let position = self.find(channel, reference).context("there is no such trade")?;
        let is_western = matches!(channel, Channel::Stripe | Channel::Paypal);
        let trade = &self.trades[position];
        let (is_paid, is_over) =
            (trade.state == State::Paid, matches!(trade.state, State::Paid | State::Closed));
        let (refunds, disputes) = (trade.refunds.len(), trade.disputes.len());
        match *act {
            Act::Pay if !is_over => self.set_state(position, State::Paid, now),
            Act::Close if !is_over => self.set_state(position, State::Closed, now),
            Act::Hold if !is_over && is_western => self.set_state(position, State::Held, now),
            Act::Fail if !is_over && is_western => self.set_state(position, State::Failed, now),
            Act::Refund { amount } if is_paid => {
                let number = (!is_western).then(|| self.new_id("dashboard", now));
                self.refund(position, amount, number, None, now)
                    .map_err(|why| anyhow::anyhow!("{why:?}"))?;
            }
            Act::SettleRefund | Act::FailRefund if refunds > 0 && channel != Channel::Alipay => {
                let fails = matches!(act, Act::FailRefund);
                let state = if fails { RefundState::Failed } else { RefundState::Succeeded };
                self.set_refund_state(position, refunds - 1, state, now);
            }
            Act::Dispute { amount }
                if is_paid && is_western && (1..=trade.opening.amount).contains(&amount) =>
            {
                let id = self.new_id(if channel == Channel::Stripe { "dp_" } else { "PP-D-" }, now);
                self.trades[position].disputes.push(Dispute { id, amount, won_at: None, at: now });
                self.announce(position, News::Dispute(disputes), now);
            }
            Act::WinDispute if disputes > 0 && channel == Channel::Stripe => {
                self.trades[position].disputes[disputes - 1].won_at = Some(now);
                self.announce(position, News::Dispute(disputes - 1), now);
            }
            _ => bail!("{act:?} cannot happen to a {channel:?} trade that is {:?}", trade.state),
        }
        Ok(self.trades[position].clone())
    }

    pub fn set_state(&mut self, position: usize, state: State, now: Timestamp) {
        let trade = &mut self.trades[position];
        (trade.state, trade.paid_at) = (state, (state == State::Paid).then_some(now));
        self.announce(position, News::State, now);
    }

    pub fn set_refund_state(
        &mut self,
        position: usize,
        refund: usize,
        state: RefundState,
        now: Timestamp,
    ) {
        let made = &mut self.trades[position].refunds[refund];
        (made.state, made.ended_at) = (state, Some(now));
        self.announce(position, News::Refund(refund), now);
    }

    /// Makes a new refund, and returns its position.
    pub fn refund(
        &mut self,
        position: usize,
        amount: i64,
        number: Option<String>,
        key: Option<String>,
        now: Timestamp,
    ) -> Result<usize, Refusal> {
        let trade = &self.trades[position];
        let (channel, left) =
            (trade.opening.channel, trade.opening.amount - trade.refunded() - trade.withdrawn());
        let state = match self.faults_of(channel).refunds {
            _ if trade.state != State::Paid || !(1..=left).contains(&amount) => {
                return Err(Refusal::TooMuch);
            }
            RefundFault::Refuse => return Err(Refusal::NoFunds),
            RefundFault::Pend if channel != Channel::Alipay => RefundState::Pending,
            _ => RefundState::Succeeded,
        };
        let id = self.new_id(if channel == Channel::Stripe { "re_" } else { "50" }, now);
        let refunds = &mut self.trades[position].refunds;
        refunds.push(Refund { id, number, key, amount, state, at: now, ended_at: None });
        let refund = refunds.len() - 1;
        self.announce(position, News::Refund(refund), now);
        Ok(refund)
    }

    /// Saves a change and queues the channel's notices of it.
    fn announce(&mut self, position: usize, news: News, now: Timestamp) {
        self.save(position);
        let id = self.new_id("", now);
        let trade = &self.trades[position];
        let messages = match trade.opening.channel {
            Channel::Wechat => wechat::messages(trade, news, &id),
            Channel::Alipay => alipay::messages(trade, news, &id, now),
            Channel::Stripe => stripe::messages(trade, news, &id, now),
            Channel::Paypal => paypal::messages(trade, news, &id),
        };
        let faults = self.faults_of(trade.opening.channel);
        let copies = if faults.drop_notices { 0 } else { 1 + usize::from(faults.repeat_notices) };
        let due = now + SignedDuration::from_millis(faults.delay_notices_ms.into());
        for message in messages {
            let (payment_id, is_paid) = (trade.payment_id.clone(), trade.state == State::Paid);
            let subject = match news {
                News::State => None,
                News::Refund(position) => Some(trade.refunds[position].id.clone()),
                News::Dispute(position) => Some(trade.disputes[position].id.clone()),
            };
            let queued = Queued { message, payment_id, is_paid, subject, due, tries: 0 };
            self.outbox.extend(std::iter::repeat_n(queued, copies));
        }
    }
}
