//! Fuzzes the reading of this channel's notices.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    paidonce_properties::check_notice(paidonce_sandbox::Channel::Stripe, input);
});
