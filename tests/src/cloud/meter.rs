//! What DynamoDB and SQS would charge for, and the limits of a partition.
//!
//! The table is taken to be warmed, so that each partition key can have a partition to itself.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::{
    AwsCall, Cloud, TABLE,
    call::{Answer, ItemKey, key_of},
};

/// A partition gives 1,000 write units and 3,000 read units a second.
const WRITE_TIME: Duration = Duration::from_millis(1);
const READ_TIME: Duration = Duration::from_nanos(333_334);
/// How far a partition may run ahead of that.
const BURST: Duration = Duration::from_millis(250);

/// What has been used.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// Write units of the table.
    pub table_writes: u32,
    /// Write units of its indexes.
    pub index_writes: u32,
    /// Halves of a read unit, which is what a small query of an index costs.
    pub half_reads: u32,
    /// The bytes that the table has grown by.
    pub stored_bytes: i64,
    /// Messages sent.
    pub messages: u32,
    /// Transactions sent.
    pub transactions: u32,
    /// Those that were cancelled.
    pub cancelled: u32,
}

/// An item's size, and its entries in the indexes: partition key, sort key and what is projected.
#[derive(Clone, Default)]
struct Stored {
    bytes: u32,
    entries: Vec<[String; 3]>,
}

#[derive(Default)]
pub struct Meter {
    usage: Usage,
    items: BTreeMap<ItemKey, Stored>,
    /// Until when each partition's writes, or reads, are spent.
    spent: BTreeMap<(String, bool), Instant>,
}

fn bytes_of(item: &Value) -> u32 {
    let size = |(name, value): (&String, &Value)| {
        let size = |kind: &str| value[kind].as_str().map_or(0, str::len);
        name.len() + size("S") + size("B") * 3 / 4 + size("N").div_ceil(2) + size("N").min(1)
    };
    item.as_object().unwrap().iter().map(size).sum::<usize>().try_into().unwrap()
}

fn stored(item: &Value) -> Stored {
    let entry = |index: &str| {
        let [key, at, entry] = ["key", "at", "entry"].map(|part| &item[format!("{index}_{part}")]);
        Some([key["S"].as_str()?.into(), at.to_string(), entry.to_string()])
    };
    Stored {
        bytes: bytes_of(item),
        entries: ["due", "list", "journal"].into_iter().filter_map(entry).collect(),
    }
}

impl Meter {
    fn spend(&mut self, partition: &str, is_write: bool, units: u32) {
        let until = self.spent.entry((partition.into(), is_write)).or_insert_with(Instant::now);
        *until =
            (*until).max(Instant::now()) + if is_write { WRITE_TIME } else { READ_TIME } * units;
    }

    /// A write that fails is charged for too, but changes no index.
    fn write(&mut self, item: &Value, times: u32, has_effect: bool) {
        let (key, new) = (key_of(item).unwrap(), stored(item));
        let old = self.items.get(&key).cloned().unwrap_or_default();
        let units = new.bytes.max(old.bytes).div_ceil(1024) * times;
        self.usage.table_writes += units;
        self.spend(&key.0, true, units);
        if !has_effect {
            return;
        }
        let left = old.entries.iter().filter(|it| !new.entries.contains(it));
        for entry in left.chain(new.entries.iter().filter(|it| !old.entries.contains(it))) {
            let bytes = entry.iter().chain([&key.0, &key.1]).map(String::len).sum::<usize>();
            let units = u32::try_from(bytes.div_ceil(1024)).unwrap();
            self.usage.index_writes += units;
            self.spend(&entry[0], true, units);
        }
        self.usage.stored_bytes += i64::from(new.bytes) - i64::from(old.bytes);
        self.items.insert(key, new);
    }

    fn read(&mut self, partition: &str, bytes: u32, is_consistent: bool) {
        let units = bytes.div_ceil(4096).max(1);
        self.usage.half_reads += units << u8::from(is_consistent);
        self.spend(partition, false, units);
    }

    pub fn count(&mut self, call: &AwsCall, answer: &Answer) {
        let (request, is_transaction) = (&call.body, call.operation == "TransactWriteItems");
        self.usage.messages += u32::from(call.operation == "SendMessage");
        self.usage.transactions += u32::from(is_transaction);
        self.usage.cancelled += u32::from(is_transaction && answer.is_err());
        call.written()
            .for_each(|item| self.write(item, 1 + u32::from(is_transaction), answer.is_ok()));
        let Ok(answer) = answer else { return };
        let unprocessed = answer["UnprocessedKeys"][TABLE]["Keys"].as_array().into_iter().flatten();
        let unprocessed = Vec::from_iter(unprocessed.filter_map(key_of));
        for key in call.batch_keys().iter().filter(|key| !unprocessed.contains(key)) {
            self.read(&key.0, self.items.get(key).map_or(0, |it| it.bytes), true);
        }
        if let Some(partition) = request["ExpressionAttributeValues"][":key"]["S"].as_str() {
            let bytes = answer["Items"].as_array().into_iter().flatten().map(bytes_of).sum();
            self.read(partition, bytes, request["ConsistentRead"] == true);
        }
    }
}

impl Cloud {
    /// From now on calls are counted, take as long as on AWS, and meet its partitions' limits.
    pub fn start_meter(&self) {
        self.state().meter = Some(Meter::default());
    }

    /// What has been used since this was last asked.
    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut self.state().meter.as_mut().unwrap().usage)
    }

    /// Has all of a SKU's slots conflict, as if they were one item.
    pub fn merge_slots(&self) {
        self.state().has_merged_slots = true;
    }

    /// The item that a transaction holds in order to write `key`.
    pub(super) fn held_as(&self, key: ItemKey) -> ItemKey {
        let sku = key.0.strip_prefix("SLOT#").and_then(|rest| rest.split_once('#'));
        match sku.filter(|_| self.state().has_merged_slots) {
            Some((_, sku)) => (sku.into(), key.1),
            None => key,
        }
    }

    pub(super) fn is_spent(&self, partition: &str, is_write: bool) -> bool {
        let state = self.state();
        let until = state.meter.as_ref().and_then(|it| it.spent.get(&(partition.into(), is_write)));
        until.is_some_and(|until| *until > Instant::now() + BURST)
    }

    /// How long a call is under way, besides the time that a transaction holds its items. For
    /// DynamoDB the median and the 99th percentile are a public benchmark's; SQS's are a guess.
    pub(super) fn aws_time(&self, call: &AwsCall) -> Option<Duration> {
        self.state().meter.as_ref()?;
        let (median_ms, p99_ms) = match call.operation.as_str() {
            "TransactWriteItems" => (5, 73),
            "SendMessage" => (15, 50),
            _ => (8, 16),
        };
        Some(self.weather.span(match self.weather.below(100) {
            ..50 => median_ms * 3 / 4..=median_ms,
            50..99 => median_ms..=p99_ms,
            _ => p99_ms..=p99_ms * 3,
        }))
    }
}
