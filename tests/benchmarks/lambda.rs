//! Lambda around one function, on loopback: its Runtime API, its secret, and TLS to the services.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::State,
    response::IntoResponse,
    routing::{get, post},
    serve::ListenerExt,
};
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Mutex as Turn, mpsc},
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, rustls};

/// Servers on loopback, which stop when this is dropped.
#[derive(Default)]
pub struct Servers(JoinSet<()>);

/// Hands a function its events, and takes its replies.
pub struct Invoker {
    pub address: SocketAddr,
    events: mpsc::UnboundedSender<String>,
    replies: mpsc::UnboundedReceiver<(Instant, Bytes)>,
}

struct Runtime {
    events: Turn<mpsc::UnboundedReceiver<String>>,
    replies: mpsc::UnboundedSender<(Instant, Bytes)>,
    count: Mutex<u32>,
}

async fn next(State(runtime): State<Arc<Runtime>>) -> impl IntoResponse {
    let Some(event) = runtime.events.lock().await.recv().await else {
        return std::future::pending().await;
    };
    let mut count = runtime.count.lock().unwrap();
    *count += 1;
    let headers = [
        ("content-type", "application/json".into()),
        ("lambda-runtime-aws-request-id", format!("8476a536-e9f4-11e8-9739-{count:012}")),
        (
            "lambda-runtime-deadline-ms",
            (jiff::Timestamp::now().as_millisecond() + 10_000).to_string(),
        ),
        (
            "lambda-runtime-invoked-function-arn",
            "arn:aws:lambda:us-east-1:000000000000:function:webhook".into(),
        ),
        ("lambda-runtime-trace-id", "Root=1-5bef4de7-ad49b0e87f6ef6c87fc2e700;Sampled=0".into()),
    ];
    (headers, event)
}

async fn reply(State(runtime): State<Arc<Runtime>>, body: Bytes) -> http::StatusCode {
    let _ = runtime.replies.send((Instant::now(), body));
    http::StatusCode::ACCEPTED
}

impl Invoker {
    /// Gives the function's reply, or its error, and when that came.
    pub async fn invoke(&mut self, event: String) -> Result<(Instant, Bytes)> {
        self.events.send(event)?;
        let reply = tokio::time::timeout(std::time::Duration::from_secs(20), self.replies.recv());
        Ok(reply.await?.unwrap())
    }
}

impl Servers {
    pub fn serve_on(&mut self, listener: TcpListener, router: Router) {
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        self.0.spawn(async { axum::serve(listener, router).await.unwrap() });
    }

    pub async fn serve(&mut self, router: Router) -> Result<SocketAddr> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        self.serve_on(listener, router);
        Ok(address)
    }

    pub async fn runtime_api(&mut self) -> Result<Invoker> {
        let ((events, taken), (given, replies)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let runtime = Runtime { events: Turn::new(taken), replies: given, count: Mutex::new(0) };
        let router = (Router::new().route("/2018-06-01/runtime/invocation/next", get(next)))
            .route("/2018-06-01/runtime/invocation/{id}/{outcome}", post(reply))
            .with_state(Arc::new(runtime));
        Ok(Invoker { address: self.serve(router).await?, events, replies })
    }

    /// A Secrets Manager that gives this text for any secret. Returns its URL.
    pub async fn secret(&mut self, text: &str) -> Result<String> {
        let body = json!({ "VersionId": "1", "SecretString": text }).to_string();
        let answer = async || ([("content-type", "application/x-amz-json-1.1")], body);
        Ok(format!("http://{}", self.serve(Router::new().fallback(answer)).await?))
    }

    /// Puts TLS in front of the server at `url`, and returns the new URL.
    pub async fn behind_tls(
        &mut self,
        url: &str,
        key: &rcgen::CertifiedKey<rcgen::KeyPair>,
    ) -> Result<String> {
        let (chain, secret) = (vec![key.cert.der().clone()], key.signing_key.serialize_der());
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let config = (rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?)
        .with_no_client_auth()
        .with_single_cert(chain, secret.try_into().unwrap())?;
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await?);
        let (inner, outer): (SocketAddr, _) =
            (url.trim_start_matches("http://").parse()?, listener.local_addr()?);
        self.0.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                client.set_nodelay(true).unwrap();
                let client = acceptor.accept(client);
                connections.spawn(async move {
                    let mut server = TcpStream::connect(inner).await?;
                    server.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut client.await?, &mut server).await
                });
            }
        });
        Ok(format!("https://{outer}"))
    }
}
