//! Stripe's balance transactions. The merchant settles in euros, at nine tenths.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Line, Subject};
use crate::{
    Channel, State,
    books::Books,
    stripe::{charge, dispute, refund},
    wire::Call,
};

fn transaction((position, line): (usize, &Line<'_>)) -> Value {
    let trade = line.trade;
    let (category, mut source) = match line.subject {
        Subject::Payment => ("charge", charge(trade)),
        Subject::Refund(it) => ("refund", refund(trade, it)),
        Subject::FailedRefund(it) => ("refund_failure", refund(trade, it)),
        Subject::Dispute(it) => ("dispute", dispute(trade, it)),
        Subject::WonDispute(it) => ("dispute_reversal", dispute(trade, it)),
    };
    source["amount"] = (line.amount * crate::stripe::scale(trade)).into();
    source["amount_captured"] = (category == "charge").then(|| source["amount"].clone()).into();
    if trade.state == State::Held {
        source["status"] = "pending".into();
    }
    json!({
        "id": format!("txn_{position}"), "object": "balance_transaction", "created": line.at.as_second(),
        "amount": line.signed() * 9 / 10 + line.signed().signum(), "fee": line.fee(), "currency": "eur",
        "reporting_category": category, "source": source,
    })
}

/// A page of the list, newest first.
pub fn list(books: &Books, call: &Call<'_>) -> Option<Value> {
    let fields = call.fields();
    let time = |name| Timestamp::from_second(fields.get(name)?.parse().ok()?).ok();
    let mut lines = books.lines(Channel::Stripe, &(time("created[gte]")?..time("created[lt]")?));
    lines.truncate(
        fields
            .get("starting_after")
            .map_or(Some(usize::MAX), |id| id.strip_prefix("txn_")?.parse().ok())?,
    );
    let limit: usize = fields.get("limit")?.parse().ok()?;
    let data: Vec<Value> = lines.iter().enumerate().rev().take(limit).map(transaction).collect();
    Some(json!({ "object": "list", "has_more": lines.len() > limit, "data": data }))
}
