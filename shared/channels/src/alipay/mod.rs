//! Alipay's mainland Open Platform, with RSA2, in key mode or certificate mode.

pub(crate) mod bill;
mod caller;
mod certificate;
mod form;
mod verifier;

use paidonce_domain::Mode;
use secrecy::ExposeSecret;
use serde::Deserialize;

pub use self::certificate::{certificate_sn, root_certificate_sn};
use self::{caller::AlipayCaller, verifier::AlipayVerifier};
use crate::{Caller, ConfigError, Parts, Secret, Section, Shared, keys};

const LIVE_URL: &str = "https://openapi.alipay.com/gateway.do";
const SANDBOX_URL: &str = "https://openapi-sandbox.dl.alipaydev.com/gateway.do";
/// How Alipay writes a time, always in China's.
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

pub(crate) const VERIFY_SETTINGS: &[&str] = &["app_id", "seller_id", "verify_keys"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    app_id: String,
    seller_id: String,
    verify_keys: Vec<Secret>,
    private_key: Option<Secret>,
    app_certificate: Option<Secret>,
    root_certificate: Option<Secret>,
}

/// The parameters that calls carry in certificate mode.
fn certificate_parameters(
    section: &Section<'_>,
    settings: &Settings,
    key: &rsa::PrivateKey,
) -> Result<Vec<(&'static str, String)>, ConfigError> {
    let (app, root) = match (&settings.app_certificate, &settings.root_certificate) {
        (None, None) => return Ok(Vec::new()),
        (Some(_), None) => {
            return Err(section.error("root_certificate", "app_certificate needs it"));
        }
        (None, Some(_)) => {
            return Err(section.error("app_certificate", "root_certificate needs it"));
        }
        (Some(app), Some(root)) => {
            (section.secret("app_certificate", app)?, section.secret("root_certificate", root)?)
        }
    };
    let (app, root) = (app.expose_secret(), root.expose_secret());
    let app_sn =
        certificate_sn(app).map_err(|problem| section.error("app_certificate", problem))?;
    let app_key = keys::der_blocks(app).ok().and_then(|blocks| keys::certificate_key(&blocks[0]));
    if app_key.as_ref() != Some(key.as_public_key()) {
        return Err(section.error("app_certificate", "does not belong to private_key"));
    }
    let root_sn =
        root_certificate_sn(root).map_err(|problem| section.error("root_certificate", problem))?;
    Ok(vec![("app_cert_sn", app_sn), ("alipay_root_cert_sn", root_sn)])
}

pub(crate) fn configure(
    section: &Section<'_>,
    table: toml::Table,
    Shared { api_url, .. }: Shared,
) -> Result<Parts, ConfigError> {
    let settings: Settings = section.parse(table)?;
    let app_id = section.id("app_id", &settings.app_id)?;
    let seller_id = section.id("seller_id", &settings.seller_id)?;
    // Alipay's notices carry no mark of the sandbox, but its apps' ids start this way.
    if section.mode == Mode::Live && app_id.starts_with("9021") {
        return Err(section.error("app_id", "is a sandbox app, but the mode is live"));
    }
    if settings.verify_keys.is_empty() {
        return Err(section.error("verify_keys", "needs the Alipay public key or its certificate"));
    }
    let private_key = section.private_key(settings.private_key.as_ref())?;
    let keys = (settings.verify_keys.iter().enumerate())
        .map(|(at, key)| {
            section.verify_key(&format!("verify_keys[{at}]"), key, private_key.as_ref())
        })
        .collect::<Result<Vec<_>, _>>()?;
    let gateway = section.api_url(api_url, LIVE_URL, SANDBOX_URL)?;
    let mut caller: Option<Box<dyn Caller>> = None;
    if let Some(key) = private_key {
        let certificates = certificate_parameters(section, &settings, &key)?;
        let (app_id, keys) = (app_id.clone(), keys.clone());
        caller = Some(Box::new(AlipayCaller { app_id, key, keys, certificates, gateway }));
    }
    Ok(Parts { verifier: Box::new(AlipayVerifier { app_id, seller_id, keys }), caller })
}
