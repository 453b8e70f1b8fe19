#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    pampero_runtime::read_batch(bytes);
});
