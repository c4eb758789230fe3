//! WeChat Pay's trade bill.

use std::{fmt::Write as _, io::Write as _};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use flate2::{Compression, write::GzEncoder};
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{Line, Subject, china_day, is_ready};
use crate::{
    Channel, Sandbox,
    wechat::{APP_ID, MCH_ID},
    wire::{Call, hundredths, in_china},
};

const HEADER: &str = "交易时间,公众账号ID,商户号,特约商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类,\
                      应结订单金额,代金券金额,微信退款单号,商户退款单号,退款金额,充值券退款金额,退款类型,退款状态,商品名称,商户数据包,\
                      手续费,费率,订单金额,申请退款金额,费率备注";
const SUMMARY: &str =
    "总交易单数,应结订单总金额,退款总金额,充值券退款总金额,手续费总金额,订单总金额,申请退款总金额";

pub fn text(lines: &[Line<'_>]) -> String {
    let (mut text, mut sums) = (format!("\u{feff}{HEADER}\r\n"), [0; 4]);
    for line in lines {
        let (state, refund, paid, refunded) = match line.subject {
            Subject::Refund(refund) => (
                "REFUND",
                format!("{},`{}", refund.id, refund.number.as_deref().unwrap_or_default()),
                0,
                line.amount,
            ),
            _ => ("SUCCESS", "0,`0".into(), line.amount, 0),
        };
        // The buyer always has a voucher, so that reading the wrong column shows.
        let amounts = [(paid - 1).max(0), refunded, line.fee(), paid];
        sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount);
        let ([settled, refunded, fee, paid], trade) = (amounts.map(hundredths), line.trade);
        let (time, id, number) =
            (in_china(line.at, "%Y-%m-%d %H:%M:%S"), &trade.payment_id, &trade.reference);
        let _ = write!(
            text,
            "`{time},`{APP_ID},`{MCH_ID},`0,`,`{id},`{number},`oSandboxBuyer,`NATIVE,`{state},`OTHERS,`CNY,`{settled},`0.01,\
             `{refund},`{refunded},`0.00,`,`,`沙箱 5\\\" 茶,`,`{fee}000,`1.00%,`{paid},`{refunded},`\r\n"
        );
    }
    let [settled, refunded, fee, paid] = sums.map(hundredths);
    text + &format!(
        "{SUMMARY}\r\n`{},`{settled},`{refunded},`0.00,`{fee},`{paid},`{refunded}\r\n",
        lines.len()
    )
}

fn day_in(call: &Call<'_>, field: &str) -> Option<Date> {
    call.fields().get(field)?.parse().ok()
}

/// The answer that says where a bill is.
pub fn offer(sandbox: &Sandbox, call: &Call<'_>) -> Result<Value, (u16, &'static str)> {
    let (day, books) = (day_in(call, "bill_date").ok_or((400, "PARAM_ERROR"))?, sandbox.books());
    match books.lines(Channel::Wechat, &china_day(day)) {
        _ if !is_ready(day, call.now) => Err((400, "STATEMENT_CREATING")),
        lines if lines.is_empty() => Err((400, "NO_STATEMENT_EXIST")),
        lines => Ok(json!({
            "hash_type": "SHA1",
            "hash_value": hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text(&lines).as_bytes())),
            "download_url": format!("{}/wechat/v3/billdownload/file?token={day}", sandbox.url),
        })),
    }
}

pub fn download(sandbox: &Sandbox, call: &Call<'_>) -> Option<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&sandbox.bill_file(Channel::Wechat, day_in(call, "token")?)?).ok()?;
    packed.finish().ok()
}
