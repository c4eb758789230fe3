//! Amounts, against plain arithmetic on their digits.

use paidonce_domain::{Currency, Money, limits::AMOUNT_MAX, share};
use proptest::prelude::*;

fn currency() -> impl Strategy<Value = Currency> {
    prop::sample::select(&["JPY", "CNY", "KWD"][..]).prop_map(|code| code.parse().unwrap())
}

/// The minor units in a decimal, if it is one and they are whole.
fn minor_units(text: &str, decimals: usize) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits = format!("{whole}{fraction:0<decimals$}");
    let is_plain = fraction.len() <= decimals && digits.bytes().all(|it| it.is_ascii_digit());
    digits.parse().ok().filter(|amount| is_plain && (1..=AMOUNT_MAX).contains(amount))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn writing_then_reading_gives_the_amount_back(amount in 1..=AMOUNT_MAX, currency in currency()) {
        let money = Money::new(amount, currency).unwrap();
        prop_assert_eq!(Money::from_decimal(&money.to_decimal(), currency), Ok(money));
    }

    #[test]
    fn a_decimal_is_read_exactly_or_refused(
        text in prop_oneof!["[0-9]{0,17}(\\.[0-9]{0,4}0{0,5})?", "[0-9.,eE_+ -]{0,8}", ".{0,8}"],
        currency in currency(),
    ) {
        let read = Money::from_decimal(&text, currency).ok().map(|money| money.amount);
        prop_assert_eq!(read, minor_units(&text, currency.decimals() as usize));
    }

    #[test]
    fn a_share_grows_with_its_part_up_to_the_whole(
        value in 0..=AMOUNT_MAX, whole in 1..=AMOUNT_MAX, part in 0..=AMOUNT_MAX, more in 0..=AMOUNT_MAX,
    ) {
        let (less, greater) = (share(value, part, whole), share(value, part + more, whole));
        prop_assert!(0 <= less && less <= greater && greater <= value);
        prop_assert_eq!((share(value, 0, whole), share(value, whole, whole)), (0, value));
    }
}
