//! The `duapl` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(unix)]
    allocation_failure::register_handler();
    duapl::internal::main()
}

/// Rust aborts when an infallible allocation fails. This turns that abort into exit status 2.
/// The allocator itself must still return null, since Scryer reports a failure to grow its heap.
#[cfg(unix)]
#[expect(unsafe_code, reason = "`set_alloc_error_hook` is unstable")]
mod allocation_failure {
    use std::ffi::{c_int, c_void};

    use nix::libc;

    pub(super) fn register_handler() {
        // SAFETY: the callback is thread-safe, does not allocate and ignores its argument.
        unsafe { mimalloc::sys::mi_register_error(Some(intercept_abort), std::ptr::null_mut()) }
    }

    extern "C" fn intercept_abort(error: c_int, _: *mut c_void) {
        if error == libc::ENOMEM {
            // SAFETY: `exit_with_error` is async-signal-safe.
            unsafe { libc::signal(libc::SIGABRT, exit_with_error as *const () as usize) };
        }
    }

    extern "C" fn exit_with_error(_: c_int) {
        const MESSAGE: &str = "error: out of memory, so no result was written\n";
        // SAFETY: both calls are async-signal-safe, and the pointer and length are `MESSAGE`'s.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2)
        }
    }
}
