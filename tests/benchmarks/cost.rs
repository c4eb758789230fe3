//! What an order and an idle month cost, from the calls that the model of AWS counts.

use std::time::Duration;

use paidonce_sandbox::Channel;
use paidonce_tests::{QueueName, SHOP_SKU, System, Usage, shop_order};
use tokio::time::Instant;

use crate::{figures::head, sale::on_virtual_time};

const ORDERS: u32 = 100;
const PASSES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;

/// List prices in us-east-1, in dollars for a million.
mod price {
    pub const WRITE_UNIT: f64 = 0.625;
    pub const READ_UNIT: f64 = 0.125;
    pub const QUEUE_CALL: f64 = 0.5;
    pub const REQUEST: f64 = 3.5;
    pub const INVOCATION: f64 = 0.2;
    /// Of a function with 512 MB.
    pub const SECOND: f64 = 8.333_35;
}

/// The functions' runs.
#[derive(Default)]
struct Runs {
    count: u32,
    time: Duration,
}

impl Runs {
    async fn of<T>(&mut self, run: impl Future<Output = T>) -> T {
        let (started, output) = (Instant::now(), run.await);
        (self.count, self.time) = (self.count + 1, self.time + started.elapsed());
        output
    }

    fn price(&self) -> f64 {
        f64::from(self.count) * price::INVOCATION + self.time.as_secs_f64() * price::SECOND
    }
}

fn table_price(usage: Usage) -> f64 {
    f64::from(usage.table_writes + usage.index_writes) * price::WRITE_UNIT
        + f64::from(usage.half_reads) / 2.0 * price::READ_UNIT
}

/// One order at a time, so that no two share a batch: each message is sent, received and deleted.
async fn orders(channel: Channel, notices: usize) {
    let (system, mut runs, mut requests) = (System::new().await, Runs::default(), 0);
    system.cloud.start_meter();
    system.stock(SHOP_SKU, 100_000).await;
    system.cloud.take_usage();
    for number in 0..ORDERS {
        let (call, order, opening) = shop_order(channel, number);
        runs.of(system.ok(&call, order)).await;
        system.pay(&opening);
        requests += 1;
        for message in &system.intercept()[..notices] {
            assert!(runs.of(system.notify(&system.sandbox.sign(message))).await);
            requests += 1;
            let next = || {
                [QueueName::Notices, QueueName::Work]
                    .into_iter()
                    .find_map(|it| Some((it, system.cloud.receive(it)?)))
            };
            while let Some((queue, event)) = next() {
                assert!(runs.of(system.work_off(queue, &event)).await);
            }
        }
    }
    assert_eq!(system.network.sent("/shop").len(), ORDERS as usize);
    let (usage, each) = (system.cloud.take_usage(), |all: f64| all / f64::from(ORDERS));
    let queue_calls = f64::from(usage.messages * 3);
    let prices = [
        table_price(usage),
        queue_calls * price::QUEUE_CALL,
        f64::from(requests) * price::REQUEST,
        runs.price(),
    ]
    .map(each);
    println!(
        "| {channel:?}, {notices} | {:.0} + {:.0} | {:.0} | {:.0} | {} | {} | {:.0} |",
        each(usage.table_writes.into()),
        each(usage.index_writes.into()),
        each(usage.half_reads.into()) / 2.0,
        each(queue_calls),
        usage.stored_bytes / i64::from(ORDERS),
        prices.map(|it| format!("{it:.1}")).join(" | "),
        prices.iter().sum::<f64>(),
    );
}

async fn idle_month() {
    let (system, mut runs) = (System::new().await, Runs::default());
    // The first pass begins the schedules.
    system.reconcile().await;
    system.cloud.start_meter();
    runs.of(system.reconcile()).await;
    let usage = system.cloud.take_usage();
    let dollars = (table_price(usage) + runs.price()) * PASSES_A_MONTH / 1e6;
    println!(
        "\nAn idle pass takes {} read units; a month of them costs ${dollars:.2}.",
        usage.half_reads / 2
    );
}

pub fn run() {
    head(&[
        "Channel, and its notices",
        "Write units: table + indexes",
        "Read units",
        "Queue calls",
        "Bytes stored",
        "DynamoDB",
        "SQS",
        "API Gateway",
        "Lambda",
        "Dollars a million",
    ]);
    let twice = [Channel::Stripe, Channel::Paypal].map(|it| (it, 2));
    for (channel, notices) in Channel::ALL.map(|it| (it, 1)).into_iter().chain(twice) {
        on_virtual_time(orders(channel, notices));
    }
    on_virtual_time(idle_month());
}
