//! WeChat Pay: API v3 notices and calls, and the v2 XML notices that older shops still get.

pub(crate) mod bill;
mod caller;
mod resource;
mod signature;
mod v2;
mod verifier;

use std::{collections::BTreeMap, sync::Arc};

use aes_gcm::{Aes256Gcm, KeyInit};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::{caller::WechatCaller, signature::VerifyKeys, verifier::WechatVerifier};
use crate::{Caller, ConfigError, Parts, Secret, Section, Shared, keys, verifier::Unbooked};

/// There is no v3 sandbox, so both modes use it.
const API_URL: &str = "https://api.mch.weixin.qq.com";

pub(crate) const VERIFY_SETTINGS: &[&str] =
    &["mch_id", "app_ids", "api_v3_key", "verify_keys", "api_v2_key"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    mch_id: String,
    app_ids: Vec<String>,
    api_v3_key: Option<OneOrMore>,
    #[serde(default)]
    verify_keys: BTreeMap<String, Secret>,
    api_v2_key: Option<OneOrMore>,
    private_key: Option<Secret>,
    certificate_serial: Option<String>,
    refund_notify_url: Option<String>,
}

/// WeChat Pay switches to a new API key at once, so while rotating both are listed.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key, or a list of keys")]
enum OneOrMore {
    More(Vec<Secret>),
    One(Secret),
}

/// Whose money we book, and the keys that prove WeChat Pay said so.
struct Merchant {
    mch_id: String,
    app_ids: Vec<String>,
    keys: VerifyKeys,
}

impl Merchant {
    /// Refund messages name no app, so `app_id` is optional.
    fn require_ours(&self, mch_id: &str, app_id: Option<&str>) -> Result<(), Unbooked> {
        if mch_id != self.mch_id {
            return Err(Unbooked::Ignored(format!("it is for merchant {mch_id}, not this mch_id")));
        }
        match app_id.filter(|app_id| !self.app_ids.iter().any(|ours| ours == app_id)) {
            Some(app_id) => Err(Unbooked::Ignored(format!("app {app_id} is not in app_ids"))),
            None => Ok(()),
        }
    }
}

fn api_keys(
    section: &Section<'_>,
    setting: &str,
    given: Option<&OneOrMore>,
) -> Result<Vec<SecretString>, ConfigError> {
    let secrets = match given {
        None => &[],
        Some(OneOrMore::One(secret)) => std::slice::from_ref(secret),
        Some(OneOrMore::More(secrets)) => &secrets[..],
    };
    let check = |secret| {
        let key = section.secret(setting, secret)?;
        section.require_random(setting, key.expose_secret())?;
        match key.expose_secret().len() {
            32 => Ok(key),
            length => Err(section.error(setting, format!("must be 32 characters, not {length}"))),
        }
    };
    secrets.iter().map(check).collect()
}

pub(crate) fn configure(
    section: &Section<'_>,
    table: toml::Table,
    Shared { api_url, .. }: Shared,
) -> Result<Parts, ConfigError> {
    let settings: Settings = section.parse(table)?;
    let v3_keys = api_keys(section, "api_v3_key", settings.api_v3_key.as_ref())?;
    let v2_keys = api_keys(section, "api_v2_key", settings.api_v2_key.as_ref())?;
    if v3_keys.is_empty() && v2_keys.is_empty() {
        return Err(section.error("api_v3_key", "is missing"));
    }
    if settings.verify_keys.is_empty() && (!v3_keys.is_empty() || settings.private_key.is_some()) {
        let problem = "needs WeChat Pay's public key or a platform certificate";
        return Err(section.error("verify_keys", problem));
    }
    if settings.app_ids.is_empty() {
        return Err(section.error("app_ids", "needs at least one app id"));
    }
    for (name, secret) in &settings.verify_keys {
        let setting = format!("verify_keys.{name}");
        if keys::is_issued_to(section.secret(&setting, secret)?.expose_secret(), &settings.mch_id) {
            return Err(
                section.error(&setting, "is your own certificate; WeChat Pay's belongs here")
            );
        }
    }
    let private_key = section.private_key(settings.private_key.as_ref())?;
    let own_serial = settings.certificate_serial.as_deref();
    let merchant = Arc::new(Merchant {
        mch_id: section.id("mch_id", &settings.mch_id)?,
        app_ids: (settings.app_ids.iter().map(|id| section.id("app_ids", id)))
            .collect::<Result<_, _>>()?,
        keys: VerifyKeys::configure(
            section,
            &settings.verify_keys,
            private_key.as_ref(),
            own_serial,
        )?,
    });
    let serial = match (&settings.private_key, own_serial) {
        (Some(_), None) => return Err(section.error("certificate_serial", "private_key needs it")),
        (None, Some(_)) => return Err(section.error("private_key", "certificate_serial needs it")),
        (_, serial) => serial.map(|serial| section.id("certificate_serial", serial)).transpose()?,
    };
    let notify_url = settings.refund_notify_url.map(|url| section.url("refund_notify_url", &url));
    let (notify_url, base) = (notify_url.transpose()?, section.api_url(api_url, API_URL, API_URL)?);
    let caller = private_key.zip(serial).map(|(key, serial)| -> Box<dyn Caller> {
        Box::new(WechatCaller { merchant: Arc::clone(&merchant), key, serial, base, notify_url })
    });
    let ciphers = v3_keys.iter().map(|key| {
        Aes256Gcm::new_from_slice(key.expose_secret().as_bytes()).expect("its length was checked")
    });
    Ok(Parts {
        verifier: Box::new(WechatVerifier { merchant, ciphers: ciphers.collect(), v2_keys }),
        caller,
    })
}
