//! libgit2's settings for the process, and a guard around its memory maps.
//!
//! libgit2 maps packs into memory. If a file is cut short or its disk fails, a read raises SIGBUS, which would end the
//! controller. Inside [`guarded`], the lost page is replaced by zeros instead. libgit2 checks each object against its
//! id, so the read then fails like that of any damaged pack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use git2::{Binding, ObjectType, Odb, Oid};

/// libgit2 unpacks an object in memory, however small the delta that describes it.
pub const OBJECT_LIMIT: usize = 128 << 20;

/// What handled SIGBUS before us.
static EARLIER: OnceLock<libc::sigaction> = OnceLock::new();

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// By default libgit2 maps gigabytes of packs and caches 256 MiB of objects. Snapshots keep the trees they read.
pub fn configure() {
    // SAFETY: the options are plain integers in globals, set once and before any store exists. Each variadic
    // argument has the type that libgit2 reads for its option. All zeros is a valid `sigaction`, and the handler has
    // the signature that SA_SIGINFO asks for. None of these calls can fail.
    EARLIER.get_or_init(|| unsafe {
        git2::opts::enable_caching(false);
        let _ = git2::opts::set_mwindow_size(1 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(8 << 20);
        let _ = git2::opts::set_mwindow_file_limit(128);
        libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_SET_PACK_MAX_OBJECT_SIZE as _, OBJECT_LIMIT);

        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        let mut earlier = mem::zeroed();
        libc::sigaction(libc::SIGBUS, &ours, &mut earlier);
        earlier
    });
}

/// Makes one call into libgit2 that may read a pack or an index.
pub fn guarded<T>(call: impl FnOnce() -> T) -> T {
    let outer = GUARDED.replace(true);
    let result = call();
    GUARDED.set(outer);
    result
}

/// An object's type and size. git2's own `read_header` panics on the type that a damaged pack may give.
pub fn read_header(objects: &Odb, id: Oid) -> Result<(ObjectType, u64), git2::Error> {
    let mut size = 0;
    let mut kind = libgit2_sys::GIT_OBJECT_ANY;
    // SAFETY: all four pointers are to values that outlive the call.
    let code = unsafe { libgit2_sys::git_odb_read_header(&mut size, &mut kind, objects.raw(), id.raw()) };
    if code < 0 {
        return Err(git2::Error::last_error(code));
    }
    let kind = ObjectType::from_raw(kind).ok_or_else(|| git2::Error::from_str("an object has no known type"))?;
    Ok((kind, size as u64))
}

/// Returning repeats the read: from the new page, or else into the earlier handler, which ends the process.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`. The page belongs to a read-only map of libgit2's, which no Rust
    // reference points into and which it later unmaps as a whole. These calls take no lock and allocate nothing.
    unsafe {
        if GUARDED.get() && (*info).si_code == libc::BUS_ADRERR {
            let length = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = (*info).si_addr().map_addr(|address| address & !(length - 1));
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            if libc::mmap(page, length, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                return;
            }
        }
        libc::sigaction(signal, EARLIER.get().unwrap_or(&mem::zeroed()), ptr::null_mut());
    }
}
