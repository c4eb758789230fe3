//! Alipay's bill: a zip of two files in GBK, with their names in GBK too.

use std::io::{Cursor, Write};

use encoding_rs::GBK;
use jiff::civil::Date;
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{Line, Subject, china_day, is_ready};
use crate::{
    Channel, Sandbox,
    alipay::{SELLER_ID, TIME},
    wire::{Call, hundredths, in_china},
};

const HEADER: &str = "支付宝交易号,商户订单号,业务类型,商品名称,创建时间,完成时间,门店编号,门店名称,操作员,终端号,对方账户,\
                      订单金额（元）,商家实收（元）,支付宝红包（元）,集分宝（元）,支付宝优惠（元）,商家优惠（元）,券核销金额（元）,券名称,\
                      商家红包消费金额（元）,卡消费金额（元）,退款批次号/请求号,服务费（元）,分润（元）,备注";

fn text(day: Date, lines: &[Line<'_>]) -> String {
    let [start, end] =
        [day, day.tomorrow().unwrap_or(day)].map(|day| day.strftime("%Y年%m月%d日 00:00:00"));
    let mut text = format!(
        "#支付宝业务明细查询\r\n#账号：[{SELLER_ID}0156]\r\n#起始日期：[{start}]   终止日期：[{end}]\r\n#-----业务明细列表-----\r\n{HEADER}\r\n"
    );
    let mut sums = [(0, 0); 2];
    for line @ Line { trade, .. } in lines {
        let (position, kind, number) = match line.subject {
            Subject::Refund(refund) => (1, "退款", refund.number.as_deref().unwrap_or_default()),
            _ => (0, "交易", ""),
        };
        // The merchant always gives a discount, so that reading the wrong column shows.
        let received = line.signed() - line.signed().signum();
        sums[position] = (sums[position].0 + 1, sums[position].1 + received);
        let [amount, received, fee] = [line.signed(), received, -line.fee()].map(hundredths);
        let [created, time] =
            [trade.paid_at.unwrap_or(line.at), line.at].map(|at| in_china(at, TIME));
        text += &format!(
            "{}\t,{}\t,{kind}\t,沙箱 5\" 茶,{created},{time},,,\t,\t,**箱(san***@example.com)\t,{amount},{received},\
             0.00,0.00,0.00,0.01,0.00,\t,0.00\t,0.00,{number}\t,{fee},0.00,\r\n",
            trade.payment_id, trade.reference,
        );
    }
    let [(payments, received), (refunds, returned)] =
        sums.map(|(count, sum)| (count, hundredths(sum)));
    text + &format!(
        "#-----业务明细列表结束-----\r\n#交易合计：{payments}笔，商家实收共{received}元，商家优惠共0.00元\r\n\
         #退款合计：{refunds}笔，商家实收退款共{returned}元，商家优惠退款共0.00元\r\n#导出时间：[{end}]\r\n"
    )
}

pub fn zip(day: Date, lines: &[Line<'_>]) -> Vec<u8> {
    let summary =
        "#支付宝业务汇总查询\r\n门店编号,门店名称,交易订单总笔数,退款订单总笔数\r\n".to_owned();
    let name = GBK.encode("业务明细").0;
    // The library writes only UTF-8 names, so the GBK goes in afterwards, over a stand-in.
    let stand_in = "?".repeat(name.len());
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (ending, text) in [("(sum)", summary), ("", text(day, lines))] {
        let file = format!("{SELLER_ID}0156_{}_{stand_in}{ending}.csv", day.strftime("%Y%m%d"));
        writer.start_file(file, SimpleFileOptions::default()).expect("memory can be written to");
        writer.write_all(&GBK.encode(&text).0).expect("memory can be written to");
    }
    let mut bytes = writer.finish().expect("memory can be written to").into_inner();
    while let Some(at) = bytes.windows(name.len()).position(|it| it == stand_in.as_bytes()) {
        bytes[at..at + name.len()].copy_from_slice(&name);
    }
    bytes
}

/// The answer that says where a bill is.
pub fn offer(sandbox: &Sandbox, call: &Call<'_>, content: &Value) -> Result<Value, &'static str> {
    let day: Date = content["bill_date"]
        .as_str()
        .and_then(|it| it.parse().ok())
        .ok_or("isp.invailid_arguments")?;
    if !is_ready(day, call.now) {
        return Err("isp.bill_not_exist");
    }
    if sandbox.books().lines(Channel::Alipay, &china_day(day)).is_empty() {
        return Err("isp.no_bill_data");
    }
    Ok(
        json!({ "code": "10000", "msg": "Success", "bill_download_url": format!("{}/alipay/bills/{day}", sandbox.url) }),
    )
}
