//! Bill files as finance staff have them: the same rows, or a refusal that names the cause.

use std::{io::Write, sync::LazyLock};

use encoding_rs::GBK;
use jiff::civil::date;
use paidonce_domain::{Fee, Flow};
use paidonce_properties::{bill_samples, check_bill, read_bill};
use proptest::{prelude::*, sample::Index};

use crate::edits::splice;

static SAMPLES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(bill_samples);

/// WeChat Pay's and Alipay's bills as text.
fn texts() -> [String; 2] {
    [0, 2].map(|position| String::from_utf8_lossy(&SAMPLES[position]).replace('\u{feff}', ""))
}

fn money_in(bytes: &[u8]) -> Result<Vec<(Flow, Option<Fee>)>, String> {
    let (heading, rows) = read_bill(bytes, None).map_err(|error| error.to_string())?;
    assert_eq!(heading.day, date(2027, 1, 3));
    Ok(rows.into_iter().map(|row| (row.flow, row.fee)).collect())
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

/// How a spreadsheet may save a bill that it has opened.
#[derive(Debug, Clone)]
struct Saving {
    separator: char,
    quotes_all: bool,
    has_title: bool,
    ending: &'static str,
    encoding: u8,
    packing: u8,
}

impl Saving {
    fn cell(&self, text: &str) -> String {
        let mut text = text.replace("2027-01-03 14:00:00", "2027/1/3 14:00");
        if text.contains('.') && text.parse::<f64>().is_ok() {
            text = text.trim_end_matches('0').trim_end_matches('.').into();
            text = if self.separator == ';' { text.replace('.', ",") } else { text };
        }
        match self.quotes_all || text.contains(['"', self.separator]) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text,
        }
    }

    fn save(&self, text: &str) -> Vec<u8> {
        let line = |line: &str| {
            let cells = line.split(',').chain(std::iter::repeat("")).take(30);
            Vec::from_iter(cells.map(|cell| self.cell(cell))).join(&self.separator.to_string())
                + self.ending
        };
        let title = ["一月对账", ""].into_iter().filter(|_| self.has_title);
        let text: String = title.chain(text.lines()).chain([""]).map(line).collect();
        let bytes = match self.encoding {
            0 => text.into(),
            1 => format!("\u{feff}{text}").into(),
            2 => GBK.encode(&text).0.into(),
            _ => {
                Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
            }
        };
        match self.packing {
            0 => bytes,
            1 => gzipped(&bytes),
            _ => zipped(&[("__MACOSX/._bill.csv", b"\0\x05\x16\x07"), ("bill.csv", &bytes)]),
        }
    }
}

