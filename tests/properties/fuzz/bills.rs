//! Fuzzes the reading of bill files.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| paidonce_properties::check_bill(input));
