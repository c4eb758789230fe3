//! A call to AWS and its answer, as JSON.

use std::{fmt, io::Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

/// An item's partition and sort keys.
pub type ItemKey = (String, String);

pub fn key_of(item: &Value) -> Option<ItemKey> {
    Some((item["pk"]["S"].as_str()?.into(), item["sk"]["S"].as_str()?.into()))
}

pub fn key_item((partition, sort): &ItemKey) -> Value {
    json!({ "pk": { "S": partition }, "sk": { "S": sort } })
}

/// The same item with its JSON in `data`, and any bytes in `body`, even if it was packed.
pub fn unpacked(mut item: Value) -> Value {
    if let Some(packed) = item.as_object_mut().unwrap().remove("packed") {
        let (packed, mut whole) =
            (STANDARD.decode(packed["B"].as_str().unwrap()).unwrap(), Vec::new());
        flate2::read::DeflateDecoder::new(&packed[..]).read_to_end(&mut whole).unwrap();
        let end = whole.iter().position(|byte| *byte == b'\n').unwrap();
        item["data"] = json!({ "S": str::from_utf8(&whole[..end]).unwrap() });
        item["body"] = json!({ "B": STANDARD.encode(&whole[end + 1..]) });
    }
    item
}

/// One call to AWS, as the hook and the log see it.
#[derive(Debug, Clone)]
pub struct AwsCall {
    /// Such as `PutItem` or `SendMessage`.
    pub operation: String,
    /// The request.
    pub body: Value,
}

impl AwsCall {
    /// What it writes: the whole item for a put, and only the key for an update.
    pub(super) fn written(&self) -> impl Iterator<Item = &Value> {
        let actions = self.body["TransactItems"].as_array().into_iter().flatten();
        let items = actions.flat_map(|it| [&it["Put"]["Item"], &it["Update"]["Key"]]);
        let batch = self.body["RequestItems"][super::TABLE].as_array().into_iter().flatten();
        let plain = batch
            .map(|it| &it["PutRequest"]["Item"])
            .chain([&self.body["Item"], &self.body["Key"]]);
        items.chain(plain).filter(|it| !it.is_null())
    }

    /// The partition and sort keys of the items that it writes.
    pub fn written_keys(&self) -> Vec<ItemKey> {
        self.written().filter_map(key_of).collect()
    }

    /// The keys that it reads in a batch.
    pub(super) fn batch_keys(&self) -> Vec<ItemKey> {
        let keys = self.body["RequestItems"][super::TABLE]["Keys"].as_array();
        keys.into_iter().flatten().filter_map(key_of).collect()
    }

    pub(super) fn is_write(&self) -> bool {
        self.operation == "SendMessage" || self.written().next().is_some()
    }
}

impl fmt::Display for AwsCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.operation)?;
        for (partition, sort) in self.written_keys().iter().chain(&self.batch_keys()).take(12) {
            write!(formatter, " {}/{sort:.16}", partition.trim_start_matches("NAME#"))?;
        }
        let partition = &self.body["ExpressionAttributeValues"][":key"]["S"];
        let subject = partition.as_str().or(self.body["MessageBody"].as_str());
        subject.iter().try_for_each(|subject| write!(formatter, " {subject}"))
    }
}

/// The body of a success, or the status and body of a failure.
pub type Answer = Result<Value, (u16, Value)>;

pub fn error(status: u16, code: &str) -> Answer {
    Err((status, json!({ "__type": code, "message": "injected" })))
}
