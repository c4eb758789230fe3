//! What paidonce calls: the channels' APIs and the shop's endpoint, neither of them reliable.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use http::{Request, Response};
use paidonce_engine::{Http, HttpError};
use paidonce_sandbox::{CallFault, Channel, Faults, RefundFault, Sandbox};
use paidonce_tests::{Trouble, Weather, current_invocation, die};
use serde_json::Value;
use tokio::{sync::Notify, time::sleep};

use crate::seen::{Heard, START, Seen};

/// Stripe keeps an idempotency key for a day and PayPal for hours. Here it only just outlasts a
/// request that is held up on its way.
const KEY_LIFE: Duration = Duration::from_secs(45);

type Answer = Result<Response<Vec<u8>>, HttpError>;

#[derive(Clone)]
pub struct Outside {
    pub weather: Arc<Weather>,
    pub sandbox: Arc<Sandbox>,
    /// Rung when something may have happened at a channel.
    pub bell: Arc<Notify>,
    pub seen: Arc<Mutex<Seen>>,
}

fn status(code: u16) -> Response<Vec<u8>> {
    Response::builder().status(code).body(Vec::new()).unwrap()
}

fn is_refund(request: &Request<Vec<u8>>) -> bool {
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    request.method() == "POST" && (path.ends_with("/refunds") || path.ends_with("/refund"))
        || query.contains("alipay.trade.refund&")
}

impl Outside {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    /// Has a channel carry out a request, and answer it well or badly.
    fn serve(
        &self,
        channel: Channel,
        request: &Request<Vec<u8>>,
        caller: &str,
    ) -> Response<Vec<u8>> {
        let weather = &self.weather;
        for _ in 0..self.sandbox.forget_keys(START + weather.elapsed() - KEY_LIFE) {
            weather.count_if(Trouble::ForgottenKey, true);
        }
        // PayPal's certificates come from another host, which the long outage spares.
        let outages = [Trouble::ChannelOutage, Trouble::LongOutage];
        let outages = &outages[..if request.uri().path().contains("/certs/") { 1 } else { 2 }];
        let calls = if outages.iter().any(|it| weather.meets_spell(*it, channel as u8)) {
            CallFault::Down
        } else if weather.strikes(Trouble::ChannelError) {
            weather.pick(&[CallFault::Down, CallFault::Busy])
        } else if weather.strikes(Trouble::GarbledAnswer) {
            weather.pick(&[CallFault::Garble, CallFault::Missign])
        } else {
            CallFault::None
        };
        let refunds = match is_refund(request) {
            true if weather.strikes(Trouble::RefusedRefund) => RefundFault::Refuse,
            true if weather.strikes(Trouble::SlowRefund) => RefundFault::Pend,
            _ => RefundFault::None,
        };
        self.sandbox.set_faults(channel, Faults { calls, refunds, ..Faults::default() });
        let response = self.sandbox.answer(request);
        self.sandbox.set_faults(channel, Faults::default());
        self.bell.notify_one();
        let (uri, body) = (request.uri().to_string(), String::from_utf8_lossy(request.body()));
        let method = uri.split('&').find(|it| it.starts_with("method="));
        let what = method.unwrap_or_else(|| uri.split_once("/sandbox").unwrap().1);
        let (method, status) = (request.method(), response.status());
        weather.record(format_args!(
            "{caller} {method} {what} {body} -> {status} [{calls:?}, {refunds:?}]"
        ));
        response
    }

    async fn call_channel(&self, channel: Channel, request: Request<Vec<u8>>) -> Answer {
        let (weather, caller) = (&self.weather, current_invocation());
        if request.method() == "POST" && weather.strikes(Trouble::LateRequest) {
            let (outside, delay) = (self.clone(), weather.span(8000..=20_000));
            tokio::spawn(async move {
                sleep(delay).await;
                outside.serve(channel, &request, &format!("{caller} (long ago)"));
            });
            return std::future::pending().await;
        }
        sleep(weather.span(10..=150)).await;
        let response = self.serve(channel, &request, &caller);
        if is_refund(&request) && weather.strikes(Trouble::RefundTimeout) {
            return std::future::pending().await;
        }
        sleep(weather.up_to(Duration::from_secs(2))).await;
        Ok(response)
    }

    async fn call_shop(&self, request: Request<Vec<u8>>) -> Answer {
        let weather = &self.weather;
        sleep(weather.span(5..=100)).await;
        // Zero is no answer at all.
        let code = if weather.meets_spell(Trouble::EndpointOutage, 0) {
            weather.pick(&[0, 503])
        } else if weather.strikes(Trouble::EndpointFailure) {
            weather.pick(&[0, 0, 302, 404, 410, 429, 500, 500])
        } else {
            204
        };
        let (head, body) = request.into_parts();
        let event: Value = serde_json::from_slice(&body).unwrap();
        let (kind, order, sequence) =
            (&event["type"], &event["data"]["order_id"], &event["data"]["sequence"]);
        weather
            .record(format_args!("the shop is sent event {sequence} of {order}, {kind} -> {code}"));
        self.seen().heard.push(Heard { headers: head.headers, body, is_taken: code == 204 });
        if code == 0 { std::future::pending().await } else { Ok(status(code)) }
    }
}

#[async_trait]
impl Http for Outside {
    async fn send(&self, request: Request<Vec<u8>>, timeout: Duration) -> Answer {
        if self.weather.strikes(Trouble::DeathBefore) {
            return die().await;
        }
        let channel = request.uri().path().split('/').nth(2).map(Value::from);
        let exchange = async {
            match channel.map(serde_json::from_value) {
                Some(channel) => self.call_channel(channel.unwrap(), request).await,
                None => self.call_shop(request).await,
            }
        };
        let answer = tokio::time::timeout(timeout, exchange).await;
        if self.weather.strikes(Trouble::DeathAfter) {
            return die().await;
        }
        answer.unwrap_or(Err(HttpError::TimedOut))
    }
}
