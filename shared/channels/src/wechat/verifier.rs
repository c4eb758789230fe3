//! WeChat Pay's notices: verify, then decrypt, then read.

use std::sync::Arc;

use aes_gcm::{
    Aes256Gcm,
    aead::{Aead, Payload},
};
use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use paidonce_domain::{Meaning, Raw, Trade};
use secrecy::SecretString;
use serde::Deserialize;

use super::{
    Merchant,
    resource::{Owner, Refund, Transaction},
    signature, v2,
};
use crate::{
    Reading, Rejection, Reply, Verifier, World,
    verifier::{Unbooked, from_json},
};

pub struct WechatVerifier {
    pub merchant: Arc<Merchant>,
    pub ciphers: Vec<Aes256Gcm>,
    pub v2_keys: Vec<SecretString>,
}

#[derive(Deserialize)]
struct Envelope {
    id: String,
    event_type: String,
    resource: Sealed,
}

#[derive(Deserialize)]
struct Sealed {
    original_type: Option<String>,
    ciphertext: String,
    nonce: String,
    associated_data: Option<String>,
}

/// The kinds of notice that are about our money.
#[derive(Clone, Copy)]
enum Kind {
    Payment,
    Refund,
}

impl Envelope {
    /// Profit sharing reuses `TRANSACTION.SUCCESS`, so the original type must agree.
    fn kind(&self) -> Result<Kind, Unbooked> {
        let (event, original) = (self.event_type.as_str(), self.resource.original_type.as_deref());
        match (event, original) {
            ("TRANSACTION.SUCCESS", Some("transaction")) => Ok(Kind::Payment),
            (_, Some("refund")) if event.starts_with("REFUND.") => Ok(Kind::Refund),
            (_, None) if event == "TRANSACTION.SUCCESS" || event.starts_with("REFUND.") => {
                Err(Unbooked::Unreadable("resource.original_type is missing".into()))
            }
            _ => {
                let original = original.unwrap_or("none");
                Err(Unbooked::Ignored(format!("{event} ({original}) is not a payment or a refund")))
            }
        }
    }
}

impl WechatVerifier {
    fn decrypt(&self, sealed: &Sealed) -> Option<Vec<u8>> {
        let nonce = sealed.nonce.as_bytes().try_into().ok()?;
        let aad = sealed.associated_data.as_deref().unwrap_or_default().as_bytes();
        let ciphertext = STANDARD.decode(&sealed.ciphertext).ok()?;
        self.ciphers.iter().find_map(|it| it.decrypt(nonce, Payload { msg: &ciphertext, aad }).ok())
    }

    fn read_v3(&self, body: &[u8]) -> Reading {
        let envelope: Envelope = match from_json(body) {
            Ok(envelope) => envelope,
            Err(error) => return Unbooked::from(error).meaning(None, body).into(),
        };
        let kind = match envelope.kind() {
            Ok(kind) => kind,
            Err(why) => return why.meaning(None, envelope.id.as_bytes()).into(),
        };
        let Some(plain) = self.decrypt(&envelope.resource) else {
            let why = "the signature is good, but it does not decrypt; check api_v3_key";
            let meaning = Unbooked::Unreadable(why.into()).meaning(None, envelope.id.as_bytes());
            return Reading { meaning, subject: None, wants_resend: true };
        };
        let owner = from_json::<Owner>(&plain);
        let name = owner.as_ref().ok().and_then(|owner| owner.out_trade_no.clone());
        let trade =
            owner.map_err(Unbooked::from).and_then(|owner| self.trade(kind, &owner, &plain));
        trade.map_or_else(|why| why.meaning(name.as_deref(), &plain), Meaning::Facts).into()
    }

    fn trade(&self, kind: Kind, owner: &Owner, plain: &[u8]) -> Result<Trade, Unbooked> {
        owner.require_ours(&self.merchant)?;
        match kind {
            Kind::Refund => from_json::<Refund>(plain)?.trade(),
            Kind::Payment => match from_json::<Transaction>(plain)? {
                transaction if transaction.trade_state == "SUCCESS" => transaction.trade(),
                Transaction { trade_state, .. } => {
                    Err(Unbooked::Ignored(format!("trade_state {trade_state} is not a payment")))
                }
            },
        }
    }
}

fn is_v2(raw: &Raw) -> bool {
    raw.body.trim_ascii_start().starts_with(b"<")
}

#[async_trait]
impl Verifier for WechatVerifier {
    fn headers(&self) -> &'static [&'static str] {
        signature::HEADERS
    }

    async fn read(&self, raw: &Raw, at: Timestamp, _: &World) -> Result<Reading, Rejection> {
        if is_v2(raw) {
            return v2::read(&raw.body, &self.v2_keys, &self.merchant).map(Reading::from);
        }
        self.merchant.keys.verify(raw, at)?;
        Ok(self.read_v3(&raw.body))
    }

    fn merchant_id(&self) -> Option<&str> {
        Some(&self.merchant.mch_id)
    }

    fn reply(&self, raw: &Raw, failure: Option<&str>) -> Reply {
        if is_v2(raw) {
            return v2::reply(failure);
        }
        let code = if failure.is_some() { "FAIL" } else { "SUCCESS" };
        let body = serde_json::json!({ "code": code, "message": failure.unwrap_or("OK") });
        Reply { content_type: "application/json", body: body.to_string() }
    }
}
