//! Deflating the larger items. DynamoDB charges for each started kilobyte of an item on every
//! write, and twice that in a transaction.

use std::io::{Read, Write};

use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};
use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};

use crate::{
    StoreError,
    attribute::{BODY, DATA, PACKED},
    record::{Item, read_text},
};

const WRITE_UNIT_BYTES: usize = 1024;
/// The quickest that still gives base64 and hex their shorter codes.
const LEVEL: Compression = Compression::new(2);

/// A number counts as its digits, which is never too little.
fn size(item: &Item) -> usize {
    let size = |value: &AttributeValue| match value {
        AttributeValue::S(text) | AttributeValue::N(text) => text.len(),
        _ => 0,
    };
    item.iter().map(|(name, value)| name.len() + size(value)).sum()
}

/// Adds a record's JSON and its bytes to an item, packed if it would not fit in one unit.
pub(crate) fn put_contents(item: &mut Item, json: String, body: &[u8]) {
    let binary = |bytes| AttributeValue::B(Blob::new::<Vec<u8>>(bytes));
    if size(item) + DATA.len() + json.len() + BODY.len() + body.len() <= WRITE_UNIT_BYTES {
        item.insert(DATA.into(), AttributeValue::S(json));
        item.extend((!body.is_empty()).then(|| (BODY.into(), binary(body.into()))));
        return;
    }
    // The JSON is on one line, so the first line feed ends it.
    let mut encoder = DeflateEncoder::new(Vec::new(), LEVEL);
    let written = encoder.write_all(&[json.as_bytes(), b"\n", body].concat());
    let packed = written.and_then(|()| encoder.finish()).expect("memory takes any write");
    item.insert(PACKED.into(), binary(packed));
}

/// The JSON and the bytes that an item holds.
pub(crate) fn contents(item: &Item) -> Result<(Vec<u8>, Vec<u8>), StoreError> {
    let binary = |name| item.get(name).and_then(|it| it.as_b().ok()).map(Blob::as_ref);
    let Some(packed) = binary(PACKED) else {
        return Ok((read_text(item, DATA)?.into(), binary(BODY).unwrap_or_default().into()));
    };
    let mut json = Vec::new();
    DeflateDecoder::new(packed).read_to_end(&mut json).map_err(StoreError::broken)?;
    let end = json.iter().position(|byte| *byte == b'\n');
    let body = json.split_off(end.map_or(json.len(), |end| end + 1));
    Ok((json, body))
}
