//! The stand-in for Alipay.

use encoding_rs::{Encoding, UTF_8};
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{
    Channel, Form, Keys, Message, Notice, Sandbox, State, Style, Trade, bills,
    books::{Books, News, Refusal},
    keys::{Ready, public_half},
    wire::{self, Call, flat, from_hundredths, hundredths, in_china, joined},
};

const APP_ID: &str = "2021000000000001";
pub const SELLER_ID: &str = "2088000000000001";
pub const TIME: &str = "%Y-%m-%d %H:%M:%S";

pub fn settings(keys: &Keys, url: Option<&str>) -> String {
    let calls = url.map(|url| {
        format!("private_key = \"{}\"\napi_url = \"{url}/alipay/gateway.do\"\n", keys.merchant_key)
    });
    format!(
        "[accounts.ali]\nchannel = \"alipay\"\napp_id = \"{APP_ID}\"\nseller_id = \"{SELLER_ID}\"\n\
         verify_keys = [\"{}\"]\n{}",
        public_half(&keys.alipay_key),
        calls.unwrap_or_default(),
    )
}

fn status(trade: &Trade) -> &'static str {
    match trade.state {
        State::Paid if trade.refunded() < trade.opening.amount => "TRADE_SUCCESS",
        State::Paid | State::Closed => "TRADE_CLOSED",
        _ => "WAIT_BUYER_PAY",
    }
}

/// A refund's notice looks like the payment's, with three more fields and a running total.
pub fn messages(trade: &Trade, news: News, id: &str, now: Timestamp) -> Vec<Message> {
    let total = hundredths(trade.opening.amount);
    let mut fields = json!({
        "notify_type": "trade_status_sync", "notify_id": id, "version": "1.0",
        "charset": if trade.opening.style == Style::Gbk { "GBK" } else { "utf-8" },
        "app_id": APP_ID, "auth_app_id": APP_ID, "seller_id": SELLER_ID,
        "buyer_id": "2088000000000002",
        "out_trade_no": trade.reference, "trade_no": trade.payment_id,
        "trade_status": status(trade),
        "subject": "沙箱订单 A+B", "total_amount": total,
        "gmt_payment": trade.paid_at.map(|at| in_china(at, TIME)),
    });
    match news {
        News::Refund(position) => {
            fields["out_biz_no"] = json!(trade.refunds[position].number);
            fields["refund_fee"] = json!(hundredths(trade.refunded()));
            fields["gmt_refund"] = json!(in_china(now, "%Y-%m-%d %H:%M:%S.%3f"));
        }
        _ if trade.state == State::Paid => {
            fields["buyer_pay_amount"] = json!(hundredths(trade.opening.amount - 1));
            let funds = json!([{ "amount": total, "fundChannel": "ALIPAYACCOUNT" }]);
            fields["fund_bill_list"] = json!(funds.to_string());
        }
        _ => fields["gmt_close"] = json!(in_china(now, TIME)),
    }
    vec![Message { form: Form::Alipay, fields }]
}

pub fn sign(keys: &Ready, fields: &Value, now: Timestamp) -> Notice {
    let mut fields = flat(fields);
    fields.insert("notify_time".into(), in_china(now, TIME));
    let charset = fields.get("charset").cloned().unwrap_or_else(|| "utf-8".into());
    let encoding = Encoding::for_label(charset.as_bytes()).unwrap_or(UTF_8);
    let signature = keys.alipay.sign(&encoding.encode(&joined(&fields, &[])).0);
    fields.extend([("sign".into(), signature), ("sign_type".into(), "RSA2".into())]);
    let escape = |text: &str| byte_serialize(&encoding.encode(text).0).collect::<String>();
    let pairs: Vec<_> =
        fields.iter().rev().map(|(name, value)| format!("{name}={}", escape(value))).collect();
    let content_type = format!("application/x-www-form-urlencoded; charset={charset}");
    Notice {
        channel: Channel::Alipay,
        headers: vec![("content-type", content_type)],
        body: pairs.join("&").into(),
    }
}

