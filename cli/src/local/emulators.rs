//! DynamoDB and SQS inside this process, on loopback, speaking the real protocols.

use std::{collections::BTreeMap, net::Ipv4Addr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use aws_sdk_dynamodb::config::{
    ConfigBag, Intercept, RuntimeComponents, interceptors::BeforeTransmitInterceptorContextMut,
    timeout::TimeoutConfig,
};
use aws_smithy_runtime_api::box_error::BoxError;
use dynoxide::Database;
use hyper_util::rt::TokioIo;
use paidonce_store::{
    Queues, Table,
    sdk::{Aws, Credentials},
};
use rustack_sqs_core::{config::SqsConfig, handler::RustackSqsHandler, provider::RustackSqs};
use rustack_sqs_http::service::{SqsHttpConfig, SqsHttpService};
use serde_json::value::RawValue;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{poller::Source, schema};

const EXPIRY_SWEEP_GAP: Duration = Duration::from_secs(3600);

/// The two emulators. Dropping them stops them.
pub struct Emulators {
    aws: Aws,
    /// SQLite's calls block, so they get threads of their own.
    runtime: Option<Runtime>,
}

impl Drop for Emulators {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn bind(runtime: &Runtime) -> Result<(TcpListener, u16)> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let (port, _in_runtime) = (listener.local_addr()?.port(), runtime.enter());
    Ok((TcpListener::from_std(listener)?, port))
}

async fn serve_sqs(listener: TcpListener, port: u16) {
    let config = SqsConfig { host: Ipv4Addr::LOCALHOST.to_string(), port, ..SqsConfig::default() };
    let handler = RustackSqsHandler::new(Arc::new(RustackSqs::new(config)));
    let service = SqsHttpService::new(Arc::new(handler), SqsHttpConfig::default());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let connection = hyper::server::conn::http1::Builder::new();
        tokio::spawn(connection.serve_connection(TokioIo::new(stream), service.clone()));
    }
}

async fn sweep_expired(database: Database) {
    loop {
        tokio::time::sleep(EXPIRY_SWEEP_GAP).await;
        if let Err(error) = database.sweep_ttl() {
            tracing::warn!(%error, "expired items were not deleted");
        }
    }
}

impl Emulators {
    /// Starts both, with the table and the queues made. The table lives in `file`, or in memory;
    /// messages are never kept.
    pub async fn start(file: Option<&Path>) -> Result<Self> {
        let database = match file {
            Some(file) => Database::new(&file.to_string_lossy())
                .with_context(|| format!("cannot open {}", file.display()))?,
            None => Database::memory()?,
        };
        let mut emulators = Self::unready();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("emulator")
            .enable_all()
            .build()?;
        let runtime = emulators.runtime.insert(runtime);
        let ((dynamodb, dynamodb_port), (sqs, sqs_port)) = (bind(runtime)?, bind(runtime)?);
        runtime.spawn(sweep_expired(database.clone()));
        runtime.spawn(dynoxide::server::serve_on(dynamodb, database));
        runtime.spawn(serve_sqs(sqs, sqs_port));
        emulators.prepare(dynamodb_port, sqs_port).await
    }

    /// Uses an emulator of both that is listening on a port of loopback already.
    pub async fn at(port: u16) -> Result<Self> {
        Self::unready().prepare(port, port).await
    }

    fn unready() -> Self {
        Self { aws: Self::aws(String::new(), String::new()), runtime: None }
    }

    async fn prepare(mut self, dynamodb_port: u16, sqs_port: u16) -> Result<Self> {
        let url = |port| format!("http://127.0.0.1:{port}");
        self.aws = Self::aws(url(dynamodb_port), url(sqs_port));
        schema::create_table(&aws_sdk_dynamodb::Client::from_conf(self.aws.dynamodb().build()))
            .await?;
        schema::create_queues(&aws_sdk_sqs::Client::from_conf(self.aws.sqs().build())).await?;
        Ok(self)
    }

    /// AWS at these loopback addresses, with credentials that are good nowhere.
    pub fn aws(dynamodb_url: String, sqs_url: String) -> Aws {
        Aws {
            region: schema::REGION.into(),
            credentials: Credentials::new("local", "local", None, None, "local"),
            // Nothing local reads a secret, and nothing may fall back on the real service.
            secrets_url: Some(dynamodb_url.clone()),
            dynamodb_url: Some(dynamodb_url),
            sqs_url: Some(sqs_url),
        }
    }

    fn queue_url(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.aws.sqs_url.as_deref().unwrap_or_default(), schema::ACCOUNT)
    }

    /// The variables with which a function finds these emulators.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_REGION", self.aws.region.clone()),
            ("AWS_ACCESS_KEY_ID", self.aws.credentials.access_key_id().into()),
            ("AWS_SECRET_ACCESS_KEY", self.aws.credentials.secret_access_key().into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("AWS_ENDPOINT_URL_DYNAMODB", self.aws.dynamodb_url.clone().unwrap_or_default()),
            ("AWS_ENDPOINT_URL_SQS", self.aws.sqs_url.clone().unwrap_or_default()),
            ("PAIDONCE_TABLE", schema::TABLE.into()),
            ("PAIDONCE_NOTICE_QUEUE_URL", self.queue_url(schema::NOTICE_QUEUE)),
            ("PAIDONCE_WORK_QUEUE_URL", self.queue_url(schema::WORK_QUEUE)),
        ]
    }

    pub(super) fn table(&self) -> Table {
        Table::new(self.aws.dynamodb().interceptor(WithoutToken).build(), schema::TABLE)
    }

    pub(super) fn queues(&self) -> Queues {
        let [notices, work] =
            [schema::NOTICE_QUEUE, schema::WORK_QUEUE].map(|name| self.queue_url(name));
        Queues::new(self.aws.sqs().build(), notices, work)
    }

    /// A queue to read from. Long polls outlast the timeout that the functions use.
    pub(super) fn poller(&self, name: &str) -> Source {
        let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(30)).build();
        let client =
            aws_sdk_sqs::Client::from_conf(self.aws.sqs().timeout_config(timeouts).build());
        Source { client, url: self.queue_url(name) }
    }
}

/// Takes the SDK's `ClientRequestToken` out of transactions. Nothing relies on it, and the
/// emulator scans all tokens of the last ten minutes for each one that it is given.
#[derive(Debug)]
struct WithoutToken;

impl Intercept for WithoutToken {
    fn name(&self) -> &'static str {
        "WithoutToken"
    }

    fn modify_before_retry_loop(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request_mut();
        if request
            .headers()
            .get("x-amz-target")
            .is_some_and(|it| it.ends_with("TransactWriteItems"))
        {
            let mut fields: BTreeMap<&str, &RawValue> =
                serde_json::from_slice(request.body().bytes().unwrap_or_default())?;
            fields.remove("ClientRequestToken");
            let body = serde_json::to_vec(&fields)?;
            request.headers_mut().insert("content-length", body.len().to_string());
            *request.body_mut() = body.into();
        }
        Ok(())
    }
}
