//! The connections to AWS. The SDK's own read and parse the system's certificates on each cold
//! start, which takes longer than all the rest of it. These trust Mozilla's roots, compiled in.

use std::{path::Path, sync::Arc};

use aws_smithy_runtime_api::client::{
    http::{
        HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
    },
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
    runtime_components::RuntimeComponents,
};
use aws_smithy_types::body::SdkBody;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

/// One pool of connections, for all of the SDK's clients.
#[derive(Debug, Clone)]
pub struct Transport(Arc<Client<HttpsConnector<connect::HttpConnector>, SdkBody>>);

fn tls_trusting(roots: RootCertStore) -> ClientConfig {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    tls.expect("its provider has them").with_root_certificates(roots).with_no_client_auth()
}

/// TLS that trusts the roots that are compiled in.
pub fn mozilla_tls() -> ClientConfig {
    tls_trusting(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() })
}

impl Default for Transport {
    fn default() -> Self {
        Self::over(mozilla_tls())
    }
}

impl Transport {
    /// A pool that trusts only the certificates in a PEM file.
    pub fn with_bundle(path: &Path) -> Result<Self, String> {
        let certificates =
            CertificateDer::pem_file_iter(path).and_then(Result::<Vec<_>, _>::from_iter);
        let mut roots = RootCertStore::empty();
        match certificates.map(|all| roots.add_parsable_certificates(all)) {
            Ok((0, _)) => Err(format!("{} holds no certificate", path.display())),
            Ok(_) => Ok(Self::over(tls_trusting(roots))),
            Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
        }
    }

    fn over(tls: ClientConfig) -> Self {
        let mut tcp = connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls);
        let connector = connector.https_or_http().enable_http1().wrap_connector(tcp);
        let mut client = Client::builder(TokioExecutor::new());
        Self(client.pool_timer(TokioTimer::new()).build(connector).into())
    }
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = request.try_into_http1x().map(|mut request| {
            (connect::capture_connection(&mut request), self.0.request(request))
        });
        HttpConnectorFuture::new(async move {
            let (connection, response) =
                sent.map_err(|error| ConnectorError::user(error.into()))?;
            let response = response.await.map_err(|error| ConnectorError::io(error.into()))?;
            // The next try should reach another of AWS's hosts.
            if response.status().is_server_error() {
                connection.connection_metadata().iter().for_each(connect::Connected::poison);
            }
            HttpResponse::try_from(response.map(SdkBody::from_body_1_x))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}

impl HttpClient for Transport {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
