//! How a function is exported. `muster-abi-standard` includes this file too.

/// Exports `$symbol` as a way into `body`, which takes the call site after MPI's parameters.
///
/// The site travels in the first floating-point register. No MPI function has an argument there,
/// so the others stay where the caller put them, and a jump is all that it takes.
macro_rules! symbol {
    ($symbol:ident, ($($parameter:ident: $type:ty),*) -> $result:ty) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $symbol($($parameter: $type),*) -> $result {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "jmp {}", sym body);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("fmov d0, x30", "b {}", sym body);
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $symbol($($parameter: $type),*) -> $result {
            // SAFETY: the body asks what this function asks.
            unsafe { body($($parameter,)* 0.0) }
        }
    };
}
