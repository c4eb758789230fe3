//! Many items at once, for bills and the audit.

use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};
use futures::{StreamExt, TryStreamExt, stream};
use paidonce_domain::{Entry, Holder, OrderId};

use crate::{
    Key, Page, Record, StoreError, Table,
    attribute::{ENTRY, PARTITION, SORT},
    journal::read_entry,
    key::Subject,
    record::{Item, decode, encode, text},
    table::collect,
};

/// DynamoDB's limit for one batch write.
const BATCH_PUTS_MAX: usize = 25;
const BATCHES_AT_ONCE: usize = 8;

/// What a stored item gives an audit to do.
#[derive(Debug, Clone)]
pub enum Scanned {
    /// An order's books.
    Order(OrderId),
    /// An order's first event. The books may be gone.
    FirstEvent(OrderId),
    /// An entry of the journal. A scan gives only those of adjustments.
    Entry(Entry),
    /// A SKU or a customer.
    Holder(Holder),
}

impl Table {
    /// Writes records whose keys differ, without conditions. Some may be written though it fails.
    pub async fn put_all<R: Record>(&self, records: &[R]) -> Result<(), StoreError> {
        let put = |record: &R| {
            let put = PutRequest::builder().set_item(Some(encode(record, 1))).build();
            WriteRequest::builder().put_request(put.expect("it has an item")).build()
        };
        let batches: Vec<Vec<_>> =
            records.chunks(BATCH_PUTS_MAX).map(|batch| batch.iter().map(put).collect()).collect();
        stream::iter(batches)
            .map(|batch| self.put_batch(batch))
            .buffer_unordered(BATCHES_AT_ONCE)
            .try_collect()
            .await
    }

    /// Sending what comes back unprocessed goes on while it gains any.
    async fn put_batch(&self, mut puts: Vec<WriteRequest>) -> Result<(), StoreError> {
        while !puts.is_empty() {
            let sent = puts.len();
            let request = self.client.batch_write_item().request_items(&self.name, puts);
            let output = Box::pin(request.send()).await.map_err(|error| StoreError::of(&error))?;
            puts =
                output.unprocessed_items.into_iter().flatten().flat_map(|(_, puts)| puts).collect();
            if puts.len() >= sent {
                return Err(StoreError::Unavailable("a batch write was throttled".into()));
            }
        }
        Ok(())
    }

    /// Up to `limit` records of one partition, whose keys come after `after` and not after `last`.
    pub async fn between<R: Record>(
        &self,
        after: &Key,
        last: &Key,
        limit: u8,
    ) -> Result<Vec<R>, StoreError> {
        // No id holds a control character, so this is the first text after any of them.
        let start = format!("{}\u{1}", after.sort);
        if start > last.sort {
            return Ok(Vec::new());
        }
        let query = (self.client.query().table_name(&self.name).consistent_read(true))
            .key_condition_expression(format!(
                "{PARTITION} = :key AND {SORT} BETWEEN :start AND :end"
            ))
            .expression_attribute_values(":key", text(&after.partition))
            .expression_attribute_values(":start", text(start))
            .expression_attribute_values(":end", text(&last.sort))
            .limit(limit.into());
        collect(query, limit.into()).await?.iter().take(limit.into()).map(decode).collect()
    }

    /// Reads on through the whole table. Each item comes with the place to go on from after it.
    pub async fn scan(
        &self,
        after: Option<&str>,
        limit: u16,
    ) -> Result<Page<(String, Scanned)>, StoreError> {
        // No key holds a control character.
        let place = |key: &Key| format!("{}\n{}", key.partition, key.sort);
        let start = after.and_then(|place| place.split_once('\n'));
        let start = start.map(|(partition, sort)| {
            Key { partition: partition.into(), sort: sort.into() }.to_item()
        });
        let request = (self.client.scan().table_name(&self.name).consistent_read(true))
            .projection_expression(format!("{PARTITION}, {SORT}, {ENTRY}"))
            .set_exclusive_start_key(start)
            .limit(limit.into());
        let page = Box::pin(request.send()).await.map_err(|error| StoreError::of(&error))?;
        let read = |item: &Item| {
            let key = Key::of_item(item)?;
            let scanned = match key.subject() {
                Some(Subject::Order(id)) => Some(Scanned::Order(id)),
                Some(Subject::Event(id, sequence)) => {
                    (sequence == 1).then_some(Scanned::FirstEvent(id))
                }
                _ if item.contains_key(ENTRY) => Some(Scanned::Entry(read_entry(item)?)),
                _ => key.holder().map(Scanned::Holder),
            };
            Ok(scanned.map(|scanned| (place(&key), scanned)))
        };
        let items = page
            .items()
            .iter()
            .filter_map(|item| read(item).transpose())
            .collect::<Result<_, StoreError>>()?;
        let next = page.last_evaluated_key.as_ref().map(Key::of_item).transpose()?;
        Ok(Page { items, next: next.as_ref().map(place) })
    }
}
