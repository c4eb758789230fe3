//! The sandbox's channels and paidonce's accounts on them, with nothing in between.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use http::{Request, Response};
use jiff::Timestamp;
use paidonce_channels::{
    Account, Http, HttpError, Reading, Rejection, Scope, Section, Sources, World,
};
use paidonce_domain::{Mode, Raw};
use paidonce_sandbox::{Channel, Keys, Notice, Sandbox, Style};

/// The time, which stands still.
pub const NOW: Timestamp = Timestamp::constant(1_799_028_000, 0);

type Edit = Box<dyn Fn(Vec<u8>) -> Vec<u8> + Send + Sync>;

/// A sandbox with books of its own.
pub struct Rig {
    /// The channels.
    pub sandbox: Arc<Sandbox>,
}

struct Wire(Arc<Sandbox>, Edit);

#[async_trait]
impl Http for Wire {
    async fn send(
        &self,
        request: Request<Vec<u8>>,
        _: Duration,
    ) -> Result<Response<Vec<u8>>, HttpError> {
        Ok(self.0.answer(&request).map(&self.1))
    }
}

/// The variants of a channel's protocol.
pub fn styles(channel: Channel) -> &'static [Style] {
    match channel {
        Channel::Wechat => &[Style::Plain, Style::V2],
        Channel::Alipay => &[Style::Plain, Style::Gbk],
        Channel::Stripe => &[Style::Plain, Style::Checkout, Style::OldApi],
        Channel::Paypal => &[Style::Plain],
    }
}

impl Default for Rig {
    fn default() -> Self {
        let mut identity: serde_json::Value =
            serde_json::from_str(include_str!("../../../events/keys.json")).unwrap();
        let keys: Keys = serde_json::from_value(identity["sandbox"].take()).unwrap();
        let sandbox = Sandbox::new(&keys, "http://127.0.0.1:9/sandbox", Arc::new(|| NOW));
        Self { sandbox: Arc::new(sandbox.unwrap()) }
    }
}

impl Rig {
    /// One whose books stay empty, to sign and read with.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Rig> = LazyLock::new(Rig::default);
        &SHARED
    }

    /// paidonce's account on a channel.
    pub fn account(channel: Channel) -> &'static Account {
        static ACCOUNTS: LazyLock<BTreeMap<Channel, Account>> = LazyLock::new(|| {
            let settings: toml::Table = Rig::shared().sandbox.accounts(true).parse().unwrap();
            let sources = &Sources { folder: ".".into(), env: &|_| None };
            let section = Section {
                path: String::new(),
                mode: Mode::Test,
                scope: Scope::Everything,
                sources,
            };
            let table = |channel: Channel| {
                settings["accounts"][channel.account()].as_table().unwrap().clone()
            };
            Channel::ALL.map(|it| (it, Account::configure(&section, table(it)).unwrap())).into()
        });
        &ACCOUNTS[&channel]
    }

    /// A world in which the channels' answers pass through `edit`.
    pub fn world(&self, edit: impl Fn(Vec<u8>) -> Vec<u8> + Send + Sync + 'static) -> World {
        World::new(Arc::new(|| NOW), 1, Arc::new(Wire(Arc::clone(&self.sandbox), Box::new(edit))))
    }

    /// Verifies and reads a notice, and makes the reply to it.
    pub fn read(notice: &Notice) -> Result<Reading, Rejection> {
        let headers = notice.headers.iter().map(|(name, value)| (name.to_string(), value.clone()));
        let raw = Raw { headers: headers.collect(), body: notice.body.clone() };
        let (verifier, world) =
            (&Self::account(notice.channel).verifier, Self::shared().world(|body| body));
        let result = futures::executor::block_on(verifier.read(&raw, NOW, &world));
        let failure = result.as_ref().err().map(ToString::to_string);
        let reply = verifier.reply(&raw, failure.as_deref());
        let status = if failure.is_some() { 401 } else { 200 };
        assert_eq!(
            notice.is_acknowledged_by(status, reply.body.as_bytes()),
            result.is_ok(),
            "{reply:?}"
        );
        result
    }
}
