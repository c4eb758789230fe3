//! Requests and answers, in the shapes that the four stand-ins share.

use http::{Request, Response};
use jiff::{Timestamp, tz};
use serde_json::Value;

use crate::Fields;

/// A request, taken apart.
pub struct Call<'a> {
    pub request: &'a Request<Vec<u8>>,
    /// The segments after `/sandbox`, unescaped.
    pub path: Vec<String>,
    pub now: Timestamp,
}

impl<'a> Call<'a> {
    pub fn new(request: &'a Request<Vec<u8>>, now: Timestamp) -> Self {
        let segments = request.uri().path().split('/').skip(2);
        let unescape =
            |it| percent_encoding::percent_decode_str(it).decode_utf8_lossy().into_owned();
        Self { request, path: segments.map(unescape).collect(), now }
    }

    /// The method, then the path's segments after the first `skip`, to match on.
    pub fn route(&self, skip: usize) -> Vec<&str> {
        let segments = self.path.iter().skip(skip).map(String::as_str);
        [self.request.method().as_str()].into_iter().chain(segments).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name)?.to_str().ok()
    }

    /// The query's fields and, if the body is a form, the body's.
    pub fn fields(&self) -> Fields {
        let is_form = self.header("content-type").is_some_and(|it| it.contains("urlencoded"));
        let body = if is_form { &self.request.body()[..] } else { &[] };
        let query = self.request.uri().query().unwrap_or_default().as_bytes();
        [query, body]
            .into_iter()
            .flat_map(|it| url::form_urlencoded::parse(it).into_owned())
            .collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(self.request.body()).unwrap_or_default()
    }
}

fn respond(status: u16, content_type: &str, body: Vec<u8>) -> Response<Vec<u8>> {
    let response = Response::builder().status(status).header("content-type", content_type);
    response.body(body).expect("the status and header are valid")
}

pub fn text(status: u16, body: &str) -> Response<Vec<u8>> {
    respond(status, "text/plain; charset=utf-8", body.into())
}

pub fn json(status: u16, body: &impl ToString) -> Response<Vec<u8>> {
    respond(status, "application/json; charset=utf-8", body.to_string().into())
}

pub fn file(bytes: Option<Vec<u8>>) -> Response<Vec<u8>> {
    bytes.map_or_else(
        || text(404, "there is no such file"),
        |it| respond(200, "application/octet-stream", it),
    )
}

/// The fields of a flat JSON object, as text.
pub fn flat(object: &Value) -> Fields {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let fields = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (name.clone(), text(value))).collect()
}

/// `a=1&b=2`, sorted and unescaped, without empty values and the names in `except`.
pub fn joined(fields: &Fields, except: &[&str]) -> String {
    let kept =
        fields.iter().filter(|(name, value)| !value.is_empty() && !except.contains(&name.as_str()));
    kept.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

pub fn in_china(at: Timestamp, format: &str) -> String {
    tz::offset(8).to_datetime(at).strftime(format).to_string()
}

/// `1234` as `12.34`.
pub fn hundredths(amount: i64) -> String {
    format!("{}{}.{:02}", if amount < 0 { "-" } else { "" }, amount.abs() / 100, amount.abs() % 100)
}

/// `12.34` as `1234`. There must be exactly two decimals.
pub fn from_hundredths(text: &str) -> Option<i64> {
    let (whole, cents) = text.split_once('.').filter(|(_, cents)| cents.len() == 2)?;
    format!("{whole}{cents}").parse().ok()
}