fn saving() -> impl Strategy<Value = Saving> {
    let (separators, endings) =
        (prop::sample::select(&[',', ';', '\t'][..]), prop::sample::select(&["\n", "\r\n"][..]));
    (separators, any::<(bool, bool)>(), endings, 0..4_u8, 0..3_u8).prop_map(
        |(separator, (quotes_all, has_title), ending, encoding, packing)| Saving {
            separator,
            quotes_all,
            has_title,
            ending,
            encoding,
            packing,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_bill_that_was_saved_again_gives_the_same_rows(which: Index, saving in saving()) {
        let text = which.get(&texts()).clone();
        prop_assert_eq!(money_in(&saving.save(&text)), Ok(money_in(text.as_bytes()).unwrap()));
    }

    #[test]
    fn a_bill_that_is_cut_off_is_refused_or_has_all_its_rows(which: Index, length: Index) {
        let whole = which.get(&SAMPLES[..]);
        let cut = money_in(&whole[..length.index(whole.len())]);
        prop_assert!(cut.is_err() || cut == money_in(whole));
    }

    #[test]
    fn a_bill_that_lacks_a_row_is_refused(which: Index, row: Index) {
        let text = which.get(&texts()).clone();
        let rows = Vec::from_iter(text.lines().filter(|line| line.contains("沙箱")));
        let refusal = money_in(text.replace(*row.get(&rows), "").as_bytes()).unwrap_err();
        prop_assert!(refusal.contains("rows are missing"), "{}", refusal);
    }

    #[test]
    fn a_damaged_bill_is_refused_or_can_be_stored(which: Index, splice in splice()) {
        check_bill(&splice.apply(which.get(&SAMPLES[..]).clone()));
    }
}

/// alipay/alipay-sdk-java-all#4
#[test]
fn a_zip_whose_names_are_gbk_is_read() {
    assert!(SAMPLES[1].windows(8).any(|it| it == &*GBK.encode("业务明细").0));
    let amounts = Vec::from_iter(
        money_in(&SAMPLES[1]).unwrap().iter().map(|(flow, fee)| (flow.amount, fee.unwrap().amount)),
    );
    assert_eq!(amounts, [(1234, 12), (-617, -6), (250_000, 2500), (-125_000, -1250)]);
}

/// binarywang/WxJava#1275
#[test]
fn wechats_older_layout_is_read() {
    let text = "交易时间,公众账号ID,商户号,子商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类,总金额,企业红包金额,\
                微信退款单号,商户退款单号,退款金额,企业红包退款金额,退款类型,退款状态,商品名称,商户数据包,手续费,费率\n\
                `2027-01-03 10:00:00,`wx1,`19,`0,`,`42,`a,`o,`JSAPI,`SUCCESS,`CFT,`CNY,`12.34,`0.00,`0,`0,`0,`0,`,`,`茶,`,`0.07000,`0.60%\n\
                `2027-01-03 11:00:00,`wx1,`19,`0,`,`42,`a,`o,`JSAPI,`REFUND,`CFT,`CNY,`0.00,`0.00,`50,`r,`2.00,`0,`ORIGINAL,`SUCCESS,`茶,`,`-0.01000,`0.60%\n\
                总交易单数,总交易额,总退款金额,总企业红包退款金额,手续费总金额\n`2,`12.34,`2.00,`0.00,`0.06000\n";
    assert_eq!(
        Vec::from_iter(money_in(text.as_bytes()).unwrap().iter().map(|it| it.0.amount)),
        [1234, -200]
    );
}

#[test]
fn commas_in_a_products_name_move_no_amount() {
    let [_, alipay] = texts();
    assert_eq!(
        money_in(alipay.replace("沙箱 5", "\"茶,1,2027-01-03 09:00:00,x").as_bytes()),
        money_in(alipay.as_bytes())
    );
}

#[test]
fn what_cannot_be_read_surely_is_refused_with_its_cause() {
    let [wechat, alipay] = texts();
    let id = money_in(alipay.as_bytes()).unwrap()[0].0.payment_id.to_string();
    let bomb = vec![b' '; 50 << 20];
    let files: [(Vec<u8>, &str); 11] = [
        (
            alipay.replace(&id, "2.01799E+21").into(),
            "line 6: 支付宝交易号 is 2.01799E+21, which a spreadsheet has rounded",
        ),
        (alipay.replace(&id, "2027010322001490000000000000").into(), "a spreadsheet has rounded"),
        (
            wechat.replace("`2027-01-03", "`01/03/2027").into(),
            "may be 2027-01-03 or 2027-03-01; give --day",
        ),
        (wechat.replacen("`2027-01-03", "`2027-01-01", 1).into(), "one day at a time"),
        (wechat.replace("微信退款单号", "备注").into(), "of type ALL"),
        (
            wechat.split("总交易单数").next().unwrap().into(),
            "after 4 rows without its totals, so it is cut off",
        ),
        (b"Date,Gross\n1,2".into(), "it is not WeChat Pay's trade bill"),
        (zipped(&[("[Content_Types].xml", b"")]), "it is a workbook"),
        (zipped(&[("a.csv", wechat.as_bytes()), ("b.csv", wechat.as_bytes())]), "holds 2"),
        (zipped(&[("a.csv", &bomb)]), "it unpacks to more than"),
        (
            gzipped(
                &[wechat.split("总交易单数").next().unwrap().as_bytes(), &b"\n".repeat(20 << 20)]
                    .concat(),
            ),
            "it unpacks to more than",
        ),
    ];
    for (file, cause) in files {
        let refusal = money_in(&file).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(
        read_bill(wechat.replace("`2027-01-03", "`01/03/2027").as_bytes(), Some(date(2027, 1, 3)))
            .is_ok()
    );
}
