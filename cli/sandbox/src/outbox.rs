//! Notices on their way to the merchant. Each is signed when it is sent, as the channels do.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{Channel, Sandbox, alipay, paypal, stripe, wechat};

/// Like the real channels, the sandbox gives up in the end.
const TRIES_MAX: u32 = 12;

/// How a message goes on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// WeChat Pay v3, signed under the platform certificate.
    WechatByCertificate,
    /// WeChat Pay v3, signed under the public-key id.
    WechatByKeyId,
    /// WeChat Pay v2, signed with MD5 or, if `sign_type` says so, HMAC-SHA256.
    WechatV2,
    /// A WeChat Pay v2 refund, encrypted.
    WechatV2Refund,
    /// Alipay, in the charset that it names.
    Alipay,
    /// Stripe.
    Stripe,
    /// PayPal.
    Paypal,
}

/// What a notice says, before it is signed. Tests may edit it.
#[derive(Debug, Clone)]
pub struct Message {
    /// How it goes on the wire.
    pub form: Form,
    /// Its fields. For WeChat Pay v3 they are `id`, `event_type`, `original_type` and `resource`.
    pub fields: Value,
}

/// A message that waits for its time.
#[derive(Debug, Clone)]
pub struct Queued {
    /// The message.
    pub message: Message,
    /// The payment that it is about.
    pub payment_id: String,
    /// Whether that had arrived when the message was made.
    pub is_paid: bool,
    /// The refund or dispute that it is about, if it is about one.
    pub subject: Option<String>,
    pub(crate) due: Timestamp,
    pub(crate) tries: u32,
}

/// A signed notice.
#[derive(Debug, Clone)]
pub struct Notice {
    /// Who sends it.
    pub channel: Channel,
    /// Its HTTP headers.
    pub headers: Vec<(&'static str, String)>,
    /// Its body.
    pub body: Vec<u8>,
}

impl Notice {
    /// The path it is posted to.
    pub fn path(&self) -> String {
        format!("/notify/{}", self.channel.account())
    }

    /// Whether its channel would take this reply as success.
    pub fn is_acknowledged_by(&self, status: u16, body: &[u8]) -> bool {
        match self.channel {
            Channel::Alipay => status == 200 && body == b"success",
            Channel::Wechat if self.body.starts_with(b"<") => {
                body.starts_with(b"<xml><return_code><![CDATA[SUCCESS]]>")
            }
            Channel::Wechat => matches!(status, 200 | 204),
            Channel::Stripe | Channel::Paypal => (200..300).contains(&status),
        }
    }
}

impl Sandbox {
    /// Signs a message as of now.
    pub fn sign(&self, message: &Message) -> Notice {
        let (keys, fields, now) = (&self.keys, &message.fields, self.now());
        match message.form {
            Form::WechatByCertificate => wechat::sign(keys, fields, false, now),
            Form::WechatByKeyId => wechat::sign(keys, fields, true, now),
            Form::WechatV2 => wechat::sign_v2(keys, fields),
            Form::WechatV2Refund => wechat::seal_v2_refund(keys, fields),
            Form::Alipay => alipay::sign(keys, fields, now),
            Form::Stripe => stripe::sign(keys, format!("{fields:#}"), now),
            Form::Paypal => paypal::sign(keys, fields, &self.url, now),
        }
    }

    /// Signs any text as Stripe.
    pub fn sign_stripe_body(&self, body: String) -> Notice {
        stripe::sign(&self.keys, body, self.now())
    }

    /// Takes the messages whose time has come, in the order they were made.
    pub fn take_due(&self) -> Vec<Queued> {
        let now = self.now();
        self.books().outbox.extract_if(.., |queued| queued.due <= now).collect()
    }

    /// Queues a message again that was not acknowledged, after a gap that doubles.
    pub fn retry(&self, mut queued: Queued) {
        queued.due = self.now() + SignedDuration::from_secs(1 << queued.tries);
        queued.tries += 1;
        if queued.tries < TRIES_MAX {
            self.books().outbox.push(queued);
        }
    }
}
