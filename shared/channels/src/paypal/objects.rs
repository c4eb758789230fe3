//! PayPal's orders, captures, refunds and disputes, and the facts in them.

use jiff::Timestamp;
use paidonce_domain::{
    ChannelId, Currency, DisputeStage, Fact, Mode, Money, OrderId, PaymentId, Reference,
    RefundFact, RefundState, Trade,
};
use serde::Deserialize;

use super::{Merchant, Place};
use crate::verifier::{Unbooked, required};

#[derive(Deserialize)]
pub struct Amount {
    pub currency_code: Currency,
    value: String,
}

impl Amount {
    /// A reversal's amount may come with a minus sign.
    fn magnitude(&self) -> Result<Money, Unbooked> {
        Ok(Money::from_decimal(self.value.trim_start_matches('-'), self.currency_code)?)
    }

    /// In minor units, with its sign. It may be zero.
    pub fn signed(&self) -> Result<i64, Unbooked> {
        match self.value.trim_start_matches('-') {
            digits if digits.bytes().all(|it| matches!(it, b'0' | b'.')) => Ok(0),
            digits => Ok(self.magnitude()?.amount * if digits == self.value { 1 } else { -1 }),
        }
    }
}

/// `money` as PayPal writes it, if PayPal can. It allows no decimals in HUF and TWD.
pub fn to_paypal(money: Money) -> Option<String> {
    let text = money.to_decimal();
    match money.currency.code() {
        "HUF" | "TWD" => text.strip_suffix(".00").map(Into::into),
        _ => Some(text),
    }
}

/// The shop's marks on a purchase unit or a capture.
#[derive(Deserialize, Default, Clone)]
pub struct Marks {
    #[serde(alias = "custom_field")]
    custom_id: Option<String>,
    invoice_id: Option<String>,
    payee: Option<Payee>,
}

#[derive(Deserialize, Clone)]
struct Payee {
    merchant_id: Option<String>,
}

impl Marks {
    pub fn order_id(&self, merchant: &Merchant) -> Result<Option<OrderId>, Unbooked> {
        let mut values = merchant.order_id_from.iter().filter_map(|place| match place {
            Place::CustomId => self.custom_id.as_deref(),
            Place::InvoiceId => self.invoice_id.as_deref(),
        });
        Ok(values.find(|value| !value.is_empty()).map(str::parse).transpose()?)
    }

    /// An order built in the buyer's browser can name any payee.
    fn require_ours(&self, merchant: &Merchant) -> Result<(), Unbooked> {
        let payee = self.payee.as_ref().and_then(|payee| payee.merchant_id.as_ref());
        match (payee, &merchant.merchant_id) {
            (Some(payee), Some(ours)) if payee != ours => {
                Err(Unbooked::Ignored(format!("it was paid to merchant {payee}, not this one")))
            }
            (Some(payee), None) if merchant.mode == Mode::Live => {
                Err(Unbooked::Unreadable(format!(
                    "it was paid to merchant {payee}; set merchant_id to check that this is you"
                )))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Deserialize)]
pub struct Capture {
    pub id: PaymentId,
    pub status: String,
    amount: Amount,
    create_time: Option<Timestamp>,
    supplementary_data: Option<serde_json::Value>,
    #[serde(flatten)]
    pub marks: Marks,
}

impl Capture {
    /// PayPal's id for the order that it belongs to. Older captures lack it.
    pub fn paypal_order(&self) -> Option<Reference> {
        self.supplementary_data.as_ref()?["related_ids"]["order_id"].as_str()?.parse().ok()
    }

    pub fn has_refunds(&self) -> bool {
        self.status.ends_with("REFUNDED")
    }

    /// Only the capture's own status counts: its order can be complete while it is declined.
    pub fn trade<'a>(
        &self,
        merchant: &Merchant,
        refunds: impl IntoIterator<Item = &'a Refund>,
        now: Timestamp,
    ) -> Result<Trade, Unbooked> {
        self.marks.require_ours(merchant)?;
        let fact = match self.status.as_str() {
            "COMPLETED" | "PARTIALLY_REFUNDED" | "REFUNDED" => Fact::Paid {
                money: Money::from_decimal(&self.amount.value, self.amount.currency_code)?,
                at: self.create_time,
            },
            "PENDING" => Fact::Pending { at: now },
            "DECLINED" | "DENIED" | "FAILED" => Fact::Closed { at: Some(now) },
            other => {
                return Err(Unbooked::Unreadable(format!("capture status {other} is unknown")));
            }
        };
        let mut facts = vec![fact];
        for refund in refunds {
            facts.push(refund.fact()?);
        }
        if self.status == "REFUNDED" {
            facts.push(Fact::RefundedTotal {
                money: self.amount.magnitude()?,
                number: None,
                at: None,
            });
        }
        Ok(Trade {
            order_id: self.marks.order_id(merchant)?,
            references: self.paypal_order().into_iter().collect(),
            payment_id: Some(self.id.clone()),
            facts,
        })
    }
}

#[derive(Deserialize)]
struct Link {
    href: String,
    rel: Option<String>,
}

#[derive(Deserialize)]
pub struct Refund {
    pub id: ChannelId,
    status: Option<String>,
    amount: Option<Amount>,
    pub custom_id: Option<String>,
    pub invoice_id: Option<String>,
    seller_payable_breakdown: Option<Breakdown>,
    #[serde(default)]
    links: Vec<Link>,
}

#[derive(Deserialize)]
struct Breakdown {
    total_refunded_amount: Option<Amount>,
}

impl Refund {
    /// The capture it comes from. The link is only read, never followed.
    pub fn capture(&self) -> Option<PaymentId> {
        let up = self.links.iter().find(|link| link.rel.as_deref() == Some("up"))?;
        up.href.rsplit_once("/captures/")?.1.parse().ok()
    }

