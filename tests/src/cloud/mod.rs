//! AWS without sockets: an HTTP client for the SDK that answers from memory.
//!
//! Every call takes a few virtual milliseconds, so concurrent handlers really interleave, and a
//! transaction holds its items for a while, so overlapping ones conflict as they do on AWS. All
//! other faults come from a test's hook or from the [`Weather`].

mod call;
mod engine;
mod indexes;
mod meter;
mod queue;
mod reads;
mod roles;
mod writes;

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
use jiff::Timestamp;
use paidonce::local::{
    Emulators,
    schema::{self, TABLE},
};
use paidonce_domain::digest;
use paidonce_engine::Clock;
use paidonce_store::{ConfigSecret, Queues, Table};
use serde_json::{Value, json};
use tokio::time::sleep;

use self::{
    call::{Answer, ItemKey, error},
    engine::Engine,
    indexes::Indexes,
    meter::Meter,
    queue::Queue,
    roles::Grant,
};
pub use self::{
    call::{AwsCall, unpacked},
    meter::Usage,
    queue::QueueName,
    writes::PARTITIONS,
};
use crate::{NOWHERE, Trouble, Weather, current_invocation, die};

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
    /// It has its effect, and is answered with a 500.
    FailAfter,
    /// It has its effect, but no answer ever comes.
    LoseAnswer,
    /// No answer ever comes, and it has its effect seconds after the caller has given up.
    Late,
    /// The function dies before the call has any effect.
    DieBefore,
    /// The function dies after the call has had its effect.
    DieAfter,
}

type Hook = Box<dyn FnMut(&AwsCall) -> Fault + Send>;

struct State {
    queues: [Queue; 2],
    indexes: Indexes,
    /// The items of running transactions.
    held: BTreeSet<ItemKey>,
    /// Those that are committed, as readers still see them.
    unshown: BTreeMap<ItemKey, Option<Value>>,
    /// The items with a TTL, by the second in which they are deleted.
    expiring: BTreeSet<(i64, ItemKey)>,
    secrets: BTreeMap<String, String>,
    hook: Option<Hook>,
    log: Vec<AwsCall>,
    used: BTreeSet<Grant>,
    denied: Vec<String>,
    meter: Option<Meter>,
    has_merged_slots: bool,
}

/// DynamoDB, SQS and Secrets Manager.
#[derive(Clone)]
pub struct Cloud {
    engine: Arc<Engine>,
    state: Arc<Mutex<State>>,
    weather: Arc<Weather>,
    clock: Clock,
    /// The function whose role its calls are held to.
    role: Option<&'static str>,
}

impl fmt::Debug for Cloud {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Cloud")
    }
}

