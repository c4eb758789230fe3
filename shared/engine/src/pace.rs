//! Keeping calls to a channel under its account's rate, and leaving a channel that is down alone.
//!
//! Every request takes a turn from an allowance in the table, so the rate holds however many
//! functions run. Those that can wait may use only half of it, which keeps the rest for those
//! that cannot.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use paidonce_domain::AccountName;
use paidonce_store::{Table, Turn};

use crate::{Engine, Http, HttpError, World, lock};

/// Failures in a row, in one function, after which all leave the channel alone.
const FAILURES_MAX: u32 = 5;
/// Once a call has begun, each of its requests waits at least this long for its turn.
const LEAST_PATIENCE: SignedDuration = SignedDuration::from_secs(2);

/// Who is waiting for a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// A buyer or a person, who is never turned away because the channel was down a moment ago.
    Awaited,
    /// An order: for a refund, its expiry or a notice's confirmation.
    Due,
    /// Nobody. It is a poll long before expiry, or for a bill.
    Routine,
}

/// What one function knows of one account.
#[derive(Default)]
struct Gate {
    /// The last second that was found spent, with the rate that it was spent at. Held during a
    /// write, so that a crowd of calls learns that from one refusal.
    spent: futures::lock::Mutex<(i64, u32)>,
    failures: Mutex<u32>,
}

#[derive(Default)]
pub(crate) struct Gates(Mutex<BTreeMap<AccountName, Arc<Gate>>>);

struct Paced {
    world: World,
    table: Table,
    account: AccountName,
    gate: Arc<Gate>,
    rate: u32,
    heeds_rest: bool,
    patient_until: Timestamp,
}

impl Engine {
    /// The world as one call to an account's channel has it.
    pub(crate) fn paced(&self, account: &AccountName, urgency: Urgency) -> World {
        let rate = self.config.policy.accounts.get(account).map_or(1, |it| it.calls_per_second);
        let (rate, patience_seconds) = match urgency {
            Urgency::Awaited => (rate, 0),
            Urgency::Due => (rate, 15),
            Urgency::Routine => (rate.div_ceil(2), 30),
        };
        let mut world = self.world.clone();
        world.http = Arc::new(Paced {
            world: self.world.clone(),
            table: self.table.clone(),
            account: account.clone(),
            gate: Arc::clone(lock(&self.gates.0).entry(account.clone()).or_default()),
            rate,
            heeds_rest: urgency != Urgency::Awaited,
            patient_until: self.world.now() + SignedDuration::from_secs(patience_seconds),
        });
        world
    }
}

impl Paced {
    /// A failure of the table is taken as a spent second: it may be this item that is too hot.
    async fn ask_for_turn(&self) -> Turn {
        let mut spent = self.gate.spent.lock().await;
        let now = self.world.now();
        if spent.0 == now.as_second() && spent.1 >= self.rate {
            return Turn::Spent;
        }
        let turn = self
            .table
            .take_turn(&self.account, now, self.rate, self.heeds_rest)
            .await
            .unwrap_or(Turn::Spent);
        if turn == Turn::Spent {
            *spent = (now.as_second(), self.rate);
        }
        turn
    }

    async fn wait_for_turn(&self) -> Result<(), &'static str> {
        let give_up_at = self.patient_until.max(self.world.now() + LEAST_PATIENCE);
        loop {
            match self.ask_for_turn().await {
                Turn::Granted => return Ok(()),
                Turn::Resting => {
                    return Err("the channel keeps failing, and is left alone for a minute");
                }
                Turn::Spent if self.world.now() >= give_up_at => {
                    return Err("the account's calls_per_second are used up");
                }
                Turn::Spent => {}
            }
            let into_second = u64::from(self.world.now().subsec_millisecond().unsigned_abs());
            tokio::time::sleep(Duration::from_millis(1000 - into_second + self.world.draw() % 200))
                .await;
        }
    }
}

#[async_trait]
impl Http for Paced {
    async fn send(
        &self,
        request: Request<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Response<Vec<u8>>, HttpError> {
        self.wait_for_turn().await.map_err(|why| HttpError::Failed(format!("not sent: {why}")))?;
        let response = self.world.http.send(request, timeout).await;
        let status = response.as_ref().map(Response::status);
        let is_down =
            status.map_or(true, |it| it.is_server_error() || it == StatusCode::TOO_MANY_REQUESTS);
        let failures = {
            let mut failures = lock(&self.gate.failures);
            *failures = if is_down { failures.saturating_add(1) } else { 0 };
            *failures
        };
        if failures >= FAILURES_MAX {
            // If this is not stored, the next failure tries again.
            let _ = self.table.rest(&self.account, self.world.now()).await;
        }
        response
    }
}
