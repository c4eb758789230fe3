//! The queues. A message only points at something stored, so losing one loses no work.

use aws_sdk_sqs::Client;
use jiff::{SignedDuration, civil::Date};
use paidonce_domain::{AccountName, AuditId, EndpointName, LinkKey, NoticeKey, OrderId, digest};
use serde::{Deserialize, Serialize};

use crate::{FORMAT, StoreError};

/// The longest delay that SQS takes. Work that is due later is left to the reconciler.
const DELAY_SECONDS_MAX: i32 = 900;

/// Something to do. Doing it twice, or too early, is harmless.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "job")]
pub enum Job {
    /// Apply a stored notice, or ask the question that it prompts.
    Apply {
        /// The notice.
        notice: NoticeKey,
        /// What else it will need, so that one round of reads is enough. Only a hint.
        #[serde(default)]
        links: Vec<LinkKey>,
    },
    /// Do whatever is due for an order.
    Tend {
        /// The order.
        order: OrderId,
    },
    /// Send an event to the endpoints that it is due at.
    Deliver {
        /// Its order.
        order: OrderId,
        /// Its number.
        sequence: u32,
        /// Only to this one.
        #[serde(default)]
        endpoint: Option<EndpointName>,
    },
    /// Go on reconciling a bill.
    Bill {
        /// Its account.
        account: AccountName,
        /// Its day.
        day: Date,
        /// How many runs in a row have each queued the next.
        #[serde(default)]
        runs: u8,
    },
    /// Go on with an audit.
    Audit {
        /// The audit.
        audit: AuditId,
        /// How many runs in a row have each queued the next.
        #[serde(default)]
        runs: u8,
    },
}

#[derive(Serialize, Deserialize)]
struct Message<J> {
    v: u32,
    #[serde(flatten)]
    job: J,
}

impl Job {
    /// The body of its message.
    pub fn to_message(&self) -> String {
        serde_json::to_string(&Message { v: FORMAT, job: self }).expect("jobs have string keys")
    }

    /// Reads the body of a message.
    pub fn from_message(body: &str) -> Result<Self, StoreError> {
        let unreadable =
            |error| StoreError::broken(format_args!("the message is unreadable: {error}"));
        match serde_json::from_str(body).map_err(unreadable)? {
            Message { v: FORMAT, job } => Ok(job),
            Message { v, .. } => {
                Err(StoreError::broken(format_args!("the message has format {v}")))
            }
        }
    }

    /// The order it is for or, for a notice, the name that is closest to its order. A bill
    /// goes by its account, and an audit by its id.
    pub fn name(&self) -> &str {
        match self {
            Self::Apply { notice, .. } => notice.name.as_str(),
            Self::Tend { order } | Self::Deliver { order, .. } => order.as_str(),
            Self::Bill { account, .. } => account.as_str(),
            Self::Audit { audit, .. } => audit.as_str(),
        }
    }
}

/// Which queue a job goes on, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Queue {
    /// The processor's FIFO queue. For five minutes SQS drops a job that is sent again with the
    /// same `round`, even if the first was consumed, so a resend that matters needs a new one.
    Notices {
        /// Tells this sending of the job from earlier ones.
        round: String,
    },
    /// The courier's queue, apart so that a slow shop or channel never delays a payment.
    Work {
        /// How long to hold the job back.
        delay: SignedDuration,
    },
}

/// The two queues.
#[derive(Debug, Clone)]
pub struct Queues {
    client: Client,
    notices_url: String,
    work_url: String,
}

impl Queues {
    /// The FIFO queue and the work queue at these URLs.
    pub fn new(config: aws_sdk_sqs::Config, notices_url: String, work_url: String) -> Self {
        Self { client: Client::from_conf(config), notices_url, work_url }
    }

    /// Sends one job.
    pub async fn send(&self, job: &Job, queue: &Queue) -> Result<(), StoreError> {
        let body = job.to_message();
        let request = match queue {
            // Ids may hold characters that SQS refuses, hence the digests.
            Queue::Notices { round } => (self.client.send_message().queue_url(&self.notices_url))
                .message_group_id(digest(&[job.name()]))
                .message_deduplication_id(digest(&[&body, round])),
            Queue::Work { delay } => {
                let seconds = delay.as_secs() + i64::from(delay.subsec_nanos() > 0);
                let Ok(seconds @ ..=DELAY_SECONDS_MAX) = i32::try_from(seconds.max(0)) else {
                    return Ok(());
                };
                self.client.send_message().queue_url(&self.work_url).delay_seconds(seconds)
            }
        };
        Box::pin(request.message_body(body).send())
            .await
            .map(drop)
            .map_err(|error| StoreError::of(&error))
    }
}
