//! Stripe's minor units, which for some currencies are not ISO 4217's.

use paidonce_domain::{Currency, Money};

use crate::verifier::Unbooked;

/// ISK and UGX are not here: they have no decimals, yet Stripe counts them in hundredths.
const NO_DECIMALS: [&str; 15] = [
    "BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF",
    "XOF", "XPF",
];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

fn stripe_decimals(currency: Currency) -> u32 {
    match currency.code() {
        code if NO_DECIMALS.contains(&code) => 0,
        code if THREE_DECIMALS.contains(&code) => 3,
        _ => 2,
    }
}

/// The same value with other decimals, if they can hold it exactly.
fn rescale(amount: i64, from: u32, to: u32) -> Option<i64> {
    let (widened, divisor) = (amount.checked_mul(10_i64.pow(to))?, 10_i64.pow(from));
    (widened % divisor == 0).then_some(widened / divisor)
}

pub fn from_stripe(amount: i64, currency: Currency) -> Result<Money, Unbooked> {
    let problem = || Unbooked::Unreadable(format!("{amount} is not a whole amount of {currency}"));
    let minor =
        rescale(amount, stripe_decimals(currency), currency.decimals()).ok_or_else(problem)?;
    Ok(Money::new(minor, currency)?)
}

/// An amount of a balance transaction, which may be zero or negative.
pub fn signed_from_stripe(amount: i64, currency: Currency) -> Result<i64, Unbooked> {
    if amount == 0 {
        Ok(0)
    } else {
        Ok(from_stripe(amount.saturating_abs(), currency)?.amount * amount.signum())
    }
}

pub fn to_stripe(money: Money) -> Option<i64> {
    rescale(money.amount, money.currency.decimals(), stripe_decimals(money.currency))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stripes_units_become_iso_units_and_back() {
        let cases = [
            ("usd", 1999, 1999),
            ("jpy", 500, 500),
            ("ugx", 500_000, 5000),
            ("isk", 500, 5),
            ("mga", 70, 7000),
            ("huf", 150_000, 150_000),
            ("kwd", 5120, 5120),
        ];
        for (code, stripe, iso) in cases {
            let money = from_stripe(stripe, code.parse().unwrap()).unwrap();
            assert_eq!((money.amount, to_stripe(money)), (iso, Some(stripe)), "{code}");
        }
        assert!(from_stripe(550, "ugx".parse().unwrap()).is_err());
        assert_eq!(to_stripe(Money::new(150, "mga".parse().unwrap()).unwrap()), None);
    }
}
