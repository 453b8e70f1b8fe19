#![allow(unsafe_code)]

/// Asks for a cache line that is about to be written. It was often last read by another core, and a store that
/// has to wait for it holds up all those behind.
#[inline(always)]
pub fn for_writing(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint, which does nothing for a bad address or on a processor that lacks it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    let _ = address;
}
