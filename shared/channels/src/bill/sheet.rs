//! A bill's text as lines of cells.
//!
//! The channels do not quote their cells, even those with quotes in them, and a spreadsheet does.
//! So each line is read by itself, and an open quote never runs on into the next.

use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs::{GB18030, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::civil::Date;

use super::{BillError, Cells, Columns, file::Text};
use crate::{alipay, wechat};

/// The header is within this much of the start, and these many lines.
const HEAD_BYTES: u64 = 16 * 1024;
const TITLE_LINES_MAX: usize = 50;
const LINE_BYTES_MAX: u64 = 64 * 1024;

pub(crate) struct Sheet<'a> {
    lines: BufReader<Text<'a>>,
    line: String,
    number: u64,
    separator: u8,
}

fn unreadable(error: std::io::Error) -> BillError {
    match error.downcast::<BillError>() {
        Ok(error) => error,
        Err(error) => BillError::new(format_args!("it is cut off or damaged: {error}")),
    }
}

impl<'a> Sheet<'a> {
    /// Alipay writes GBK and WeChat Pay UTF-8, and a spreadsheet saves either as the other.
    pub fn new(mut text: Text<'a>) -> Result<Self, BillError> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
        if head.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
            return Err(BillError::new(
                "it is a workbook; save it as CSV, or use the file as downloaded",
            ));
        }
        let is_utf8 =
            std::str::from_utf8(&head).map_or_else(|error| error.error_len().is_none(), |_| true);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(Some(if is_utf8 { UTF_8 } else { GB18030 }))
            .bom_override(true)
            .strip_bom(true);
        let lines =
            BufReader::new(Box::new(decoder.build(Cursor::new(head).chain(text))) as Text<'a>);
        Ok(Self { lines, line: String::new(), number: 0, separator: b',' })
    }

    fn read_line(&mut self) -> Result<bool, BillError> {
        self.line.clear();
        self.number += 1;
        match self
            .lines
            .by_ref()
            .take(LINE_BYTES_MAX)
            .read_line(&mut self.line)
            .map_err(unreadable)?
        {
            count if count as u64 == LINE_BYTES_MAX => {
                Err(BillError::new(format_args!("line {} is too long for a bill's", self.number)))
            }
            count => Ok(count > 0),
        }
    }

    pub fn is_a_bill(&mut self) -> bool {
        self.header(&[wechat::bill::MARK, alipay::bill::MARK]).is_ok()
    }

    /// Reads up to the line that has a column named as one of `marks`. Gives the text above it too.
    pub fn header(&mut self, marks: &[&str]) -> Result<(String, Columns), BillError> {
        let mut title = String::new();
        for _ in 0..TITLE_LINES_MAX {
            if !self.read_line()? {
                break;
            }
            if self.line.trim_end().contains('\r') {
                return Err(BillError::new("its lines end as on an old Mac; save it as CSV UTF-8"));
            }
            for separator in *b",;\t|" {
                self.separator = separator;
                let columns = Columns::new(&self.cells(None));
                if marks.iter().any(|mark| columns.has(mark)) && columns.count() > 1 {
                    return Ok((title, columns));
                }
            }
            title.push_str(&self.line);
        }
        let marks = marks.join(" or ");
        Err(BillError::new(format_args!(
            "it has no column {marks}, so it is not WeChat Pay's trade bill or Alipay's list of trades"
        )))
    }

    fn cells(&self, day: Option<Date>) -> Cells<'_> {
        Cells::new(self.line.trim_end_matches(['\r', '\n']), self.separator, self.number, day)
    }

    /// The next line that is not empty. `day` settles dates that can be read in two ways.
    pub fn next(&mut self, day: Option<Date>) -> Result<Option<Cells<'_>>, BillError> {
        let separator = char::from(self.separator);
        while self.read_line()? {
            if !self.line.chars().all(|it| it == separator || it == '"' || it.is_whitespace()) {
                return Ok(Some(self.cells(day)));
            }
        }
        Ok(None)
    }
}
