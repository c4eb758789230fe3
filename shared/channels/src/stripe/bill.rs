//! Stripe's balance transactions, as rows of a bill. They are in the settlement currency, so the
//! amount to match comes from the charge, refund or dispute behind each.

use jiff::Timestamp;
use paidonce_domain::{BillRow, ChannelId, Currency, Fee, Flow, FlowKind};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Merchant,
    amount::signed_from_stripe,
    objects::{Id, Metadata, NUMBER_KEY},
};
use crate::verifier::Unbooked;

#[derive(Deserialize)]
pub struct Transaction {
    pub id: ChannelId,
    amount: i64,
    fee: i64,
    currency: Currency,
    created: i64,
    reporting_category: String,
    source: Value,
}

/// What charges, refunds and disputes have in common.
#[derive(Deserialize)]
struct Source {
    id: ChannelId,
    amount: i64,
    amount_captured: Option<i64>,
    currency: Currency,
    status: Option<String>,
    payment_intent: Option<Id>,
    charge: Option<Id>,
    metadata: Metadata,
}

impl Transaction {
    pub fn row(self, merchant: &Merchant) -> Result<BillRow, Unbooked> {
        let currency = self.currency;
        let flow = Flow {
            kind: FlowKind::Other,
            payment_id: (&self.id).into(),
            channel_id: None,
            amount: signed_from_stripe(self.amount, currency)?,
            currency,
        };
        let fee = Some(Fee { amount: signed_from_stripe(self.fee, currency)?, currency });
        let row = BillRow {
            flow,
            at: Timestamp::from_second(self.created)?,
            order_id: None,
            number: None,
            fee,
            is_pending: false,
        };
        let (kind, sign) = match self.reporting_category.as_str() {
            // A dispute's fee can be a transaction of its own, which moves nothing else.
            _ if self.amount == 0 => return Ok(row),
            "charge" => (FlowKind::Payment, 1),
            "refund" => (FlowKind::Refund, -1),
            "refund_failure" => (FlowKind::Refund, 1),
            "dispute" => (FlowKind::Dispute, -1),
            "dispute_reversal" => (FlowKind::Dispute, 1),
            _ => return Ok(row),
        };
        let source: Source = serde_path_to_error::deserialize(self.source)?;
        let is_payment = kind == FlowKind::Payment;
        // Its PaymentIntent may be paid by another charge, which has its own row.
        if is_payment && source.status.as_deref() == Some("failed") {
            return Ok(row);
        }
        let parent = source.payment_intent.as_ref().or(source.charge.as_ref());
        let amount =
            source.amount_captured.filter(|captured| *captured > 0).unwrap_or(source.amount);
        let number =
            source.metadata.as_ref().and_then(|it| it.get(NUMBER_KEY)?.as_str()?.parse().ok());
        Ok(BillRow {
            flow: Flow {
                kind,
                payment_id: parent.map_or_else(|| (&source.id).into(), |id| id.get().clone()),
                channel_id: (!is_payment).then_some(source.id),
                amount: signed_from_stripe(amount, source.currency)? * sign,
                currency: source.currency,
            },
            // An id that paidonce cannot have is another system's, and no reason to stop.
            order_id: merchant
                .order_id(&source.metadata, None)
                .unwrap_or_default()
                .filter(|_| is_payment),
            number,
            is_pending: is_payment && source.status.as_deref() == Some("pending"),
            ..row
        })
    }
}
