//! The ceilings on what comes in. Input past one of them is refused, naming it.

/// The longest id of any kind. WeChat Pay allows 32 characters, Alipay 64 and PayPal 127.
pub const ID_BYTES_MAX: usize = 128;
/// The largest notice. It must fit in one 400 kB DynamoDB item; real ones are 1-20 kB.
pub const NOTICE_BYTES_MAX: usize = 256 * 1024;
/// The largest body of an API call.
pub const REQUEST_BYTES_MAX: usize = 256 * 1024;
/// The largest amount or number of points. JavaScript reads it exactly.
pub const AMOUNT_MAX: i64 = 1_000_000_000_000_000;
/// The largest quantity on a line or in a stock adjustment.
pub const QUANTITY_MAX: i64 = 1_000_000_000;
/// Different SKUs in one order. Each takes one of a DynamoDB transaction's 100 actions.
pub const LINES_MAX: usize = 80;
/// Attempts given while registering an order, which share that transaction with its lines.
pub const FIRST_ATTEMPTS_MAX: usize = 16;
/// Attempts over an order's life.
pub const ATTEMPTS_MAX: usize = 50;
/// Payments, undecided payments and disputes for one order, each.
pub const PAYMENTS_MAX: usize = 50;
/// Refunds for one order. WeChat Pay allows 50.
pub const REFUNDS_MAX: usize = 100;
/// An order's metadata, as JSON.
pub const METADATA_BYTES_MAX: usize = 16 * 1024;
/// An order with its refunds, as stored. Only refunds that each restock many SKUs come near it.
pub const BOOKS_BYTES_MAX: usize = 192 * 1024;
/// The rows of one bill.
pub const BILL_ROWS_MAX: u32 = 5_000_000;
/// The rows of a bill that are stored, or sent to the API, together.
pub const PAGE_ROWS_MAX: usize = 1000;
/// Such a page, as JSON.
pub const PAGE_BYTES_MAX: usize = 250 * 1024;
/// A bill as it is downloaded or given, whether packed or not.
pub const BILL_FILE_BYTES_MAX: usize = 200 * 1024 * 1024;
/// A bill's text. A million of WeChat Pay's rows take some 300 MB.
pub const BILL_TEXT_BYTES_MAX: u64 = 2 * 1024 * 1024 * 1024;
/// A reason or a note.
pub const NOTE_BYTES_MAX: usize = 1024;

/// Cuts text from outside, such as a channel's error message, to a size that is safe to store.
pub fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(400)].to_owned()
}
