//! A flash sale on one SKU, on the model of AWS with its latencies and limits, in virtual time.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use jiff::Timestamp;
use paidonce_sandbox::Channel;
use paidonce_store::Job;
use paidonce_tests::{QueueName, SHOP_SKU, System, Usage, shop_order};
use tokio::{
    task::{JoinSet, LocalSet, spawn_local},
    time::{Instant, sleep, sleep_until},
};

use crate::{
    dev::paid_notice,
    figures::{head, percent, percentile, time},
};

const CHANNEL: Channel = Channel::Wechat;
/// How often Lambda's pollers look, and how long they then take to invoke. Both are guesses.
const POLL_GAP: Duration = Duration::from_millis(10);
const INVOKE_TIME: Duration = Duration::from_millis(20);
/// How long after its end a sale is watched.
const GRACE: Duration = Duration::from_secs(2);

/// When each order's batch was done, which is a little after it was paid.
type Done = Rc<RefCell<BTreeMap<String, Instant>>>;

struct Sale {
    title: &'static str,
    units: u32,
    payments_per_second: u32,
    has_one_item: bool,
}

/// What one buyer was told.
struct Answer {
    number: u32,
    status: u16,
    sent_at: Timestamp,
    created_at: Option<Timestamp>,
    answered_at: Timestamp,
}

pub fn on_virtual_time<T>(work: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    LocalSet::new().block_on(&runtime.unwrap(), work)
}

/// Lambda's pollers, with as many functions as there is work for.
async fn poll(system: Rc<System>, done: Done) {
    loop {
        sleep(POLL_GAP).await;
        system.cloud.take_calls();
        for queue in [QueueName::Notices, QueueName::Work] {
            while let Some(event) = system.cloud.receive(queue) {
                let (system, done) = (Rc::clone(&system), Rc::clone(&done));
                spawn_local(async move {
                    sleep(INVOKE_TIME).await;
                    if system.work_off(queue, &event).await && queue == QueueName::Notices {
                        let jobs = event
                            .records
                            .iter()
                            .map(|it| Job::from_message(it.body.as_ref().unwrap()));
                        done.borrow_mut()
                            .extend(jobs.map(|job| (job.unwrap().name().into(), Instant::now())));
                    }
                });
            }
        }
    }
}

/// Starts one task after another at a rate, and gives each one's start and result.
async fn at_rate<T: 'static>(
    rate: u32,
    tasks: impl Iterator<Item = impl Future<Output = T> + 'static>,
) -> JoinSet<(Instant, T)> {
    let (started, mut running) = (Instant::now(), JoinSet::new());
    for (task, number) in tasks.zip(0..) {
        sleep_until(started + Duration::from_secs(1) * number / rate).await;
        running.spawn_local(async { (Instant::now(), task.await) });
    }
    running
}

impl Sale {
    fn row(&self, what: &str, outcome: &str, usage: Usage, times: &[Duration]) -> String {
        let [median, p99] = [50, 99].map(|it| time(percentile(times.to_vec(), it)));
        let cancelled = percent(usage.cancelled, usage.transactions);
        format!("| {} | {what} | {outcome} | {cancelled} | {median} | {p99} |", self.title)
    }

    /// A tenth more buyers come than there are units. Gives the numbers of those who got one.
    async fn take_orders(&self, system: &Rc<System>) -> (String, Vec<u32>) {
        let buy = |number| {
            let (system, (call, order, _)) = (Rc::clone(system), shop_order(CHANNEL, number));
            async move {
                let (sent_at, (status, order)) = (system.now(), system.call(&call, order).await);
                let created_at = order["created_at"].as_str().map(|it| it.parse().unwrap());
                Answer { number, status, sent_at, created_at, answered_at: system.now() }
            }
        };
        let buyers = at_rate(1000, (0..self.units + self.units / 10).map(buy)).await;
        let answers = Vec::from_iter(buyers.join_all().await.into_iter().map(|it| it.1));
        let with = |status| answers.iter().filter(move |it| it.status == status);
        let (taken, sold_out) = (Vec::from_iter(with(201).map(|it| it.number)), with(409).count());
        // Stock remained until the last order's winning try began, or for good if any is left.
        let [available, ..] = system.level(SHOP_SKU).await;
        let last_try = answers.iter().filter_map(|it| it.created_at).max().unwrap();
        let too_early = with(409).filter(|it| available > 0 || it.answered_at < last_try).count();
        let failed = answers.len() - taken.len() - sold_out;
        let outcome = format!(
            "{} taken; {sold_out} sold out, {too_early} too early; {failed} failed",
            taken.len()
        );
        let times = Vec::from_iter(
            answers.iter().map(|it| it.answered_at.duration_since(it.sent_at).unsigned_abs()),
        );
        (self.row("1000 orders", &outcome, system.cloud.take_usage(), &times), taken)
    }

