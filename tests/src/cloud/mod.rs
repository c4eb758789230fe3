//! AWS without sockets: an HTTP client for the SDK that answers from memory.
//!
//! Every call takes a few virtual milliseconds, so concurrent handlers really interleave, and a
//! transaction holds its items for a while, so overlapping ones conflict as they do on AWS.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use aws_smithy_runtime_api::client::{
    http::{
        HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
    },
    orchestrator::{HttpRequest, HttpResponse},
    runtime_components::RuntimeComponents,
};
use dynoxide::Database;
use paidonce::local::schema::TABLE;
use paidonce_domain::digest;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::sleep};

use crate::{
    queue::Queue,
    roles::{self, Grant},
};

const TRANSACTION_HOLD: Duration = Duration::from_millis(20);

/// One call to AWS, as the hook and the log see it.
#[derive(Debug, Clone)]
pub struct AwsCall {
    /// Such as `PutItem` or `SendMessage`.
    pub operation: String,
    /// The request.
    pub body: Value,
}

impl AwsCall {
    /// The partition and sort keys of the items that it writes.
    pub fn written_keys(&self) -> Vec<(String, String)> {
        let actions = self.body["TransactItems"].as_array().into_iter().flatten();
        let items = actions
            .flat_map(|it| [&it["Put"]["Item"], &it["Update"]["Key"]])
            .chain([&self.body["Item"]]);
        items
            .filter_map(|it| Some((it["pk"]["S"].as_str()?.into(), it["sk"]["S"].as_str()?.into())))
            .collect()
    }
}

/// What happens to a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Nothing.
    None,
    /// It is refused with a 500, and has no effect.
    Fail,
    /// It is throttled.
    Throttle,
    /// It is refused as invalid, which no retry mends.
    Invalid,
    /// It has its effect, but no answer ever comes.
    LoseAnswer,
    /// The function dies before the call has any effect.
    DieBefore,
    /// The function dies after the call has had its effect.
    DieAfter,
}

type Hook = Box<dyn FnMut(&AwsCall) -> Fault + Send>;

#[derive(Default)]
pub(crate) struct State {
    pub notices: Queue,
    pub work: Queue,
    hook: Option<Hook>,
    log: Vec<AwsCall>,
    held: BTreeSet<(String, String)>,
    conflicts: usize,
    latency: fastrand::Rng,
    secrets: BTreeMap<String, String>,
    used: BTreeSet<Grant>,
    pub denied: Vec<String>,
}

/// DynamoDB and SQS.
#[derive(Clone)]
pub struct Cloud {
    database: Database,
    state: Arc<Mutex<State>>,
    pub(crate) death: Arc<Notify>,
    /// The function whose role its calls are held to.
    role: Option<&'static str>,
}

impl fmt::Debug for Cloud {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Cloud")
    }
}

/// Lets go of a transaction's items, even if its caller dies meanwhile.
struct Hold<'a>(&'a Cloud, Vec<(String, String)>);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.state().held.retain(|key| !self.1.contains(key));
    }
}

fn error(status: u16, code: &str) -> (u16, String) {
    (status, json!({ "__type": code, "message": "injected" }).to_string())
}