pub fn answer(sandbox: &Sandbox, call: &Call<'_>, missigns: bool) -> Response<Vec<u8>> {
    if let ["GET", "bills", day] = call.route(1)[..] {
        return wire::file(
            day.parse().ok().and_then(|day| sandbox.bill_file(Channel::Alipay, day)),
        );
    }
    let (keys, fields) = (&sandbox.keys, call.fields());
    let field = |name: &str| fields.get(name).map_or("", String::as_str);
    let is_genuine = keys.merchant.has_signed(joined(&fields, &["sign"]).as_bytes(), field("sign"));
    let inner = if !is_genuine || field("app_id") != APP_ID || field("sign_type") != "RSA2" {
        json!({ "code": "40002", "msg": "Invalid Arguments", "sub_code": "isv.invalid-signature" })
    } else {
        let content = serde_json::from_str(field("biz_content")).unwrap_or_default();
        let served = match field("method") {
            "alipay.data.dataservice.bill.downloadurl.query" => {
                bills::alipay::offer(sandbox, call, &content)
            }
            method => serve(&mut sandbox.books(), method, &content, call.now),
        };
        match served {
            Ok(inner) => inner,
            Err(code) => {
                json!({
                    "code": "40004", "msg": "Business Failed", "sub_code": code,
                    "sub_msg": "交易失败/重试",
                })
            }
        }
    };
    // Alipay escapes slashes, so an answer that is parsed and written again no longer verifies.
    let inner = inner.to_string().replace('/', "\\/");
    let signature = if missigns { &keys.merchant } else { &keys.alipay }.sign(inner.as_bytes());
    let node = json!(format!("{}_response", field("method").replace('.', "_")));
    wire::json(200, &format!("{{{node}:{inner},\"sign\":\"{signature}\"}}"))
}

fn serve(
    books: &mut Books,
    method: &str,
    content: &Value,
    now: Timestamp,
) -> Result<Value, &'static str> {
    let id = content["trade_no"].as_str().or(content["out_trade_no"].as_str());
    let position =
        id.and_then(|id| books.find(Channel::Alipay, id)).ok_or("ACQ.TRADE_NOT_EXIST")?;
    let trade = &books.trades[position];
    let number = content["out_request_no"].as_str().unwrap_or(&trade.reference).to_owned();
    let known = trade.refund_numbered(&number);
    let mut inner = json!({
        "code": "10000", "msg": "Success", "trade_no": trade.payment_id,
        "out_trade_no": trade.reference,
    });
    match method {
        "alipay.trade.query" => {
            inner["trade_status"] = json!(status(trade));
            inner["total_amount"] = json!(hundredths(trade.opening.amount));
            inner["receipt_amount"] = json!("0.00");
            inner["send_pay_date"] = json!(trade.paid_at.map(|at| in_china(at, TIME)));
        }
        "alipay.trade.close" if trade.state == State::Open => {
            books.set_state(position, State::Closed, now)
        }
        "alipay.trade.close" => return Err("ACQ.TRADE_STATUS_ERROR"),
        "alipay.trade.fastpay.refund.query" => {
            if let Some(refund) = known.map(|known| &trade.refunds[known]) {
                inner["out_request_no"] = json!(number);
                inner["refund_status"] = json!("REFUND_SUCCESS");
                inner["refund_amount"] = json!(hundredths(refund.amount));
            }
        }
        "alipay.trade.refund" => {
            let amount = content["refund_amount"].as_str().and_then(from_hundredths);
            let amount = amount.ok_or("ACQ.INVALID_PARAMETER")?;
            if known.is_none() {
                books.refund(position, amount, Some(number), None, now).map_err(
                    |why| match why {
                        Refusal::NoFunds => "ACQ.SELLER_BALANCE_NOT_ENOUGH",
                        Refusal::TooMuch => "ACQ.REFUND_AMT_NOT_EQUAL_TOTAL",
                    },
                )?;
            }
            inner["fund_change"] = json!(if known.is_none() { "Y" } else { "N" });
            inner["refund_fee"] = json!(hundredths(books.trades[position].refunded()));
        }
        _ => return Err("isv.invalid-method"),
    }
    Ok(inner)
}
