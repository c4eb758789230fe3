//! The keys of the stand-in channels and of their one merchant.

use anyhow::{Result, anyhow};
use aws_lc_rs::{
    encoding::AsDer,
    rand::{self, SystemRandom},
    rsa::KeySize,
    signature::{
        KeyPair, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, UnparsedPublicKey,
    },
};
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, PKCS_RSA_SHA256};
use serde::{Deserialize, Serialize};

pub const WECHAT_SERIAL: [u8; 20] = *b"\x05andbox-platform-cer";

/// Every key and secret, as text that can be saved. RSA keys are PKCS#8 in base64.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub(crate) wechat_certificate_key: String,
    pub(crate) wechat_certificate: String,
    pub(crate) wechat_named_key: String,
    pub(crate) wechat_v3_key: String,
    pub(crate) wechat_v2_key: String,
    pub(crate) alipay_key: String,
    pub(crate) stripe_webhook_secret: String,
    pub(crate) stripe_secret_key: String,
    pub(crate) paypal_key: String,
    pub(crate) paypal_certificate: String,
    pub(crate) paypal_root: String,
    pub(crate) paypal_secret: String,
    pub(crate) merchant_key: String,
}

/// The same keys, parsed.
pub struct Ready {
    pub text: Keys,
    pub wechat_certificate: Rsa,
    pub wechat_named: Rsa,
    pub alipay: Rsa,
    pub paypal: Rsa,
    pub merchant: Rsa,
}

pub struct Rsa(RsaKeyPair);

impl Rsa {
    pub fn parse(text: &str) -> Result<Self> {
        RsaKeyPair::from_pkcs8(&STANDARD.decode(text)?)
            .map(Self)
            .map_err(|error| anyhow!("{error}"))
    }

    pub fn sign(&self, message: &[u8]) -> String {
        let mut signature = vec![0; self.0.public_modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.expect("the buffer fits the key");
        STANDARD.encode(signature)
    }

    pub fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.0.public_key().as_ref());
        STANDARD.decode(signature).is_ok_and(|signature| key.verify(message, &signature).is_ok())
    }
}

/// The public half of a key, as the bare base64 that dashboards show.
pub fn public_half(private: &str) -> String {
    let key = Rsa::parse(private).expect("the keys were parsed at the start");
    STANDARD.encode(key.0.public_key().as_der().expect("an RSA key has a DER form").as_ref())
}

fn new_rsa() -> Result<String> {
    Ok(STANDARD.encode(RsaKeyPair::generate(KeySize::Rsa2048)?.as_der()?.as_ref()))
}

fn for_certificates(key: &str) -> Result<rcgen::KeyPair> {
    Ok(rcgen::KeyPair::from_pkcs8_der_and_sign_algo(
        &STANDARD.decode(key)?.into(),
        &PKCS_RSA_SHA256,
    )?)
}

fn named(name: &str) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::new([name.to_owned()])?;
    parameters.distinguished_name.push(DnType::CommonName, name);
    Ok(parameters)
}

impl Keys {
    /// 32 random hex digits.
    pub fn random_text() -> Result<String> {
        let mut bytes = [0; 16];
        rand::fill(&mut bytes)?;
        Ok(hex::encode(bytes))
    }

    /// Makes new keys.
    pub fn generate() -> Result<Self> {
        let (wechat_certificate_key, paypal_key) = (new_rsa()?, new_rsa()?);
        let mut platform = named("wechatpay.sandbox.invalid")?;
        platform.serial_number = Some(WECHAT_SERIAL.to_vec().into());
        let mut root = named("root.sandbox.invalid")?;
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = CertifiedIssuer::self_signed(root, rcgen::KeyPair::generate()?)?;
        let leaf = named("messageverificationcerts.sandbox.paypal.com")?;
        Ok(Self {
            wechat_certificate: platform
                .self_signed(&for_certificates(&wechat_certificate_key)?)?
                .pem(),
            wechat_certificate_key,
            wechat_named_key: new_rsa()?,
            wechat_v3_key: Self::random_text()?,
            wechat_v2_key: Self::random_text()?,
            alipay_key: new_rsa()?,
            stripe_webhook_secret: format!("whsec_sandbox_{}", Self::random_text()?),
            stripe_secret_key: format!("sk_test_sandbox_{}", &Self::random_text()?[..8]),
            paypal_certificate: leaf.signed_by(&for_certificates(&paypal_key)?, &root)?.pem(),
            paypal_key,
            paypal_root: root.pem(),
            paypal_secret: Self::random_text()?,
            merchant_key: new_rsa()?,
        })
    }

    /// The secrets that the merchant holds.
    pub fn merchant_secrets(&self) -> [&String; 6] {
        [
            &self.wechat_v3_key,
            &self.wechat_v2_key,
            &self.stripe_webhook_secret,
            &self.stripe_secret_key,
            &self.paypal_secret,
            &self.merchant_key,
        ]
    }

    pub(crate) fn ready(&self) -> Result<Ready> {
        Ok(Ready {
            text: self.clone(),
            wechat_certificate: Rsa::parse(&self.wechat_certificate_key)?,
            wechat_named: Rsa::parse(&self.wechat_named_key)?,
            alipay: Rsa::parse(&self.alipay_key)?,
            paypal: Rsa::parse(&self.paypal_key)?,
            merchant: Rsa::parse(&self.merchant_key)?,
        })
    }
}
