//! The callers, given damaged answers.

use futures::executor::block_on;
use paidonce_channels::{Answer, BillPart, CallError, World, bill::json_bytes};
use paidonce_domain::{Question, limits::AMOUNT_MAX};
use paidonce_properties::{Rig, styles};
use paidonce_sandbox::{Act, Channel, Opening};
use proptest::{prelude::*, sample::Index};

use crate::edits::{channel, splice, swap};

/// A channel with a payment that is partly refunded, and one of the questions about it.
fn asking(
    channel: Channel,
    style: Index,
    question: Index,
) -> (Rig, impl Fn(&World) -> Result<Answer, CallError>) {
    let (rig, style, order_id) =
        (Rig::default(), *style.get(styles(channel)), Some("order_1".into()));
    let opening = Opening { channel, order_id, amount: 4000, currency: "CNY".into(), style };
    let reference = rig.sandbox.open(&opening).unwrap().reference;
    rig.sandbox.act(channel, &reference, &Act::Pay).unwrap();
    let trade = rig.sandbox.act(channel, &reference, &Act::Refund { amount: 1000 }).unwrap();
    let refund = trade.refunds[0].number.as_ref().unwrap_or(&trade.refunds[0].id);
    let questions = [
        Question::Attempt(reference.parse().unwrap()),
        Question::Payment(trade.payment_id.parse().unwrap()),
        Question::Refund(trade.payment_id.parse().unwrap(), refund.parse().unwrap()),
    ];
    let (question, caller) =
        (question.get(&questions).clone(), Rig::account(channel).caller.as_ref().unwrap());
    (rig, move |world: &World| block_on(caller.ask(&question, world)))
}

proptest! {
    #[test]
    fn a_signed_answer_that_was_changed_says_nothing_new(
        channel in prop::sample::select(&[Channel::Wechat, Channel::Alipay][..]),
        style: Index,
        question: Index,
        splice in splice(),
    ) {
        let (rig, ask) = asking(channel, style, question);
        let truth = ask(&rig.world(|body| body)).unwrap().meanings;
        prop_assert!(!truth.is_empty());
        if let Ok(answer) = ask(&rig.world(move |body| splice.apply(body))) {
            prop_assert_eq!(answer.meanings, truth);
        }
    }

    #[test]
    fn an_odd_answer_is_never_a_refusal_and_can_always_be_stored(channel in channel(), style: Index, question: Index, swap in swap()) {
        let (rig, ask) = asking(channel, style, question);
        // PayPal's token is kept for all the cases, so it must be a good one.
        let edit = move |body: Vec<u8>| match serde_json::from_slice::<serde_json::Value>(&body).unwrap() {
            grant if grant["access_token"].is_string() => body,
            answer => swap.apply(answer).to_string().into(),
        };
        match ask(&rig.world(edit)) {
            Ok(answer) => prop_assert!(serde_json::to_vec(&answer.meanings).unwrap().len() < 100_000),
            Err(error) => prop_assert!(!matches!(error, CallError::Refused(_)) && error.to_string().len() <= 400),
        }
    }
}

proptest! {
    #[test]
    fn an_odd_page_of_a_bill_gives_rows_that_can_be_stored_or_an_error(
        channel in prop::sample::select(&[Channel::Stripe, Channel::Paypal][..]),
        swap in swap(),
    ) {
        let rig = Rig::with_a_day_behind_it(channel);
        let edit = move |body: Vec<u8>| match serde_json::from_slice::<serde_json::Value>(&body).unwrap() {
            grant if grant["access_token"].is_string() => body,
            answer => swap.apply(answer).to_string().into(),
        };
        let (caller, day) = (Rig::account(channel).caller.as_ref().unwrap(), "2027-01-03".parse().unwrap());
        let whole = block_on(caller.bill(day, None, &rig.world(|body| body)));
        prop_assert!(matches!(&whole, Ok(BillPart::Rows(rows, None)) if rows.len() == 4), "{:?}", whole);
        if let Ok(BillPart::Rows(rows, _)) = block_on(caller.bill(day, None, &rig.world(edit))) {
            prop_assert!(rows.iter().all(|row| json_bytes(row) < 2000 && row.flow.amount.abs() <= AMOUNT_MAX));
        }
    }
}
