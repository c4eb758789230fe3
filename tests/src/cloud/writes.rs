//! Writes as DynamoDB takes them: a transaction holds its items, and whatever meets it fails.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    AwsCall, Cloud, TABLE,
    call::{Answer, ItemKey, error, key_item, key_of},
};
use crate::Trouble;

/// The physical partitions of the table and of its indexes, any of which can be hot.
pub const PARTITIONS: u8 = 8;
const CALM_HOLD: Duration = Duration::from_millis(20);
const EXPIRY_DELAY_SECONDS_MAX: i64 = 3 * 24 * 3600;

fn partition_of(key: &str) -> u8 {
    key.bytes().fold(0, |hash: u8, byte| hash.wrapping_mul(31).wrapping_add(byte)) % PARTITIONS
}

pub fn expiry_of(item: &Value) -> Option<i64> {
    item["expires"]["N"].as_str()?.parse().ok()
}

impl Cloud {
    pub(super) fn is_hot(&self, partition_key: &str) -> bool {
        self.weather.meets_spell(Trouble::HotPartition, partition_of(partition_key))
    }

    pub(super) fn is_index_hot(&self, partition_key: &str) -> bool {
        self.weather.meets_spell(Trouble::HotIndex, partition_of(partition_key))
    }

    /// Why one item cannot be written now, whatever its condition says.
    fn obstacle(&self, item: &Value) -> Option<&'static str> {
        let key = key_of(item).unwrap();
        // Leaving an index is a write to it, as entering is.
        let mut indexed = self.state().indexes.partitions_of(&key);
        indexed.extend(
            ["due_key", "list_key", "journal_key"]
                .iter()
                .filter_map(|it| item[it]["S"].as_str().map(Into::into)),
        );
        let held_as = self.held_as(key.clone());
        if self.state().held.contains(&held_as) {
            Some("TransactionConflict")
        } else if self.is_hot(&key.0)
            || indexed.iter().any(|it| self.is_index_hot(it))
            || indexed.iter().chain([&key.0]).any(|it| self.is_spent(it, true))
        {
            Some("ThrottlingError")
        } else {
            None
        }
    }

    pub(super) fn put(&self, call: &AwsCall) -> Answer {
        match self.obstacle(call.written().next().unwrap()) {
            None => self.commit(call),
            Some("ThrottlingError") => error(400, "ThrottlingException"),
            Some(_) => {
                self.weather.count_if(Trouble::PutMeetsTransaction, true);
                error(400, "TransactionConflictException")
            }
        }
    }

    pub(super) fn put_batch(&self, call: &AwsCall) -> Answer {
        let is_taken = |put: &Value| self.obstacle(&put["PutRequest"]["Item"]).is_none();
        let (mut taken, mut left): (Vec<_>, Vec<_>) = call.body["RequestItems"][TABLE]
            .as_array()
            .unwrap()
            .iter()
            .cloned()
            .partition(is_taken);
        if taken.is_empty() {
            return error(400, "ProvisionedThroughputExceededException");
        }
        left.extend(self.split(&mut taken, Trouble::UnprocessedKeys));
        self.commit(&AwsCall {
            operation: call.operation.clone(),
            body: json!({ "RequestItems": { TABLE: taken } }),
        })?;
        Ok(
            json!({ "UnprocessedItems": if left.is_empty() { json!({}) } else { json!({ TABLE: left }) } }),
        )
    }

    pub(super) async fn transact(&self, call: &AwsCall) -> Answer {
        let obstacles: Vec<_> = call.written().map(|item| self.obstacle(item)).collect();
        // One that is going to be cancelled still holds the items that it has reached.
        let mut keys = call.written_keys();
        let mut obstructed = obstacles.iter().map(Option::is_some);
        keys.retain(|_| obstructed.next() == Some(false));
        let held = Vec::from_iter(keys.iter().map(|key| self.held_as(key.clone())));
        self.state().held.extend(held.clone());
        sleep(if self.weather.is_simulated() { self.weather.span(10..=25) } else { CALM_HOLD })
            .await;
        let answer = match obstacles.iter().any(Option::is_some) {
            true => self.cancel(call, &obstacles),
            false => self.commit_transaction(call, &keys).await,
        };
        for key in &held {
            self.state().held.remove(key);
        }
        answer
    }

    async fn commit_transaction(&self, call: &AwsCall, keys: &[ItemKey]) -> Answer {
        let before = self.weather.strikes(Trouble::SlowCommit).then(|| self.engine.read(keys));
        let answer = self.commit(call)?;
        if let Some(before) = before {
            self.show_slowly(keys.to_vec(), &before?).await;
        }
        Ok(answer)
    }

    /// Keeps the items of a committed transaction as they were `before`, then shows each in turn.
    async fn show_slowly(&self, mut keys: Vec<ItemKey>, before: &[Value]) {
        self.weather.shuffle(&mut keys);
        for key in &keys[1..] {
            let old = before.iter().find(|item| key_of(item).as_ref() == Some(key));
            self.state().unshown.insert(key.clone(), old.cloned());
        }
        for key in &keys[1..] {
            sleep(self.weather.span(1..=20)).await;
            self.state().unshown.remove(key);
        }
    }

    /// Gives each action its reason. Those without an obstacle have their conditions judged, by
    /// trying the transaction with one more action that cannot pass.
    fn cancel(&self, call: &AwsCall, obstacles: &[Option<&str>]) -> Answer {
        let mut doomed = call.body.clone();
        doomed["TransactItems"].as_array_mut().unwrap().push(json!({ "ConditionCheck": {
            "TableName": TABLE,
            "Key": key_item(&("nowhere".into(), "nothing".into())),
            "ConditionExpression": "attribute_exists(pk)",
        }}));
        let (_, judged) = self.engine.run("TransactWriteItems", &doomed).unwrap_err();
        let code = |position: usize| {
            let judged = judged["CancellationReasons"][position]["Code"].as_str();
            obstacles[position].or(judged).unwrap_or("None")
        };
        let codes: Vec<&str> = (0..obstacles.len()).map(code).collect();
        let kinds: BTreeSet<_> = codes.iter().filter(|code| **code != "None").collect();
        self.weather.count_if(Trouble::Conflict, codes.contains(&"TransactionConflict"));
        self.weather.count_if(Trouble::MixedReasons, kinds.len() > 1);
        let reasons: Vec<Value> = codes.iter().map(|code| json!({ "Code": code })).collect();
        Err((
            400,
            json!({ "__type": "TransactionCanceledException", "CancellationReasons": reasons }),
        ))
    }

    fn commit(&self, call: &AwsCall) -> Answer {
        let answer = self.engine.run(&call.operation, &call.body)?;
        for item in call.written() {
            let mut state = self.state();
            state.indexes.write(item, &self.weather);
            if let Some(at) = expiry_of(item) {
                let at = at + self.weather.between(0..=EXPIRY_DELAY_SECONDS_MAX);
                state.expiring.insert((at, key_of(item).unwrap()));
            }
        }
        Ok(answer)
    }

    /// Deletes the items whose TTL DynamoDB has got round to, unless they were given a later one.
    pub(super) fn sweep_expired(&self) {
        let (mut state, now) = (self.state(), (self.clock)().as_second());
        while state.expiring.first().is_some_and(|(at, _)| *at <= now) {
            let key = key_item(&state.expiring.pop_first().unwrap().1);
            let request = json!({
                "TableName": TABLE, "Key": key, "ConditionExpression": "expires <= :now",
                "ExpressionAttributeValues": { ":now": { "N": now.to_string() } },
            });
            if self.engine.run("DeleteItem", &request).is_ok() {
                state.indexes.write(&key, &self.weather);
            }
        }
    }
}
