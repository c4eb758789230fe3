//! A small model of SQS: groups, visibility, delays and the five-minute deduplication window.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use serde_json::Value;
use tokio::time::Instant;

const VISIBILITY: Duration = Duration::from_secs(60);
const DEDUPLICATION_WINDOW: Duration = Duration::from_secs(300);
const RECEIVES_MAX: u32 = 10;

struct Message {
    id: String,
    body: String,
    group: Option<String>,
    visible_at: Instant,
    receives: u32,
}

#[derive(Default)]
pub struct Queue {
    messages: Vec<Message>,
    seen: BTreeMap<(String, String), Instant>,
    sent: u64,
}

impl Queue {
    /// Takes a `SendMessage` request.
    pub fn send(&mut self, request: &Value) {
        let (now, text) = (Instant::now(), |name| request[name].as_str().map(String::from));
        let group = text("MessageGroupId");
        if let Some(key) = group.clone().zip(text("MessageDeduplicationId")) {
            if self.seen.get(&key).is_some_and(|at| now < *at + DEDUPLICATION_WINDOW) {
                return;
            }
            self.seen.insert(key, now);
        }
        self.sent += 1;
        let visible_at = now + Duration::from_secs(request["DelaySeconds"].as_u64().unwrap_or(0));
        let (id, body) = (self.sent.to_string(), text("MessageBody").unwrap());
        self.messages.push(Message { id, body, group, visible_at, receives: 0 });
    }

    /// Up to ten messages. A group that has one in flight gives no more.
    pub fn receive(&mut self) -> Option<SqsEvent> {
        let (now, mut blocked, mut event) = (Instant::now(), BTreeSet::new(), SqsEvent::default());
        self.messages.retain(|message| message.receives < RECEIVES_MAX || message.visible_at > now);
        for message in &mut self.messages {
            if message.visible_at > now {
                blocked.extend(message.group.clone());
            } else if event.records.len() < 10
                && message.group.as_ref().is_none_or(|it| !blocked.contains(it))
            {
                (message.visible_at, message.receives) = (now + VISIBILITY, message.receives + 1);
                let mut record = SqsMessage::default();
                (record.message_id, record.body) =
                    (Some(message.id.clone()), Some(message.body.clone()));
                record
                    .attributes
                    .extend(message.group.clone().map(|it| ("MessageGroupId".into(), it)));
                event.records.push(record);
            }
        }
        (!event.records.is_empty()).then_some(event)
    }

    /// Deletes the messages of a batch that its reply does not list.
    pub fn finish(&mut self, event: &SqsEvent, reply: &SqsBatchResponse) {
        let was_in_batch =
            |id: &String| event.records.iter().any(|it| it.message_id.as_ref() == Some(id));
        let has_failed =
            |id: &String| reply.batch_item_failures.iter().any(|it| it.item_identifier == *id);
        self.messages.retain(|message| !was_in_batch(&message.id) || has_failed(&message.id));
    }

    /// When a message that is hidden now next shows.
    pub fn next_visible(&self) -> Option<Instant> {
        self.messages
            .iter()
            .map(|message| message.visible_at)
            .filter(|at| *at > Instant::now())
            .min()
    }

    pub fn purge(&mut self) {
        self.messages.clear();
    }
}
