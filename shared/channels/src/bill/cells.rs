//! The cells of one line, read as ids, amounts and times. A spreadsheet changes all three, and
//! what it has made uncertain is refused.

use std::{borrow::Cow, str::FromStr};

use jiff::{Timestamp, civil::Date};
use paidonce_domain::{IdError, limits::AMOUNT_MAX};
use rust_decimal::Decimal;

use crate::verifier::CHINA;

/// A spreadsheet keeps this many digits of a number, and makes the rest zeros.
const DIGITS_KEPT: usize = 15;

/// A column: its position, and its name for messages.
#[derive(Clone, Copy)]
pub(crate) struct Column(pub usize, pub &'static str);

/// The names in a header.
pub(crate) struct Columns(Vec<String>);

impl Columns {
    pub fn new(header: &Cells<'_>) -> Self {
        Self(header.all().map(|name| name.replace('(', "（").replace(')', "）")).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The first of `names` that it has.
    pub fn find(&self, names: &[&'static str]) -> Option<Column> {
        names.iter().find_map(|name| Some(Column(self.0.iter().position(|it| it == name)?, name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|it| it == name)
    }

    pub fn need(&self, names: &[&'static str]) -> Result<Column, String> {
        self.find(names).ok_or_else(|| format!("it has no column {}", names[0]))
    }
}

pub(crate) struct Cells<'a> {
    cells: Vec<Cow<'a, str>>,
    pub line: u64,
    /// Where commas do not part cells, one may be the decimal point.
    may_have_decimal_comma: bool,
    day: Option<Date>,
}

/// The cells of a line that is quoted as a spreadsheet quotes.
fn unquote(line: &str, separator: u8) -> Option<Vec<Cow<'static, str>>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).delimiter(separator).buffer_capacity(line.len() + 1);
    let record = reader.from_reader(line.as_bytes()).into_records().next()?.ok()?;
    Some(record.iter().map(|cell| Cow::Owned(cell.into())).collect())
}

impl<'a> Cells<'a> {
    pub fn new(line: &'a str, separator: u8, number: u64, day: Option<Date>) -> Self {
        let plain = || line.split(char::from(separator));
        let is_quoted = plain().any(|cell| cell.starts_with('"'))
            && line.matches('"').count().is_multiple_of(2);
        let cells = is_quoted
            .then(|| unquote(line, separator))
            .flatten()
            .unwrap_or_else(|| plain().map(Cow::Borrowed).collect());
        Self { cells, line: number, may_have_decimal_comma: separator != b',', day }
    }

    /// A cell without the marks that keep it text: WeChat Pay's backtick, Alipay's tab, or a
    /// spreadsheet's apostrophe.
    pub fn get(&self, position: usize) -> &str {
        self.cells
            .get(position)
            .map_or("", |cell| cell.trim().trim_start_matches(['`', '\'']).trim())
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).map(|position| self.get(position))
    }

    /// An id, unless the cell is empty.
    pub fn id<Id: FromStr<Err = IdError>>(
        &self,
        Column(position, name): Column,
    ) -> Result<Option<Id>, String> {
        let text = self.get(position);
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let is_scientific =
            text.split_once("E+").or(text.split_once("e+")).is_some_and(|(digits, power)| {
                is_digits(&digits.replacen(['.', ','], "", 1)) && is_digits(power)
            });
        // Five zeros in a row at the end come by chance once in 100,000 ids, but ten do not.
        let is_padded = is_digits(text)
            && text.len() >= DIGITS_KEPT + 10
            && text[DIGITS_KEPT..].bytes().all(|it| it == b'0');
        if is_scientific || is_padded {
            return Err(format!(
                "{name} is {text}, which a spreadsheet has rounded; use the file as downloaded"
            ));
        }
        (!text.is_empty())
            .then(|| text.parse().map_err(|error| format!("{name}: {error}")))
            .transpose()
    }

    pub fn need_id<Id: FromStr<Err = IdError>>(&self, column: Column) -> Result<Id, String> {
        self.id(column)?.ok_or_else(|| format!("{} is empty", column.1))
    }

    /// Yuan, with their sign.
    pub fn decimal(&self, Column(position, name): Column) -> Result<Decimal, String> {
        let text = self.get(position);
        let mut plain = text.replace(['¥', '￥'], "").replace('−', "-");
        if let Some(inner) = plain.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
            plain = format!("-{inner}");
        }
        // A comma is the point only if what follows it cannot be a group of thousands.
        if let Some((whole, last)) = plain.rsplit_once(',') {
            let groups_thousands = last.split('.').next().is_some_and(|it| it.len() == 3);
            plain = match groups_thousands {
                true if last.contains('.') || !self.may_have_decimal_comma => {
                    plain.replace(',', "")
                }
                false if !last.contains('.') => format!("{}.{last}", whole.replace('.', "")),
                _ => return Err(format!("{name} is {text:?}, which can be read in two ways")),
            };
        }
        let amount = Decimal::from_str_exact(plain.trim())
            .ok()
            .filter(|it| !plain.contains('_') && it.abs() <= (AMOUNT_MAX / 100).into());
        amount.ok_or_else(|| format!("{name} is {text:?}, which is not an amount"))
    }

    /// Whole fen, with their sign.
    pub fn fen(&self, column: Column) -> Result<i64, String> {
        let fen = self.decimal(column)? * Decimal::ONE_HUNDRED;
        fen.try_into()
            .ok()
            .filter(|_| fen.is_integer())
            .ok_or_else(|| format!("{} is not a whole number of fen", column.1))
    }

    /// A fee in fen. WeChat Pay writes five decimals.
    pub fn fee(&self, column: Column) -> Result<i64, String> {
        if self.get(column.0).is_empty() {
            return Ok(0);
        }
        (self.decimal(column)? * Decimal::ONE_HUNDRED)
            .round()
            .try_into()
            .map_err(|_| format!("{} is too large", column.1))
    }

    /// A time in China, year first or as a spreadsheet writes it.
    pub fn time(&self, Column(position, name): Column) -> Result<Timestamp, String> {
        let text = self.get(position);
        let wrong = || format!("{name} is {text:?}, which is not a date with its time");
        let numbers = text.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty());
        let numbers: Vec<i16> =
            numbers.take(6).map(str::parse).collect::<Result<_, _>>().map_err(|_| wrong())?;
        let [first, second, third, hour, minute, ref seconds @ ..] = numbers[..] else {
            return Err(wrong());
        };
        let date = |year: i16, month: i16, day: i16| {
            Date::new(year, month.try_into().ok()?, day.try_into().ok()?)
                .ok()
                .filter(|_| (2000..3000).contains(&year))
        };
        let year = if third < 100 { 2000 + third } else { third };
        let date = match (
            date(first, second, third),
            date(year, first, second),
            date(year, second, first),
        ) {
            (Some(date), ..) | (None, Some(date), None) | (None, None, Some(date)) => date,
            (None, Some(one), Some(other)) if one == other || Some(one) == self.day => one,
            (None, Some(_), Some(other)) if Some(other) == self.day => other,
            (None, Some(one), Some(other)) => {
                return Err(format!(
                    "{name} is {text:?}, which may be {one} or {other}; give --day"
                ));
            }
            (None, None, None) => return Err(wrong()),
        };
        let hour = match text.to_ascii_uppercase() {
            text if text.contains("PM") || text.contains("下午") => hour % 12 + 12,
            text if text.contains("AM") || text.contains("上午") => hour % 12,
            _ => hour,
        };
        let [hour, minute, second] = [hour, minute, seconds.first().copied().unwrap_or(0)]
            .map(|it| it.try_into().unwrap_or(-1));
        let time = jiff::civil::Time::new(hour, minute, second, 0).map_err(|_| wrong())?;
        CHINA.to_timestamp(date.to_datetime(time)).map_err(|_| wrong())
    }
}
