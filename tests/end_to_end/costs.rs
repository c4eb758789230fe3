//! What the usual way through may cost, in calls and in write units.

use crate::prelude::*;

on_channels!([Wechat, Alipay, Stripe]: a_notice_takes_two_calls_and_its_payment_two_more);
on_channels!(an_order_takes_at_most_32_write_units);

fn operations(system: &System) -> Vec<String> {
    system.cloud.take_calls().into_iter().map(|call| call.operation).collect()
}

async fn a_notice_takes_two_calls_and_its_payment_two_more(channel: Channel) {
    let system = System::new().await;
    system.register("a", channel).await;
    system.pay(&opening(channel, "a", 4000));
    let notice = system.sandbox.sign(&system.intercept()[0]);
    operations(&system);
    assert!(system.notify(&notice).await);
    assert_eq!(operations(&system), ["PutItem", "SendMessage"]);
    let event = system.cloud.receive(QueueName::Notices).unwrap();
    paidonce_processor::handle(&system.functions.processor.current(), event).await;
    // The message is the event's delivery, which comes after the order is paid.
    assert_eq!(operations(&system), ["BatchGetItem", "TransactWriteItems", "SendMessage"]);
    for calls in [&["PutItem"][..], &[]] {
        assert!(system.notify(&notice).await);
        assert_eq!(operations(&system), calls);
    }
    assert_eq!(system.summary("a").await, PAID);
}

async fn an_order_takes_at_most_32_write_units(channel: Channel) {
    let system = System::new().await;
    system.stock(SHOP_SKU, 10).await;
    system.cloud.start_meter();
    let (call, order, opening) = shop_order(channel, 1);
    system.ok(&call, order).await;
    system.pay(&opening);
    system.send(&system.intercept()[..1]).await;
    let Usage { table_writes, index_writes, .. } = system.cloud.take_usage();
    assert_eq!(system.network.sent("/shop").len(), 1);
    assert!((20..=32).contains(&(table_writes + index_writes)), "{table_writes} + {index_writes}");
}
