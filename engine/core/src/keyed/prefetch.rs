//! Asking the processor for memory that will soon be needed.

/// Starts to bring `value` into the cache, without waiting for it. On other processors it does nothing.
///
/// A batch's keys are scattered, and reading the batch has pushed their states out of the nearest
/// caches. Fetching a few rows ahead halves the time of an update.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>().min(256) + 56).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset.min(size_of::<T>().saturating_sub(1)));
        // SAFETY: a prefetch has no effect but on the cache, and every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
