//! The two sparse indexes: unfinished work by due time, and the lists that people read.
//!
//! Both are sharded, since one partition key with a rising time takes about 1,000 writes a second
//! and then throttles the table itself. Both lag, so they hold keys only, and whoever uses an
//! entry reads the item again.

use jiff::Timestamp;
use paidonce_domain::{digest, word};
use serde::Serialize;

use crate::{
    Job, Key, Record, StoreError, Table,
    attribute::{DUE_AT, DUE_INDEX, DUE_KEY, LIST_AT, LIST_INDEX, LIST_KEY},
    key::Subject,
    record::{Item, decode, number, read_number, read_text, text},
    table::collect,
};

/// Each notice enters and leaves the index once, so this carries 16,000 notices a second.
const DUE_SHARDS: u8 = 32;
const LIST_SHARDS: u8 = 8;
const COUNTED_PER_SHARD_MAX: u16 = 1000;
const DUE_PAGE_ENTRIES: i32 = 100;

/// A kind of unfinished work. Each has its own shards, so that a backlog of one starves no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DueKind {
    /// A notice to apply.
    Notice,
    /// An order to ask about, or to expire.
    Order,
    /// A call to a channel.
    Call,
    /// An event to send to the shop.
    Delivery,
    /// A bill or an audit.
    Long,
}

impl DueKind {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Notice, Self::Order, Self::Call, Self::Delivery, Self::Long];

    /// How many shards it has.
    pub fn shards(self) -> u8 {
        if self == Self::Long { 1 } else { DUE_SHARDS }
    }
}

/// A list that people read, oldest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum List {
    /// Cases that need a person.
    OpenCases,
    /// Cases that have ended.
    ResolvedCases,
    /// Notices whose order or payment is unknown.
    WaitingNotices,
    /// Genuine notices that are not our money.
    IgnoredNotices,
    /// Notices that failed verification.
    RefusedNotices,
    /// Events that an endpoint was given up on.
    FailedEvents,
}

/// A piece of work whose time has come.
#[derive(Debug, Clone)]
pub struct Due {
    /// What to do.
    pub job: Job,
    /// Since when.
    pub at: Timestamp,
}

/// Where a read of one due shard left off.
#[derive(Debug, Clone)]
pub struct DueCursor(Item);

/// Part of a list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// The entries.
    pub items: Vec<T>,
    /// What to pass as `after` for more. A page can be short, or empty, and still have one.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// The same page with its entries in another form.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

pub(crate) fn shard_of(key: &Key, shards: u8) -> (u8, String) {
    let digest = digest(&[&key.partition, &key.sort]);
    (u8::from_str_radix(&digest[..2], 16).expect("a digest is hex") % shards, digest)
}

/// The partition key of one shard of a list, or of a kind of due work.
pub(crate) fn partition(name: impl Serialize, shard: u8) -> String {
    format!("{}#{shard}", word(name))
}

pub(crate) fn due_key(kind: DueKind, key: &Key) -> String {
    partition(kind, shard_of(key, kind.shards()).0)
}

impl List {
    /// A position in any list that comes just before all entries of time `at`.
    pub fn position_before(at: Timestamp) -> String {
        format!("{:015}", at.as_millisecond().max(0))
    }
}

pub(crate) fn list_keys(list: List, at: Timestamp, key: &Key) -> (String, String) {
    let (shard, digest) = shard_of(key, LIST_SHARDS);
    (partition(list, shard), position(at, &digest))
}

pub(crate) fn position(at: Timestamp, digest: &str) -> String {
    format!("{}-{}", List::position_before(at), &digest[..16])
}

impl Table {
    /// A page of one shard's work that was due by `until`, oldest first.
    pub async fn due(
        &self,
        kind: DueKind,
        shard: u8,
        until: Timestamp,
        after: Option<DueCursor>,
    ) -> Result<(Vec<Due>, Option<DueCursor>), StoreError> {
        let query = (self.client.query().table_name(&self.name).index_name(DUE_INDEX))
            .key_condition_expression(format!("{DUE_KEY} = :key AND {DUE_AT} <= :until"))
            .expression_attribute_values(":key", text(partition(kind, shard)))
            .expression_attribute_values(":until", number(until.as_millisecond()))
            .set_exclusive_start_key(after.map(|cursor| cursor.0))
            .limit(DUE_PAGE_ENTRIES);
        let page = Box::pin(query.send()).await.map_err(|error| StoreError::of(&error))?;
        let due = |item: &Item| {
            let job = match Key::of_item(item).ok()?.subject()? {
                Subject::Notice(notice) => Job::Apply { notice, links: Vec::new() },
                Subject::Order(order) => Job::Tend { order },
                Subject::Event(order, sequence) => Job::Deliver { order, sequence, endpoint: None },
                Subject::Bill(account, day) => Job::Bill { account, day, runs: 0 },
                Subject::Audit(audit) => Job::Audit { audit, runs: 0 },
            };
            Some(Due { job, at: Timestamp::from_millisecond(read_number(item, DUE_AT)?).ok()? })
        };
        Ok((page.items().iter().filter_map(due).collect(), page.last_evaluated_key.map(DueCursor)))
    }

    /// How many entries a list has, counting up to some thousands and no further.
    pub async fn count(&self, list: List) -> Result<i64, StoreError> {
        let entries = |shard| {
            let query = (self.client.query().table_name(&self.name).index_name(LIST_INDEX))
                .key_condition_expression(format!("{LIST_KEY} = :key"))
                .expression_attribute_values(":key", text(partition(list, shard)))
                .limit(COUNTED_PER_SHARD_MAX.into());
            collect(query, COUNTED_PER_SHARD_MAX.into())
        };
        let shards = futures::future::try_join_all((0..LIST_SHARDS).map(entries)).await?;
        Ok(shards.iter().map(Vec::len).sum::<usize>().try_into().unwrap_or(i64::MAX))
    }

    /// Up to `limit` records of a list that come after the position `after`.
    pub async fn list<R: Record>(
        &self,
        list: List,
        after: Option<&str>,
        limit: u8,
    ) -> Result<Page<R>, StoreError> {
        let wanted = usize::from(limit);
        let shards = (0..LIST_SHARDS).map(|shard| {
            let query = (self.client.query().table_name(&self.name).index_name(LIST_INDEX))
                .key_condition_expression(format!("{LIST_KEY} = :key AND {LIST_AT} > :after"))
                .expression_attribute_values(":key", text(partition(list, shard)))
                .expression_attribute_values(":after", text(after.unwrap_or("0")))
                .limit(i32::from(limit) + 1);
            collect(query, wanted + 1)
        });
        let entries = futures::future::try_join_all(shards).await?.concat();
        let entry = |item| Ok((read_text(item, LIST_AT)?.to_owned(), Key::of_item(item)?));
        let mut entries = entries.iter().map(entry).collect::<Result<Vec<_>, StoreError>>()?;
        entries.sort();
        let next = (entries.len() > wanted).then(|| entries[wanted - 1].0.clone());
        let mut unit = self.begin();
        entries.truncate(wanted);
        unit.load(entries.iter().map(|(_, key)| key.clone()).collect()).await?;
        let mut items = Vec::new();
        for (position, key) in &entries {
            let is_current = |item: &&Item| read_text(item, LIST_AT).is_ok_and(|at| at == position);
            let record: Option<R> = unit.item(key).filter(is_current).map(decode).transpose()?;
            items.extend(record.filter(|it| it.listed().is_some_and(|(now_in, _)| now_in == list)));
        }
        Ok(Page { items, next })
    }
}