    async fn take_payments(&self, system: &Rc<System>, done: &Done, numbers: &[u32]) -> String {
        let pay = |number: &u32| {
            let (system, (.., opening)) = (Rc::clone(system), shop_order(CHANNEL, *number));
            let notice = paid_notice(&system.sandbox, &opening).unwrap();
            async move { (opening.order_id.unwrap(), system.notify(&notice).await) }
        };
        let sent =
            at_rate(self.payments_per_second, numbers.iter().map(pay)).await.join_all().await;
        sleep(GRACE).await;
        let usage = system.cloud.take_usage();
        let took = |(started, (id, _)): &(Instant, (String, bool))| {
            Some(*done.borrow().get(id)? - *started)
        };
        let times = Vec::from_iter(sent.iter().filter_map(took));
        let ([.., sold], refused) =
            (system.level(SHOP_SKU).await, sent.iter().filter(|it| !it.1.1).count());
        let what = format!("{} payments", self.payments_per_second);
        if times.len() < sent.len() {
            let cancelled = percent(usage.cancelled, usage.transactions);
            return format!(
                "| {} | {what} | {sold} of {} paid within {GRACE:?} of the end; {refused} refused | {cancelled} | | |",
                self.title,
                sent.len()
            );
        }
        self.row(&what, &format!("{sold} paid"), usage, &times)
    }

    async fn stocked(&self) -> Rc<System> {
        let system = System::receiving().await;
        system.cloud.start_meter();
        system.stock(SHOP_SKU, self.units.into()).await;
        system.cloud.take_usage();
        system.into()
    }

    async fn play(&self) -> Vec<String> {
        let (system, done) = (self.stocked().await, Done::default());
        spawn_local(poll(Rc::clone(&system), Rc::clone(&done)));
        let (mut orders, taken) = self.take_orders(&system).await;
        if self.has_one_item {
            // Its orders get a system of their own, since too few would be taken to be paid.
            let other = self.stocked().await;
            [&system, &other].iter().for_each(|it| it.cloud.merge_slots());
            orders = self.take_orders(&other).await.0;
        }
        let payments = self.take_payments(&system, &done, &taken).await;
        let shows_orders = self.payments_per_second == 2000;
        shows_orders.then_some(orders).into_iter().chain([payments]).collect()
    }
}

pub fn run() {
    let sale = |title, units, payments_per_second| Sale {
        title,
        units,
        payments_per_second,
        has_one_item: false,
    };
    let one_item = Sale { has_one_item: true, ..sale("1,000 units, as one item", 1000, 2000) };
    let lanes = [
        [sale("20,000 units", 20_000, 2000), sale("1,000 units", 1000, 2000)],
        [sale("20,000 units", 20_000, 10_000), one_item],
    ];
    let [first, second] = std::thread::scope(|scope| {
        let play = |sale: &Sale| on_virtual_time(sale.play());
        lanes
            .each_ref()
            .map(|lane| scope.spawn(move || lane.each_ref().map(play)))
            .map(|it| it.join().unwrap())
    });
    head(&["Stock", "A second", "Outcome", "Transactions cancelled", "Median", "p99"]);
    for (first, second) in first.iter().zip(&second) {
        first.iter().chain(second).for_each(|row| println!("{row}"));
    }
}
