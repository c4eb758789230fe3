//! The SDK's way to the emulators without a socket, which would cost more than they do.

use std::{fmt, sync::Arc};

use aws_smithy_runtime_api::client::{
    http::{
        HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
    },
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
    runtime_components::RuntimeComponents,
};
use aws_smithy_types::body::SdkBody;
use axum::http::{Request, Response};
use dynoxide::{Database, DynoxideError, actions::transact_write_items::TransactWriteItemsRequest};
use rustack_sqs_core::handler::RustackSqsHandler;
use rustack_sqs_http::{
    dispatch::SqsHandler, response::error_to_response, router::resolve_operation,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::runtime::Handle;

/// Both emulators, and the thread that they run on.
#[derive(Clone)]
pub struct Embedded {
    pub database: Database,
    pub queues: Arc<RustackSqsHandler>,
    pub thread: Handle,
}

impl fmt::Debug for Embedded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Embedded")
    }
}

/// Carries out one of the DynamoDB operations that paidonce uses, from JSON to JSON.
pub fn run_operation<'de, Answer: Serializer>(
    database: &Database,
    operation: &str,
    request: impl Deserializer<'de>,
    answer: Answer,
) -> Result<Answer::Ok, DynoxideError> {
    let invalid = |error: &dyn fmt::Display| DynoxideError::ValidationException(error.to_string());
    // Nothing relies on the token, and the emulator would scan ten minutes of them for each one.
    let transact = |database: &Database, request| {
        database.transact_write_items(TransactWriteItemsRequest {
            client_request_token: None,
            ..request
        })
    };
    macro_rules! run {
        ($method:expr) => {{
            let request = Deserialize::deserialize(request).map_err(|error| invalid(&error))?;
            $method(database, request)?.serialize(answer).map_err(|error| invalid(&error))
        }};
    }
    match operation {
        "BatchGetItem" => run!(Database::batch_get_item),
        "BatchWriteItem" => run!(Database::batch_write_item),
        "CreateTable" => run!(Database::create_table),
        "DeleteItem" => run!(Database::delete_item),
        "PutItem" => run!(Database::put_item),
        "Query" => run!(Database::query),
        "Scan" => run!(Database::scan),
        "TransactWriteItems" => run!(transact),
        "UpdateItem" => run!(Database::update_item),
        "UpdateTimeToLive" => run!(Database::update_time_to_live),
        other => Err(invalid(&format_args!("the local table has no {other}"))),
    }
}

impl Embedded {
    async fn answer(self, request: Request<SdkBody>) -> anyhow::Result<Response<SdkBody>> {
        let (target, body) =
            (&request.headers()["x-amz-target"], request.body().bytes().unwrap_or_default());
        let Some(operation) = target.to_str()?.strip_prefix("DynamoDB_20120810.") else {
            let answer = self
                .queues
                .handle_operation(resolve_operation(request.headers())?, body.to_vec().into());
            let response = answer.await.unwrap_or_else(|error| error_to_response(&error, "local"));
            return Ok(response.map(SdkBody::from_body_1_x));
        };
        let (mut request, mut answer) =
            (serde_json::Deserializer::from_slice(body), serde_json::Serializer::new(Vec::new()));
        let (status, body) =
            match run_operation(&self.database, operation, &mut request, &mut answer) {
                Ok(()) => (200, answer.into_inner()),
                Err(error) => (error.status_code(), error.to_json().into()),
            };
        Ok(Response::builder().status(status).body(body.into())?)
    }
}

impl HttpConnector for Embedded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let this = self.clone();
        let answer = self.thread.spawn(async move {
            anyhow::Ok(HttpResponse::try_from(this.answer(request.try_into_http1x()?).await?)?)
        });
        HttpConnectorFuture::new(async move {
            let answer = answer.await.unwrap_or_else(|error| Err(error.into()));
            answer.map_err(|error| ConnectorError::io(error.into()))
        })
    }
}

impl HttpClient for Embedded {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
