//! Turning measurements into the cells of a table.

use std::time::Duration;

/// Prints the head of a table.
pub fn head(titles: &[&str]) {
    println!("| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()));
}

/// The value that so many in a hundred do not exceed.
pub fn percentile<T: Ord + Copy>(values: impl IntoIterator<Item = T>, percent: usize) -> T {
    let mut values = Vec::from_iter(values);
    values.sort();
    values[(values.len() * percent).div_ceil(100) - 1]
}

/// A time, with three digits at most.
pub fn time(time: Duration) -> String {
    let (number, unit) = match time.as_millis() {
        ..1000 => (time.as_secs_f64() * 1000.0, "ms"),
        _ => (time.as_secs_f64(), "s"),
    };
    format!("{number:.*} {unit}", usize::from(number < 100.0) + usize::from(number < 1.0))
}

/// One number as a share of another.
pub fn percent(part: impl Into<f64>, whole: impl Into<f64>) -> String {
    format!("{:.1}%", 100.0 * part.into() / whole.into())
}
