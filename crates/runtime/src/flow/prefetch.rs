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

/// Asks for the cache lines at both ends of a value.
#[inline(always)]
pub fn for_reading<T>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    for address in [first, first.wrapping_add(size_of::<T>().saturating_sub(1))] {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: it is a hint, and every such processor has it.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address) };
    }
    let _ = first;
}
