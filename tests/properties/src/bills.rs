//! Bill files: whatever is in one, it is refused or gives rows that can be stored.

use std::io::{Cursor, Read};

use jiff::civil::{Date, date};
use paidonce_channels::bill::{BillError, File, Heading, json_bytes};
use paidonce_domain::{
    BillRow,
    limits::{AMOUNT_MAX, PAGE_BYTES_MAX},
};
use paidonce_sandbox::Channel;

use crate::Rig;

/// WeChat Pay's bill, Alipay's zip, and the list of trades in that zip as UTF-8.
pub fn bill_samples() -> [Vec<u8>; 3] {
    let file = |channel| {
        Rig::with_a_day_behind_it(channel).sandbox.bill_file(channel, date(2027, 1, 3)).unwrap()
    };
    let (zip, mut list) = (file(Channel::Alipay), Vec::new());
    zip::ZipArchive::new(Cursor::new(&zip))
        .unwrap()
        .by_index(1)
        .unwrap()
        .read_to_end(&mut list)
        .unwrap();
    [file(Channel::Wechat), zip, encoding_rs::GBK.decode(&list).0.as_bytes().into()]
}

/// Reads all of a file.
pub fn read_bill(bytes: &[u8], day: Option<Date>) -> Result<(Heading, Vec<BillRow>), BillError> {
    let (mut file, mut all) = (File::new(bytes)?, Vec::new());
    let mut rows = file.rows(day)?;
    while let page = rows.page()?
        && !page.is_empty()
    {
        assert!(page.iter().map(json_bytes).sum::<usize>() <= PAGE_BYTES_MAX);
        all.extend(page);
    }
    Ok((rows.finish()?, all))
}

/// A file that is taken has rows of its own day, within the limit on amounts.
pub fn check_bill(bytes: &[u8]) {
    let Ok((heading, rows)) = read_bill(bytes, None) else { return };
    let day = heading.channel.day(heading.day);
    for row in rows {
        assert!(
            row.flow.amount.abs() <= 2 * AMOUNT_MAX
                && row.at.duration_since(day.start).abs().as_hours() <= 24,
            "{row:?}"
        );
        assert_eq!(serde_json::from_value::<BillRow>(serde_json::json!(row)).unwrap(), row);
    }
}
