//! Stands in for Lambda's event source mapping: receives, invokes, and deletes what did not fail.

use std::time::Duration;

use anyhow::Result;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, Message, MessageSystemAttributeName};
use tokio::task::JoinSet;

use super::Priority;

/// A queue to read from.
#[derive(Clone)]
pub struct Source {
    pub client: aws_sdk_sqs::Client,
    pub url: String,
}

/// Runs until it is dropped, with at most `batches_max` invocations under way.
pub async fn run<Invocation>(
    source: Source,
    batches_max: usize,
    priority: Priority,
    invoke: impl Fn(SqsEvent) -> Invocation,
) -> Result<()>
where
    Invocation: Future<Output = SqsBatchResponse> + Send + 'static,
{
    let mut batches = JoinSet::new();
    loop {
        while batches.try_join_next().is_some() {}
        if batches.len() >= batches_max {
            batches.join_next().await;
        }
        priority.give_way().await;
        let receive = (source.client.receive_message().queue_url(&source.url))
            .message_system_attribute_names(MessageSystemAttributeName::All)
            .max_number_of_messages(10)
            .wait_time_seconds(10);
        match receive.send().await.map(|output| output.messages.unwrap_or_default()) {
            Ok(messages) if messages.is_empty() => {}
            Ok(messages) => {
                let mut event = SqsEvent::default();
                event.records = messages.iter().map(record).collect();
                let (invocation, source) = (invoke(event), source.clone());
                batches
                    .spawn(async move { delete_done(&source, messages, &invocation.await).await });
            }
            Err(error) => {
                tracing::warn!(%error, "a queue could not be read");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

fn record(message: &Message) -> SqsMessage {
    let mut record = SqsMessage::default();
    record.message_id.clone_from(&message.message_id);
    record.body.clone_from(&message.body);
    let attributes = message.attributes.iter().flatten();
    record.attributes =
        attributes.map(|(name, value)| (name.as_str().into(), value.clone())).collect();
    record
}

/// A message that is not deleted only comes again, so a failure here is not an error.
async fn delete_done(source: &Source, messages: Vec<Message>, response: &SqsBatchResponse) {
    let has_failed = |message: &Message| {
        response
            .batch_item_failures
            .iter()
            .any(|it| Some(&it.item_identifier) == message.message_id.as_ref())
    };
    let entry = |message: Message| {
        let entry = DeleteMessageBatchRequestEntry::builder().set_id(message.message_id);
        entry.set_receipt_handle(message.receipt_handle).build().ok()
    };
    let entries: Vec<_> =
        messages.into_iter().filter(|it| !has_failed(it)).filter_map(entry).collect();
    if !entries.is_empty() {
        let _ = source
            .client
            .delete_message_batch()
            .queue_url(&source.url)
            .set_entries(Some(entries))
            .send()
            .await;
    }
}
