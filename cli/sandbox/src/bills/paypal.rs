//! PayPal's transaction search, which runs two hours behind.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Line, Subject};
use crate::{Channel, State, books::Books, paypal::money, wire::Call};

/// Far below the real limit, so that small bills have to split their window too.
const WINDOW_ROWS_MAX: usize = 600;

fn transaction(line: &Line<'_>) -> Value {
    let trade = line.trade;
    let (code, id, reference, custom) = match line.subject {
        Subject::Refund(it) => {
            ("T1107", it.id.clone(), Some(&trade.payment_id), it.number.as_ref())
        }
        Subject::Dispute(it) => {
            ("T1106", it.id.replace("PP-D-", "REV"), Some(&trade.payment_id), None)
        }
        _ => ("T0006", trade.payment_id.clone(), None, None),
    };
    json!({ "transaction_info": {
        "transaction_id": id, "paypal_reference_id": reference, "transaction_event_code": code,
        "transaction_status": if trade.state == State::Held { "P" } else { "S" },
        "custom_field": custom.or(trade.opening.order_id.as_ref()),
        "transaction_initiation_date": line.at.strftime("%Y-%m-%dT%H:%M:%S+0000").to_string(),
        "transaction_amount": money(trade, line.signed()), "fee_amount": money(trade, -line.fee()),
    }})
}

pub fn search(books: &Books, call: &Call<'_>) -> Result<Value, (u16, &'static str)> {
    let (fields, invalid) = (call.fields(), (400, "INVALID_REQUEST"));
    let time = |name| fields.get(name).and_then(|it| it.parse::<Timestamp>().ok()).ok_or(invalid);
    let count = |name| {
        fields.get(name).and_then(|it| it.parse::<usize>().ok()).filter(|it| *it > 0).ok_or(invalid)
    };
    let refreshed = call.now - SignedDuration::from_hours(2);
    let end = (time("end_date")? + SignedDuration::from_secs(1)).min(refreshed);
    let (lines, size) =
        (books.lines(Channel::Paypal, &(time("start_date")?..end)), count("page_size")?);
    if lines.len() > WINDOW_ROWS_MAX {
        return Err((400, "RESULTSET_TOO_LARGE"));
    }
    let page: Vec<Value> = lines
        .iter()
        .skip((count("page")? - 1).saturating_mul(size))
        .take(size)
        .map(transaction)
        .collect();
    Ok(json!({
        "transaction_details": page, "total_items": lines.len(), "total_pages": lines.len().div_ceil(size),
        "last_refreshed_datetime": refreshed.strftime("%Y-%m-%dT%H:%M:%S+0000").to_string(),
    }))
}