    fn money(&self) -> Result<Money, Unbooked> {
        required(self.amount.as_ref(), "amount")?.magnitude()
    }

    pub fn fact(&self) -> Result<Fact, Unbooked> {
        let state = match required(self.status.as_deref(), "status")? {
            "PENDING" => RefundState::Pending,
            "COMPLETED" => RefundState::Succeeded,
            "FAILED" | "CANCELLED" => RefundState::Failed,
            other => return Err(Unbooked::Unreadable(format!("refund status {other} is unknown"))),
        };
        // Others' refunds inherit these fields from the capture; ours have our number in both.
        let number = self.invoice_id.as_ref().filter(|_| self.invoice_id == self.custom_id);
        let number = number.and_then(|number| number.parse().ok());
        Ok(Fact::Refund(RefundFact { id: self.id.clone(), number, money: self.money()?, state }))
    }

    /// The refund and, once it is complete, the running total that it brought its capture to.
    pub fn facts(&self) -> Result<Vec<Fact>, Unbooked> {
        let mut facts = vec![self.fact()?];
        let total =
            self.seller_payable_breakdown.as_ref().and_then(|it| it.total_refunded_amount.as_ref());
        if let Some(total) = total.filter(|_| self.status.as_deref() == Some("COMPLETED")) {
            facts.push(Fact::RefundedTotal { money: total.magnitude()?, number: None, at: None });
        }
        Ok(facts)
    }

    pub fn reversal(&self) -> Result<Vec<Fact>, Unbooked> {
        let stage = match self.status.as_deref() {
            Some("COMPLETED") => DisputeStage::Withdrawn,
            _ => DisputeStage::Opened,
        };
        Ok(vec![Fact::Disputed { id: self.id.clone(), money: self.money()?, stage }])
    }
}

#[derive(Deserialize)]
pub struct Order {
    pub id: Reference,
    #[serde(default)]
    pub purchase_units: Vec<Unit>,
}

#[derive(Deserialize)]
pub struct Unit {
    #[serde(default)]
    pub payments: Payments,
    #[serde(flatten)]
    pub marks: Marks,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Payments {
    pub captures: Vec<Capture>,
    pub refunds: Vec<Refund>,
}

impl Unit {
    /// The refunds of one of its captures.
    pub fn refunds_of<'a>(&'a self, capture: &'a PaymentId) -> impl Iterator<Item = &'a Refund> {
        let is_only = matches!(&self.payments.captures[..], [only] if only.id == *capture);
        (self.payments.refunds.iter())
            .filter(move |it| it.capture().map_or(is_only, |id| id == *capture))
    }
}

impl Order {
    /// One trade for each capture, with its refunds.
    pub fn trades(&self, merchant: &Merchant, now: Timestamp) -> Vec<Result<Trade, Unbooked>> {
        let trade = |unit: &Unit, capture: &Capture| {
            unit.marks.require_ours(merchant)?;
            let mut trade = capture.trade(merchant, unit.refunds_of(&capture.id), now)?;
            trade.order_id = trade.order_id.or(unit.marks.order_id(merchant)?);
            trade.references = vec![self.id.clone()];
            Ok(trade)
        };
        (self.purchase_units.iter())
            .flat_map(|unit| unit.payments.captures.iter().map(move |capture| trade(unit, capture)))
            .collect()
    }
}

#[derive(Deserialize)]
pub struct Dispute {
    pub dispute_id: ChannelId,
    status: String,
    dispute_amount: Amount,
    disputed_transactions: Vec<Disputed>,
}

#[derive(Deserialize)]
struct Disputed {
    seller_transaction_id: PaymentId,
}

impl Dispute {
    /// A dispute itself moves no money; its reversal or refund does.
    pub fn trades(&self) -> Vec<Result<Trade, Unbooked>> {
        let stage =
            if self.status == "RESOLVED" { DisputeStage::Closed } else { DisputeStage::Opened };
        let trade = |disputed: &Disputed| {
            let (id, money) = (self.dispute_id.clone(), self.dispute_amount.magnitude()?);
            Ok(of_capture(
                &disputed.seller_transaction_id,
                vec![Fact::Disputed { id, money, stage }],
            ))
        };
        self.disputed_transactions.iter().map(trade).collect()
    }
}

/// A trade that is known only by its capture.
pub fn of_capture(id: &PaymentId, facts: Vec<Fact>) -> Trade {
    Trade { payment_id: Some(id.clone()), facts, ..Trade::default() }
}
