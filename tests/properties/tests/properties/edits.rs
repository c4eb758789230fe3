//! Ways to damage a good input a little, which gets further into a parser than noise does.

use paidonce_sandbox::Channel;
use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};

pub fn channel() -> impl Strategy<Value = Channel> {
    prop::sample::select(&Channel::ALL[..])
}

/// Replaces a few bytes at one place with a few others.
#[derive(Debug, Clone)]
pub struct Splice(Index, usize, Vec<u8>);

pub fn splice() -> impl Strategy<Value = Splice> {
    let marks = prop::sample::select(&br#"0123456789&=%+<>/"'{}[],:.-\ "#[..]);
    let bytes = prop::collection::vec(prop_oneof![any::<u8>(), marks], 0..4);
    (any::<Index>(), 0..4_usize, bytes).prop_map(|(at, cut, bytes)| Splice(at, cut, bytes))
}

impl Splice {
    pub fn apply(&self, mut text: Vec<u8>) -> Vec<u8> {
        let start = self.0.index(text.len() + 1);
        text.splice(start..text.len().min(start + self.1), self.2.clone());
        text
    }
}

/// Gives any one part of a JSON document an awkward value.
#[derive(Debug, Clone)]
pub struct Swap(Index, Value);

pub fn swap() -> impl Strategy<Value = Swap> {
    let awkward = json!([
        null,
        true,
        [],
        {},
        [[]],
        0,
        -1,
        1,
        4001,
        0.5,
        1e30,
        i64::MAX,
        i64::MIN,
        u64::MAX,
        1_000_000_000_000_000_i64,
        "",
        " ",
        "0",
        "-1",
        "0.001",
        "1e3",
        "40.01",
        "9".repeat(40),
        "x".repeat(200_000),
        "订单",
        "\0",
        "a&b=c",
        "]]>",
        "JPY",
        "xau",
        "SUCCESS",
        "succeeded",
        "9999-12-30T00:00:00Z",
        "-009999-01-03T00:00:00Z",
        "9999-12-30 00:00:00",
        253_402_207_200_i64,
    ]);
    let awkward = prop::sample::select(awkward.as_array().unwrap().clone());
    let value = prop_oneof![4 => awkward, 1 => any::<String>().prop_map(Value::from)];
    (any::<Index>(), value).prop_map(|(at, value)| Swap(at, value))
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    found.push(at.into());
    for (name, field) in value.as_object().into_iter().flatten() {
        pointers(field, &format!("{at}/{}", name.replace('~', "~0").replace('/', "~1")), found);
    }
    for (position, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, &format!("{at}/{position}"), found);
    }
}

impl Swap {
    pub fn apply(&self, mut document: Value) -> Value {
        let mut all = Vec::new();
        pointers(&document, "", &mut all);
        *document.pointer_mut(self.0.get::<String>(&all)).unwrap() = self.1.clone();
        document
    }
}