impl Cloud {
    /// A cloud with an empty table.
    pub async fn new(weather: Arc<Weather>, clock: Clock) -> Self {
        let (indexes, held, unshown, expiring, secrets, hook, log, used, denied) =
            Default::default();
        let (meter, has_merged_slots) = (None, false);
        let queues = [Queue::new(&weather), Queue::new(&weather)];
        let state = State {
            queues,
            indexes,
            held,
            unshown,
            expiring,
            secrets,
            hook,
            log,
            used,
            denied,
            meter,
            has_merged_slots,
        };
        let (engine, state) = (Arc::new(Engine::new()), Arc::new(Mutex::new(state)));
        let cloud = Self { engine, state, weather, clock, role: None };
        let aws =
            Emulators::aws(NOWHERE.into(), NOWHERE.into()).dynamodb().http_client(cloud.clone());
        schema::create_table(&aws_sdk_dynamodb::Client::from_conf(aws.build())).await.unwrap();
        cloud.take_calls();
        cloud
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn as_role(&self, role: &'static str) -> Self {
        Self { role: Some(role), ..self.clone() }
    }

    /// The shipped store, as one function has it. Its calls are held to that function's role.
    pub fn store(&self, role: &'static str) -> (Table, Queues) {
        let aws = Emulators::aws(NOWHERE.into(), NOWHERE.into());
        let table = Table::new(aws.dynamodb().http_client(self.as_role(role)).build(), TABLE);
        let [notices, work] =
            [schema::NOTICE_QUEUE, schema::WORK_QUEUE].map(|name| format!("{NOWHERE}/{name}"));
        (table, Queues::new(aws.sqs().http_client(self.as_role(role)).build(), notices, work))
    }

    /// A secret, as one function reads it.
    pub fn secret(&self, role: &'static str, id: &str) -> ConfigSecret {
        let aws = Emulators::aws(NOWHERE.into(), NOWHERE.into());
        ConfigSecret::new(aws.secrets().http_client(self.as_role(role)).build(), id.into())
    }

    /// The grants of the functions' roles that no call has needed yet.
    pub fn unused_grants(&self) -> Vec<Grant> {
        roles::grants().difference(&self.state().used).cloned().collect()
    }

    /// The calls that a function's role does not allow, since this was last asked.
    pub fn take_denials(&self) -> Vec<String> {
        std::mem::take(&mut self.state().denied)
    }

    /// Gives a secret a new version.
    pub fn set_secret(&self, id: &str, text: &str) {
        self.state().secrets.insert(id.into(), text.into());
    }

    /// Has `hook` decide what happens to each call from now on.
    pub fn set_hook(&self, hook: impl FnMut(&AwsCall) -> Fault + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// Ends the hook's faults.
    pub fn heal(&self) {
        self.state().hook = None;
    }

    /// The calls made since this was last asked. A simulation keeps none.
    pub fn take_calls(&self) -> Vec<AwsCall> {
        std::mem::take(&mut self.state().log)
    }

    /// How many writes have met another transaction.
    pub fn conflicts(&self) -> u64 {
        let tally = self.weather.tally();
        [Trouble::Conflict, Trouble::PutMeetsTransaction]
            .iter()
            .filter_map(|it| tally.get(it))
            .sum()
    }

    /// The earliest time at which the due index may show work.
    pub fn first_due(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.state().indexes.first_due()?).ok()
    }

    /// Every stored item, in DynamoDB's JSON.
    pub fn items(&self) -> Vec<Value> {
        let (mut items, mut request) = (Vec::new(), json!({ "TableName": TABLE }));
        loop {
            let mut page = self.engine.run("Scan", &request).unwrap();
            items.append(page["Items"].as_array_mut().unwrap());
            match page["LastEvaluatedKey"].take() {
                Value::Null => return items,
                key => request["ExclusiveStartKey"] = key,
            }
        }
    }

    /// Stores an item behind the product's back.
    pub fn put_item(&self, item: &Value) {
        self.engine.run("PutItem", &json!({ "TableName": TABLE, "Item": item })).unwrap();
    }

    async fn perform(&self, call: &AwsCall) -> Answer {
        self.sweep_expired();
        match call.operation.as_str() {
            "GetSecretValue" => {
                match self.state().secrets.get(call.body["SecretId"].as_str().unwrap()) {
                    Some(text) => Ok(json!({ "VersionId": digest(&[text]), "SecretString": text })),
                    None => error(400, "ResourceNotFoundException"),
                }
            }
            "SendMessage" => self.send_message(&call.body),
            _ if self.weather.meets_spell(Trouble::TableOutage, 0) => {
                error(503, "ServiceUnavailable")
            }
            "PutItem" | "UpdateItem" => self.put(call),
            "BatchWriteItem" => self.put_batch(call),
            "TransactWriteItems" => self.transact(call).await,
            "BatchGetItem" => self.read_batch(call).await,
            "Query" | "Scan" => self.query(call),
            other => self.engine.run(other, &call.body),
        }
    }

    fn travel_time(&self) -> Duration {
        if self.state().meter.is_some() {
            return Duration::ZERO;
        }
        self.weather.span(if self.weather.strikes(Trouble::SlowCall) { 20..=1500 } else { 1..=4 })
    }

    fn fate(&self, call: &AwsCall) -> Fault {
        if let Some(hook) = &mut self.state().hook {
            return hook(call);
        }
        // A pass reads 128 shards at once. At the usual odds none would ever live to its end.
        let is_spared = call.body["IndexName"] == "due" && !self.weather.one_in(16);
        let fates = [
            (Trouble::DeathBefore, Fault::DieBefore, !is_spared),
            (Trouble::DeathAfter, Fault::DieAfter, !is_spared),
            (Trouble::FailedCall, Fault::Fail, true),
            (Trouble::FalseFailure, Fault::FailAfter, call.is_write()),
            (Trouble::LostAnswer, Fault::LoseAnswer, call.is_write()),
            (Trouble::LateWrite, Fault::Late, call.is_write()),
        ];
        let struck = fates.iter().find(|(trouble, _, can)| *can && self.weather.strikes(*trouble));
        struck.map_or(Fault::None, |(_, fault, _)| *fault)
    }

    /// Takes a call to AWS, and has it carried out there.
    async fn carry_out(self, call: AwsCall, fault: Fault, caller: Arc<str>) -> Answer {
        let is_late = fault == Fault::Late;
        let way_there = self.aws_time(&call).unwrap_or_else(|| self.travel_time());
        sleep(if is_late { self.weather.span(2000..=9000) } else { way_there }).await;
        let answer = match fault {
            Fault::Fail | Fault::DieBefore => error(500, "InternalServerError"),
            Fault::Throttle => error(400, "ThrottlingException"),
            Fault::Invalid => error(400, "ValidationException"),
            Fault::FailAfter => self.perform(&call).await.and(error(500, "InternalServerError")),
            _ => self.perform(&call).await,
        };
        self.state().meter.iter_mut().for_each(|meter| meter.count(&call, &answer));
        if !call.body["IndexName"].is_string() {
            let failure = answer.as_ref().err().and_then(|(_, body)| body["__type"].as_str());
            let outcome = failure.and_then(|it| it.rsplit('#').next()).unwrap_or("ok");
            let fault = if fault == Fault::None { String::new() } else { format!(" [{fault:?}]") };
            self.weather.record(format_args!("    {caller} {call} -> {outcome}{fault}"));
        }
        answer
    }

    async fn answer(&self, call: AwsCall) -> Answer {
        let fault = self.fate(&call);
        if !self.weather.is_simulated() {
            self.state().log.push(call.clone());
        }
        match self.role.map(|role| roles::authorize(role, &call)) {
            Some(Ok(grants)) => self.state().used.extend(grants),
            Some(Err(denial)) => self.state().denied.push(denial),
            None => {}
        }
        // A request that has left goes on, whatever becomes of its caller.
        let work = tokio::spawn(self.clone().carry_out(call, fault, current_invocation()));
        let answer = work.await.unwrap();
        match fault {
            Fault::DieBefore | Fault::DieAfter => die().await,
            Fault::LoseAnswer | Fault::Late => std::future::pending().await,
            _ => sleep(self.travel_time()).await,
        }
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
            let answer = cloud.answer(AwsCall { operation, body }).await;
            let (status, body) = answer.map_or_else(|failure| failure, |body| (200, body));
            Ok(HttpResponse::new(
                status.try_into().unwrap(),
                serde_json::to_vec(&body).unwrap().into(),
            ))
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
