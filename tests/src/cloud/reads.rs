//! Reads as DynamoDB gives them: in pieces, and never as one snapshot.

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    AwsCall, Cloud, TABLE,
    call::{Answer, error, key_item, key_of},
    writes::expiry_of,
};
use crate::Trouble;

impl Cloud {
    /// An item as a reader sees it, which may be as it was before a transaction now committing.
    fn as_shown(&self, item: Value) -> Option<Value> {
        let is_expired = expiry_of(&item).is_some_and(|at| at < (self.clock)().as_second());
        self.weather.count_if(Trouble::LateExpiry, is_expired);
        let old = self.state().unshown.get(&key_of(&item).unwrap()).cloned();
        self.weather.count_if(Trouble::TornRead, old.is_some());
        old.unwrap_or(Some(item))
    }

    pub(super) async fn read_batch(&self, call: &AwsCall) -> Answer {
        let mut keys = call.batch_keys();
        let is_consistent = call.body["RequestItems"][TABLE]["ConsistentRead"] == true;
        assert!(is_consistent, "the harness has no model of eventually consistent reads");
        self.weather.shuffle(&mut keys);
        let (mut left, mut now): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|it| self.is_hot(&it.0) || self.is_spent(&it.0, false));
        if now.is_empty() {
            return error(400, "ProvisionedThroughputExceededException");
        }
        left.extend(self.split(&mut now, Trouble::UnprocessedKeys));
        let later = self.split(&mut now, Trouble::SpreadRead);
        let read =
            |keys| Ok(self.engine.read(keys)?.into_iter().filter_map(|it| self.as_shown(it)));
        let mut items: Vec<Value> = read(&now)?.collect();
        if !later.is_empty() {
            sleep(self.weather.span(1..=80)).await;
            items.extend(read(&later)?);
        }
        let mut answer = json!({ "Responses": { TABLE: items }, "UnprocessedKeys": {} });
        if !left.is_empty() {
            answer["UnprocessedKeys"][TABLE]["Keys"] = left.iter().map(key_item).collect();
        }
        Ok(answer)
    }

    /// Takes some of the keys away, but not all, if `trouble` strikes.
    pub(super) fn split<T>(&self, keys: &mut Vec<T>, trouble: Trouble) -> Vec<T> {
        if keys.len() > 1 && self.weather.strikes(trouble) {
            return keys.split_off(1 + self.weather.below(keys.len() - 1));
        }
        Vec::new()
    }

    pub(super) fn query(&self, call: &AwsCall) -> Answer {
        let (request, values) = (&call.body, &call.body["ExpressionAttributeValues"]);
        let is_of_index = request["IndexName"].is_string();
        let partition = values[":key"]["S"].as_str().unwrap_or_default();
        let is_hot =
            if is_of_index { self.is_index_hot(partition) } else { self.is_hot(partition) };
        if is_hot || self.is_spent(partition, false) {
            return error(400, "ThrottlingException");
        }
        let mut page = match is_of_index && self.weather.is_simulated() {
            true => self.state().indexes.query(request),
            false => self.engine.run(&call.operation, request)?,
        };
        let mut items = std::mem::take(page["Items"].as_array_mut().unwrap_or(&mut Vec::new()));
        if items.len() > 1 && self.weather.strikes(Trouble::ShortPage) {
            items.truncate(1 + self.weather.below(items.len() - 1));
            let last = items.last().unwrap();
            page["LastEvaluatedKey"] =
                if is_of_index { last.clone() } else { key_item(&key_of(last).unwrap()) };
        } else if !items.is_empty()
            && (!partition.is_empty() || request["ExclusiveStartKey"].is_object())
            && self.weather.strikes(Trouble::EmptyPage)
        {
            items.clear();
            page["LastEvaluatedKey"] = match &request["ExclusiveStartKey"] {
                Value::Null => {
                    json!({ "pk": values[":key"], "sk": values.get(":start").unwrap_or(&values[":key"]) })
                }
                start => start.clone(),
            };
        }
        if !is_of_index {
            items = items.into_iter().filter_map(|item| self.as_shown(item)).collect();
        }
        if page["Items"].is_array() {
            page["Count"] = items.len().into();
            page["Items"] = items.into();
        }
        Ok(page)
    }
}
