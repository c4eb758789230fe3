//! What the channels do by themselves: send their notices badly, and finish or fail refunds. And
//! those who only pretend to be them.

use std::{collections::BTreeSet, rc::Rc, sync::Arc, time::Duration};

use paidonce_sandbox::{Act, Channel, Keys, Message, Opening, Queued, RefundState, Sandbox, Trade};
use paidonce_tests::{NOWHERE, Trouble, identity};
use serde_json::json;
use tokio::{
    task::spawn_local,
    time::{sleep, timeout},
};

use crate::{
    lambda::Deployment,
    seen::{START, Told},
};

/// The gaps after which a channel sends an unacknowledged notice again, before it gives up.
const RESEND_SECONDS: [u64; 7] = [0, 15, 15, 30, 180, 600, 1200];
const REPLY_TIME: Duration = Duration::from_secs(5);
const NOTICE_DELAY_MAX: Duration = Duration::from_secs(3600);

/// Runs for ever.
pub async fn run(system: Rc<Deployment>) {
    let (outside, mut known_refunds) = (&system.outside, BTreeSet::new());
    loop {
        outside.bell.notified().await;
        for queued in outside.sandbox.take_due() {
            let Queued { message, payment_id, is_paid, subject, .. } = queued;
            let is_dropped = outside.weather.strikes(Trouble::DroppedNotice);
            let mut seen = outside.seen();
            seen.told.push(Told { payment_id, is_paid, subject, is_dropped, acknowledged: None });
            spawn_local(send(Rc::clone(&system), message, seen.told.len() - 1));
        }
        for trade in outside.sandbox.trades() {
            for position in 0..trade.refunds.len() {
                if known_refunds.insert(trade.refunds[position].id.clone()) {
                    spawn_local(end_refund(Rc::clone(&system), trade.clone(), position));
                }
            }
        }
    }
}

async fn send(system: Rc<Deployment>, message: Message, number: usize) {
    let weather = &system.outside.weather;
    let (fields, payment_id) =
        (&message.fields, system.outside.seen().told[number].payment_id.clone());
    let kinds = ["type", "event_type", "trade_status", "refund_status", "result_code"];
    let kind = kinds.iter().find_map(|name| fields[name].as_str()).unwrap();
    let title = format!("notice {number}, {kind} of {payment_id}");
    if system.outside.seen().told[number].is_dropped {
        return weather.record(format_args!("{title} is dropped"));
    }
    let copies = if weather.strikes(Trouble::RepeatedNotice) { weather.between(2..=20) } else { 1 };
    let copy = async |_| {
        let is_delayed = weather.strikes(Trouble::DelayedNotice);
        sleep(weather.up_to(if is_delayed { NOTICE_DELAY_MAX } else { Duration::from_secs(2) }))
            .await;
        for gap in RESEND_SECONDS {
            sleep(Duration::from_secs(gap)).await;
            // The function runs on even if the channel has stopped waiting for it.
            let (notice, webhook) = (system.outside.sandbox.sign(&message), Rc::clone(&system));
            let reply =
                timeout(REPLY_TIME, spawn_local(async move { webhook.notify(&notice).await }));
            let is_acknowledged = matches!(reply.await, Ok(Ok(true)));
            weather.record(format_args!(
                "{title} -> {}",
                if is_acknowledged { "success" } else { "failure" }
            ));
            if is_acknowledged {
                let told = &mut system.outside.seen().told;
                let is_unheard =
                    |it: &Told| it.payment_id == payment_id && it.acknowledged.is_none();
                weather.count_if(Trouble::ReorderedNotice, told[..number].iter().any(is_unheard));
                told[number].acknowledged.get_or_insert(weather.elapsed());
                return;
            }
        }
    };
    futures::future::join_all((0..copies).map(copy)).await;
}

/// A pending refund ends either way. One by card or PayPal can fail after it has succeeded.
async fn end_refund(system: Rc<Deployment>, trade: Trade, position: usize) {
    let (outside, channel) = (&system.outside, trade.opening.channel);
    let is_pending = trade.refunds[position].state == RefundState::Pending;
    let can_fail = is_pending || matches!(channel, Channel::Stripe | Channel::Paypal);
    let state = match can_fail && outside.weather.strikes(Trouble::FailedRefund) {
        true => RefundState::Failed,
        false if is_pending => RefundState::Succeeded,
        false => return,
    };
    sleep(outside.weather.up_to(Duration::from_secs(600))).await;
    let id = &trade.refunds[position].id;
    outside.weather.record(format_args!("refund {id} of {} ends: {state:?}", trade.payment_id));
    outside.sandbox.end_refund(channel, id, state);
    outside.bell.notify_one();
}

/// Channels whose money never reaches the merchant: one with the wrong keys, one with the right.
pub struct Impostors {
    forger: Sandbox,
    foreigner: Sandbox,
}

impl Impostors {
    pub fn new(system: &Deployment) -> Self {
        // The wrong keys are the right ones in other places, since new ones would differ by run.
        let mut wrong = json!(identity().sandbox);
        for name in ["wechat_certificate_key", "wechat_named_key", "alipay_key", "paypal_key"] {
            wrong[name] = wrong["merchant_key"].clone();
        }
        for name in ["wechat_v2_key", "stripe_webhook_secret"] {
            wrong[name] = wrong["paypal_secret"].clone();
        }
        // A clock that is a little off keeps their ids apart from the real ones.
        let sandbox = |keys: &Keys, seconds| {
            let weather = Arc::clone(&system.outside.weather);
            let clock = move || START + weather.elapsed() - Duration::from_secs(seconds);
            Sandbox::new(keys, &format!("{NOWHERE}/sandbox"), Arc::new(clock)).unwrap()
        };
        let forger = sandbox(&serde_json::from_value(wrong).unwrap(), 100);
        Self { forger, foreigner: sandbox(&identity().sandbox, 200) }
    }

    /// Perhaps tells paidonce of a payment that was never made to this merchant in this mode.
    pub async fn try_to_pay(&self, system: &Deployment, opening: &Opening) {
        let weather = &system.outside.weather;
        let is_forged = weather.strikes(Trouble::ForgedNotice);
        // PayPal's notices are only ever cues to ask, so they have no such field to get wrong.
        if !is_forged
            && (opening.channel == Channel::Paypal || !weather.strikes(Trouble::ForeignNotice))
        {
            return;
        }
        let sandbox = if is_forged { &self.forger } else { &self.foreigner };
        let Ok(trade) = sandbox.open(opening) else { return };
        sandbox.act(opening.channel, &trade.reference, &Act::Pay).unwrap();
        for mut queued in sandbox.take_due() {
            let fields = &mut queued.message.fields;
            for (place, value) in [
                ("/livemode", json!(true)),
                ("/seller_id", json!("2088999999999999")),
                ("/mch_id", json!("1999999999")),
                ("/resource/mchid", json!("1999999999")),
            ] {
                fields
                    .pointer_mut(place)
                    .filter(|_| !is_forged)
                    .into_iter()
                    .for_each(|it| *it = value.clone());
            }
            let is_acknowledged = system.notify(&sandbox.sign(&queued.message)).await;
            let title =
                format!("a false notice of {} for {:?}", trade.payment_id, opening.order_id);
            weather.record(format_args!("{title}, forged: {is_forged} -> {is_acknowledged}"));
            system
                .outside
                .seen()
                .forgeries_acknowledged
                .extend((is_forged && is_acknowledged).then_some(title));
        }
    }
}