impl Cloud {
    pub(crate) fn new(seed: u64) -> Self {
        let state = State { latency: fastrand::Rng::with_seed(seed), ..State::default() };
        Self {
            database: Database::memory().unwrap(),
            state: Arc::new(Mutex::new(state)),
            death: Arc::default(),
            role: None,
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The same cloud as one function sees it. A call that its role does not allow fails the test.
    pub(crate) fn as_role(&self, role: &'static str) -> Self {
        Self { role: Some(role), ..self.clone() }
    }

    /// The grants of the functions' roles that no call has needed yet.
    pub fn unused_grants(&self) -> Vec<Grant> {
        roles::grants().difference(&self.state().used).cloned().collect()
    }

    /// Gives a secret a new version.
    pub fn set_secret(&self, id: &str, text: &str) {
        self.state().secrets.insert(id.into(), text.into());
    }

    /// Has `hook` decide what happens to each call from now on.
    pub fn set_hook(&self, hook: impl FnMut(&AwsCall) -> Fault + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// Ends all faults.
    pub fn heal(&self) {
        self.state().hook = None;
    }

    /// The calls made since this was last asked.
    pub fn take_calls(&self) -> Vec<AwsCall> {
        std::mem::take(&mut self.state().log)
    }

    /// How many writes have met another transaction.
    pub fn conflicts(&self) -> usize {
        self.state().conflicts
    }

    /// Loses every message in both queues.
    pub fn purge_queues(&self) {
        let mut state = self.state();
        state.notices.purge();
        state.work.purge();
    }

    /// Every stored item, in DynamoDB's JSON.
    pub fn items(&self) -> Vec<Value> {
        let (mut items, mut request) = (Vec::new(), json!({ "TableName": TABLE }));
        loop {
            let mut page: Value =
                serde_json::from_str(&self.dynamodb("Scan", &request).unwrap()).unwrap();
            items.append(page["Items"].as_array_mut().unwrap());
            match page["LastEvaluatedKey"].take() {
                Value::Null => return items,
                key => request["ExclusiveStartKey"] = key,
            }
        }
    }

    /// Stores an item behind the product's back.
    pub fn put_item(&self, item: &Value) {
        self.dynamodb("PutItem", &json!({ "TableName": TABLE, "Item": item })).unwrap();
    }

    fn dynamodb(&self, operation: &str, body: &Value) -> dynoxide::Result<String> {
        macro_rules! dispatch {
            ($($name:literal => $method:ident),*) => {
                match operation {
                    $($name => {
                        let request = serde_json::from_str(&body.to_string()).unwrap();
                        Ok(serde_json::to_string(&self.database.$method(request)?).unwrap())
                    })*
                    other => panic!("the harness has no {other}"),
                }
            };
        }
        dispatch!(
            "CreateTable" => create_table, "UpdateTimeToLive" => update_time_to_live,
            "PutItem" => put_item, "BatchGetItem" => batch_get_item, "Query" => query,
            "Scan" => scan,
            "TransactWriteItems" => transact_write_items
        )
    }

    async fn perform(&self, call: &AwsCall) -> (u16, String) {
        if let Some(id) = call.body["SecretId"].as_str() {
            let text = self.state().secrets.get(id).cloned();
            let found = |text| json!({ "VersionId": digest(&[&text]), "SecretString": text });
            return text.map_or(error(400, "ResourceNotFoundException"), |it| {
                (200, found(it).to_string())
            });
        }
        if call.operation == "SendMessage" {
            let mut state = self.state();
            let is_fifo = call.body["QueueUrl"].as_str().unwrap().ends_with(".fifo");
            if is_fifo { &mut state.notices } else { &mut state.work }.send(&call.body);
            return (200, "{}".into());
        }
        let (keys, is_transaction) = (call.written_keys(), call.operation == "TransactWriteItems");
        let overlaps: Vec<bool> = keys.iter().map(|key| self.state().held.contains(key)).collect();
        if overlaps.contains(&true) {
            self.state().conflicts += 1;
            let reason = |overlaps: &bool| {
                json!({
                    "Code": if *overlaps { "TransactionConflict" } else { "None" },
                })
            };
            let reasons: Vec<Value> = overlaps.iter().map(reason).collect();
            let cancelled =
                json!({ "__type": "TransactionCanceledException", "CancellationReasons": reasons });
            return if is_transaction {
                (400, cancelled.to_string())
            } else {
                error(400, "TransactionConflictException")
            };
        }
        if is_transaction {
            self.state().held.extend(keys.clone());
            let _hold = Hold(self, keys);
            sleep(TRANSACTION_HOLD).await;
        }
        match self.dynamodb(&call.operation, &call.body) {
            Ok(body) => (200, body),
            Err(error) => (error.status_code(), error.to_json()),
        }
    }

    async fn travel(&self) {
        let milliseconds = self.state().latency.u64(1..=4);
        sleep(Duration::from_millis(milliseconds)).await;
    }

    async fn answer(&self, call: AwsCall) -> (u16, String) {
        let fault = self.state().hook.as_mut().map_or(Fault::None, |hook| hook(&call));
        self.state().log.push(call.clone());
        if let Some(role) = self.role {
            match roles::authorize(role, &call) {
                Ok(grants) => self.state().used.extend(grants),
                Err(denial) => self.state().denied.push(denial),
            }
        }
        self.travel().await;
        let answer = match fault {
            Fault::Fail | Fault::DieBefore => error(500, "InternalServerError"),
            Fault::Throttle => error(400, "ThrottlingException"),
            Fault::Invalid => error(400, "ValidationException"),
            Fault::None | Fault::LoseAnswer | Fault::DieAfter => self.perform(&call).await,
        };
        if matches!(fault, Fault::DieBefore | Fault::DieAfter) {
            self.death.notify_waiters();
        }
        if matches!(fault, Fault::DieBefore | Fault::DieAfter | Fault::LoseAnswer) {
            std::future::pending::<()>().await;
        }
        self.travel().await;
        answer
    }
}

impl HttpConnector for Cloud {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let operation =
            request.headers().get("x-amz-target").unwrap().rsplit('.').next().unwrap().into();
        let mut body: Value = serde_json::from_slice(request.body().bytes().unwrap()).unwrap();
        // Nothing may rely on the token, so it is not even offered to the engine.
        body.as_object_mut().unwrap().remove("ClientRequestToken");
        let cloud = self.clone();
        HttpConnectorFuture::new(async move {
            let (status, body) = cloud.answer(AwsCall { operation, body }).await;
            Ok(HttpResponse::new(status.try_into().unwrap(), body.into()))
        })
    }
}

impl HttpClient for Cloud {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
