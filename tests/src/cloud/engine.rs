//! What stores the items and judges the conditions. It never conflicts, throttles or lags.

use dynoxide::Database;
use paidonce::local::run_operation;
use serde_json::{Value, json, value::Serializer};

use super::{
    TABLE,
    call::{Answer, ItemKey, key_item},
};

/// Names a second DynamoDB on loopback, to use in place of the embedded one.
const SECOND_OPINION: &str = "PAIDONCE_TEST_DYNAMODB_PORT";

pub enum Engine {
    Embedded(Database),
    /// Its calls block, which keeps the paused clock still. Each has an account of its own.
    Remote {
        agent: ureq::Agent,
        url: String,
        account: u64,
    },
}

impl Engine {
    pub fn new() -> Self {
        let Ok(port) = std::env::var(SECOND_OPINION) else {
            return Self::Embedded(Database::memory().unwrap());
        };
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self::Remote {
            agent: config.build().into(),
            url: format!("http://127.0.0.1:{}", port.parse::<u16>().unwrap()),
            account: fastrand::u64(100_000_000_000..1_000_000_000_000),
        }
    }

    pub fn run(&self, operation: &str, body: &Value) -> Answer {
        match self {
            Self::Embedded(database) => run_operation(database, operation, body, Serializer)
                .map_err(|error| {
                    (error.status_code(), serde_json::from_str(&error.to_json()).unwrap())
                }),
            Self::Remote { agent, url, account } => {
                let scope = format!("{account}/20270101/us-east-1/dynamodb/aws4_request");
                let request = (agent.post(url).content_type("application/x-amz-json-1.0"))
                    .header("x-amz-target", format!("DynamoDB_20120810.{operation}"))
                    .header("authorization", format!("AWS4-HMAC-SHA256 Credential={scope}"));
                let response = request.send(body.to_string()).unwrap();
                let status = response.status().as_u16();
                let body = serde_json::from_reader(response.into_body().into_reader()).unwrap();
                if status == 200 { Ok(body) } else { Err((status, body)) }
            }
        }
    }

    /// The items that exist among `keys`.
    pub fn read(&self, keys: &[ItemKey]) -> Result<Vec<Value>, (u16, Value)> {
        let keys: Vec<Value> = keys.iter().map(key_item).collect();
        let request = json!({ "RequestItems": { TABLE: { "Keys": keys } } });
        let mut answer = self.run("BatchGetItem", &request)?;
        Ok(answer["Responses"][TABLE].as_array_mut().map(std::mem::take).unwrap_or_default())
    }
}
