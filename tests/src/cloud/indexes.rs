//! Indexes that lag. Each item's changes reach them in order, but at no promised time.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::call::{ItemKey, key_item, key_of};
use crate::{Trouble, Weather};

const INDEXES: [&str; 3] = ["due", "list", "journal"];
const LAG_MAX: Duration = Duration::from_secs(120);

/// An index's name and one of its partition keys.
type Partition = (&'static str, String);
/// A sort key as text that sorts rightly, then the item's own key.
type Position = (String, ItemKey);

#[derive(Default)]
pub struct Indexes {
    entries: BTreeMap<Partition, BTreeMap<Position, Value>>,
    /// Where each item is in them.
    places: BTreeMap<ItemKey, Vec<(Partition, Position)>>,
    /// The keys of written items, by when the indexes take them.
    coming: BTreeMap<(Instant, u64), Value>,
    last_coming: BTreeMap<ItemKey, Instant>,
    writes: u64,
}

fn sortable(value: &Value) -> Option<String> {
    let number = value["N"].as_str().map(|digits| format!("{digits:0>20}"));
    number.or_else(|| value["S"].as_str().map(Into::into))
}

fn position(index: &str, item: &Value) -> Option<Position> {
    Some((sortable(&item[format!("{index}_at")])?, key_of(item)?))
}

impl Indexes {
    pub fn write(&mut self, item: &Value, weather: &Weather) {
        let key = key_of(item).unwrap();
        let mut keys = key_item(&key);
        for name in
            INDEXES.iter().flat_map(|it| ["key", "at", "entry"].map(|part| format!("{it}_{part}")))
        {
            item.get(&name).into_iter().for_each(|value| keys[&name] = value.clone());
        }
        let is_indexed = keys.as_object().unwrap().len() > 2;
        if !is_indexed && !self.last_coming.contains_key(&key) {
            return;
        }
        let lag = weather.strikes(Trouble::IndexLag).then(|| weather.up_to(LAG_MAX));
        let at = self.last_coming.entry(key).or_insert_with(Instant::now);
        *at = (*at).max(Instant::now() + lag.unwrap_or_default());
        self.writes += 1;
        self.coming.insert((*at, self.writes), keys);
    }

    /// The partition keys under which the indexes have an item.
    pub fn partitions_of(&mut self, key: &ItemKey) -> Vec<String> {
        self.catch_up();
        self.places
            .get(key)
            .into_iter()
            .flatten()
            .map(|((_, partition), _)| partition.clone())
            .collect()
    }

    fn catch_up(&mut self) {
        while let Some(next) = self.coming.first_entry().filter(|it| it.key().0 <= Instant::now()) {
            let keys = next.remove();
            let places = self.places.entry(key_of(&keys).unwrap()).or_default();
            for (partition, position) in places.drain(..) {
                self.entries.get_mut(&partition).unwrap().remove(&position);
            }
            for index in INDEXES {
                let Some(position) = position(index, &keys) else { continue };
                let partition = (index, sortable(&keys[format!("{index}_key")]).unwrap());
                places.push((partition.clone(), position.clone()));
                self.entries.entry(partition).or_default().insert(position, keys.clone());
            }
        }
    }

    /// Answers a `Query` whose condition is `KEY = :value`, perhaps with one on the sort key.
    pub fn query(&mut self, request: &Value) -> Value {
        self.catch_up();
        let index = INDEXES.into_iter().find(|it| request["IndexName"] == *it).unwrap();
        let words: Vec<_> =
            request["KeyConditionExpression"].as_str().unwrap().split(' ').collect();
        let value = |name: &str| sortable(&request["ExpressionAttributeValues"][name]).unwrap();
        let is_in_range = |at: &String| match words[3..] {
            [] => true,
            ["AND", _, "<=", bound] => *at <= value(bound),
            ["AND", _, ">", bound] => *at > value(bound),
            ["AND", _, "BETWEEN", low, "AND", high] => (value(low)..=value(high)).contains(at),
            _ => panic!("the model of the indexes cannot read {words:?}"),
        };
        let start = position(index, &request["ExclusiveStartKey"]).unwrap_or_default();
        let limit = request["Limit"].as_u64().map_or(usize::MAX, |it| it.try_into().unwrap());
        let entries = self.entries.get(&(index, value(words[2]))).into_iter();
        let items: Vec<&Value> = (entries.flat_map(|it| it.range(start.clone()..)))
            .filter(|(position, _)| **position != start && is_in_range(&position.0))
            .map(|(_, keys)| keys)
            .take(limit)
            .collect();
        json!({ "Items": items, "LastEvaluatedKey": items.last().filter(|_| items.len() == limit) })
    }

    /// The earliest due time in the due index, in milliseconds. While it lags, that is unknown,
    /// and given as zero.
    pub fn first_due(&mut self) -> Option<i64> {
        self.catch_up();
        let due = self.entries.iter().filter(|((index, _), _)| *index == "due");
        let firsts = due.filter_map(|(_, entries)| entries.keys().next()?.0.parse().ok());
        firsts.chain((!self.coming.is_empty()).then_some(0)).min()
    }
}
