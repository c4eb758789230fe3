//! A model of SQS: groups, visibility, delays, the deduplication window and dead letters.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use serde_json::{Value, json};
use tokio::{sync::Notify, time::Instant};

use super::{
    Cloud,
    call::{Answer, error},
};
use crate::{Trouble, Weather};

const DEDUPLICATION_WINDOW: Duration = Duration::from_secs(300);
const BATCH_MESSAGES_MAX: usize = 10;

/// One of the two queues.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueName {
    /// The FIFO queue.
    Notices,
    /// The work queue.
    Work,
}

struct Message {
    id: String,
    body: String,
    group: Option<String>,
    visible_at: Instant,
    receives: u32,
}

pub struct Queue {
    messages: Vec<Message>,
    seen: BTreeMap<(String, String), Instant>,
    sent: u64,
    visibility: Duration,
    receives_max: u32,
    changed: Arc<Notify>,
}

impl Queue {
    /// A storm also gets settings that are worse than the deployed ones: messages come again
    /// while they are being worked on, and die young.
    pub fn new(weather: &Weather) -> Self {
        let (seconds, receives_max) = match weather.is_simulated() {
            true => (weather.pick(&[5, 30, 180, 720]), weather.pick(&[1, 2, 10])),
            false => (60, 10),
        };
        let (messages, seen, sent, changed) = Default::default();
        Self {
            messages,
            seen,
            sent,
            visibility: Duration::from_secs(seconds),
            receives_max,
            changed,
        }
    }

    fn send(&mut self, request: &Value, weather: &Weather) {
        let (now, text) = (Instant::now(), |name| request[name].as_str().map(String::from));
        let group = text("MessageGroupId");
        if let Some(key) = group.clone().zip(text("MessageDeduplicationId")) {
            let is_seen = self.seen.get(&key).is_some_and(|at| now < *at + DEDUPLICATION_WINDOW);
            if weather.count_if(Trouble::Deduplicated, is_seen) {
                return;
            }
            self.seen.insert(key, now);
        }
        let body = text("MessageBody").unwrap();
        if weather.strikes(Trouble::LostMessage) {
            return weather.record(format_args!("the queue loses {body}"));
        }
        let visible_at = now + Duration::from_secs(request["DelaySeconds"].as_u64().unwrap_or(0));
        for _ in 0..=u8::from(weather.strikes(Trouble::RepeatedMessage)) {
            self.sent += 1;
            let (id, body, group) = (self.sent.to_string(), body.clone(), group.clone());
            self.messages.push(Message { id, body, group, visible_at, receives: 0 });
        }
        self.changed.notify_one();
    }

    /// A group that has a message in flight gives no more.
    fn receive(&mut self, weather: &Weather) -> Option<SqsEvent> {
        let (now, mut event) = (Instant::now(), SqsEvent::default());
        self.messages.retain(|message| {
            let is_dead = message.receives >= self.receives_max && message.visible_at <= now;
            !weather.count_if(Trouble::DeadLetter, is_dead)
        });
        let (mut blocked, mut taken) = (BTreeSet::new(), BTreeSet::new());
        for message in &mut self.messages {
            let is_free = message.group.as_ref().is_none_or(|it| !blocked.contains(it));
            if message.visible_at > now {
                blocked.extend(message.group.clone());
            } else if is_free && event.records.len() < BATCH_MESSAGES_MAX {
                (message.visible_at, message.receives) =
                    (now + self.visibility, message.receives + 1);
                let mut record = SqsMessage::default();
                record.message_id = Some(message.id.clone());
                record.body = Some(message.body.clone());
                if let Some(group) = &message.group {
                    weather.count_if(Trouble::GroupInBatch, !taken.insert(group.clone()));
                    record.attributes.insert("MessageGroupId".into(), group.clone());
                }
                event.records.push(record);
            }
        }
        (!event.records.is_empty()).then_some(event)
    }
}

impl Cloud {
    pub(super) fn send_message(&self, request: &Value) -> Answer {
        let is_fifo = request["QueueUrl"].as_str().unwrap().ends_with(".fifo");
        let name = if is_fifo { QueueName::Notices } else { QueueName::Work };
        if self.weather.meets_spell(Trouble::QueueOutage, name as u8) {
            return error(503, "ServiceUnavailable");
        }
        if self.weather.strikes(Trouble::ThrottledSend) {
            return error(400, "ThrottlingException");
        }
        let is_id = |name| {
            request[name].as_str().is_some_and(|id: &str| {
                (1..=128).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_graphic())
            })
        };
        let is_valid = match request["DelaySeconds"].as_i64() {
            None if is_fifo => is_id("MessageGroupId") && is_id("MessageDeduplicationId"),
            delay => !is_fifo && (0..=900).contains(&delay.unwrap_or(0)),
        };
        assert!(is_valid, "SQS would refuse {request}");
        self.state().queues[name as usize].send(request, &self.weather);
        Ok(json!({}))
    }

    /// Takes a batch, as Lambda's poller does.
    pub fn receive(&self, name: QueueName) -> Option<SqsEvent> {
        self.state().queues[name as usize].receive(&self.weather)
    }

    /// Deletes the messages of a batch that its reply does not list.
    pub fn finish(&self, name: QueueName, event: &SqsEvent, reply: &SqsBatchResponse) {
        let was_in_batch =
            |id: &str| event.records.iter().any(|it| it.message_id.as_deref() == Some(id));
        let has_failed =
            |id: &str| reply.batch_item_failures.iter().any(|it| it.item_identifier == id);
        assert!(
            reply.batch_item_failures.iter().all(|it| was_in_batch(it.item_identifier.as_str())),
            "{reply:?}"
        );
        let queue = &mut self.state().queues[name as usize];
        let done: Vec<String> = (queue.messages.iter().map(|message| message.id.as_str()))
            .filter(|id| was_in_batch(id) && !has_failed(id))
            .map(Into::into)
            .collect();
        queue.messages.retain(|message| !done.contains(&message.id));
        queue.changed.notify_one();
    }

    /// When a message that is hidden now next shows.
    pub fn next_visible(&self, name: QueueName) -> Option<Instant> {
        let queue = &self.state().queues[name as usize];
        queue.messages.iter().map(|it| it.visible_at).filter(|at| *at > Instant::now()).min()
    }

    /// Waits until the queue may have more to give.
    pub async fn wait_for(&self, name: QueueName) {
        let changed = Arc::clone(&self.state().queues[name as usize].changed);
        match self.next_visible(name) {
            Some(at) => drop(tokio::time::timeout_at(at, changed.notified()).await),
            None => changed.notified().await,
        }
    }

    /// Loses every message in both queues.
    pub fn purge_queues(&self) {
        self.state().queues.iter_mut().for_each(|queue| queue.messages.clear());
    }
}
