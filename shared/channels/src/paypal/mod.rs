//! PayPal's REST webhooks, Orders v2 and Payments v2.
//!
//! Its signature covers only a CRC-32 of the body, and whoever holds one genuine delivery can make
//! another body with the same CRC. So a notice is only a cue: money is booked from the answer to
//! our own query.

mod bill;
mod caller;
mod certificate;
mod objects;
mod verifier;

use std::sync::Mutex;

use paidonce_domain::Mode;
use secrecy::ExposeSecret;
use serde::Deserialize;

use self::{caller::PaypalCaller, certificate::Certificates, verifier::PaypalVerifier};
use crate::{Caller, ConfigError, Parts, Scope, Secret, Section, Shared};

const LIVE_URL: &str = "https://api-m.paypal.com";
const SANDBOX_URL: &str = "https://api-m.sandbox.paypal.com";

pub(crate) const VERIFY_SETTINGS: &[&str] =
    &["webhook_id", "merchant_id", "order_id_from", "trusted_certificates"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    webhook_id: Secret,
    client_id: Option<Secret>,
    client_secret: Option<Secret>,
    merchant_id: Option<String>,
    order_id_from: Option<Vec<Place>>,
    #[serde(default)]
    trusted_certificates: Vec<Secret>,
}

/// Where the shop puts its order id.
#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Place {
    CustomId,
    InvoiceId,
}

/// Whose money we book, and where its order ids are.
#[derive(Clone)]
struct Merchant {
    merchant_id: Option<String>,
    order_id_from: Vec<Place>,
    order_prefix: Option<String>,
    mode: Mode,
}

pub(crate) fn configure(
    section: &Section<'_>,
    table: toml::Table,
    Shared { api_url, order_prefix }: Shared,
) -> Result<Parts, ConfigError> {
    let settings: Settings = section.parse(table)?;
    let webhook_id = section.secret("webhook_id", &settings.webhook_id)?.expose_secret().to_owned();
    if section.mode == Mode::Live && webhook_id == "WEBHOOK_ID" {
        let problem = "is the simulator's, for which anyone can have events signed";
        return Err(section.error("webhook_id", problem));
    }
    let merchant = Merchant {
        merchant_id: settings.merchant_id.map(|id| section.id("merchant_id", &id)).transpose()?,
        order_id_from: settings.order_id_from.unwrap_or_else(|| vec![Place::CustomId]),
        order_prefix,
        mode: section.mode,
    };
    let base = section.api_url(api_url.clone(), LIVE_URL, SANDBOX_URL)?;
    let certificates = Certificates::configure(section, &settings.trusted_certificates, api_url)?;
    let credential = |setting, secret: &Option<Secret>| match secret {
        None if section.scope == Scope::Everything => Err(section.error(setting, "is missing")),
        _ => section.calling_secret(setting, secret.as_ref()),
    };
    let client_id = credential("client_id", &settings.client_id)?;
    let secret = credential("client_secret", &settings.client_secret)?;
    let caller = client_id.zip(secret).map(|(client_id, secret)| -> Box<dyn Caller> {
        let (merchant, token) = (merchant.clone(), Mutex::default());
        Box::new(PaypalCaller { merchant, client_id, secret, base, token })
    });
    Ok(Parts { verifier: Box::new(PaypalVerifier { merchant, webhook_id, certificates }), caller })
}
