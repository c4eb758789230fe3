//! Stripe: PaymentIntents, Checkout, refunds and disputes, in old and new API versions.

mod amount;
mod bill;
mod caller;
mod objects;
mod verifier;

use std::sync::Arc;

use paidonce_domain::Mode;
use secrecy::ExposeSecret;
use serde::Deserialize;

use self::{caller::StripeCaller, verifier::StripeVerifier};
use crate::{Caller, ConfigError, Parts, Secret, Section, Shared, verifier::Unbooked};

const API_URL: &str = "https://api.stripe.com";

pub(crate) const VERIFY_SETTINGS: &[&str] =
    &["webhook_secrets", "order_id_from", "connected_account"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    webhook_secrets: Vec<Secret>,
    secret_key: Option<Secret>,
    order_id_from: Option<Vec<String>>,
    connected_account: Option<String>,
}

/// Whose money we book, and where its order ids are.
struct Merchant {
    mode: Mode,
    connected_account: Option<String>,
    order_id_from: Vec<String>,
    order_prefix: Option<String>,
}

impl Merchant {
    fn require_mode(&self, livemode: bool) -> Result<(), Unbooked> {
        match (livemode, self.mode) {
            (false, Mode::Live) => {
                Err(Unbooked::Ignored("it is test money; the mode is live".into()))
            }
            (true, Mode::Test) => {
                Err(Unbooked::Ignored("it is live money; the mode is test".into()))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn configure(
    section: &Section<'_>,
    table: toml::Table,
    Shared { api_url, order_prefix }: Shared,
) -> Result<Parts, ConfigError> {
    let settings: Settings = section.parse(table)?;
    let secrets = (settings.webhook_secrets.iter().map(|it| section.secret("webhook_secrets", it)))
        .collect::<Result<Vec<_>, _>>()?;
    let is_api_key = |text: &str| ["sk_", "rk_", "pk_"].iter().any(|start| text.starts_with(start));
    if secrets.is_empty() || secrets.iter().any(|secret| is_api_key(secret.expose_secret())) {
        return Err(section.error("webhook_secrets", "needs the endpoint's whsec_... secret"));
    }
    for secret in &secrets {
        let random_part = secret.expose_secret().strip_prefix("whsec_");
        section.require_random("webhook_secrets", random_part.unwrap_or_default())?;
    }
    let order_id_from = settings.order_id_from.unwrap_or_else(|| vec!["metadata.order_id".into()]);
    let is_place = |place: &String| {
        place == "client_reference_id"
            || place.strip_prefix("metadata.").is_some_and(|key| !key.is_empty())
    };
    if !order_id_from.iter().all(is_place) {
        return Err(section.error("order_id_from", "takes metadata.KEY and client_reference_id"));
    }
    let connected_account =
        settings.connected_account.map(|id| section.id("connected_account", &id)).transpose()?;
    let merchant =
        Arc::new(Merchant { mode: section.mode, connected_account, order_id_from, order_prefix });
    let key = section.calling_secret("secret_key", settings.secret_key.as_ref())?;
    let mode = paidonce_domain::word(section.mode);
    let fits =
        |key: &str| ["sk", "rk"].iter().any(|kind| key.starts_with(&format!("{kind}_{mode}_")));
    if key.as_ref().is_some_and(|key| !fits(key.expose_secret())) {
        let problem = format!("must start with sk_{mode}_ or rk_{mode}_, since the mode is {mode}");
        return Err(section.error("secret_key", problem));
    }
    let base = section.api_url(api_url, API_URL, API_URL)?;
    let caller = key.map(|key| -> Box<dyn Caller> {
        Box::new(StripeCaller { merchant: Arc::clone(&merchant), key, base })
    });

    Ok(Parts { verifier: Box::new(StripeVerifier { merchant, secrets }), caller })
}
