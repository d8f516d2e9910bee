//! One Scryer machine for each thread, shared by all queries on that thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::atoms;
use super::cache::CachedMachine;

/// Only its own thread runs the machine. Any thread may drop it.
#[derive(Default)]
struct MachineSlot(Option<CachedMachine>);

// SAFETY: `CachedMachine` is not `Send` because of its `Rc`s and the pointers into Scryer's arena.
// It owns every clone and every target of these, none escapes `with_machine`, and Scryer keeps
// none in a thread-local. So they all move between threads together, under the slot's lock.
#[expect(unsafe_code, reason = "freeing the atom table drops the machines of idle threads")]
unsafe impl Send for MachineSlot {}

static SLOTS: Mutex<Vec<Weak<Mutex<MachineSlot>>>> = Mutex::new(Vec::new());

thread_local! {
    static SLOT: Arc<Mutex<MachineSlot>> = {
        let (slot, mut slots) = (Arc::default(), lock_mutex(&SLOTS));
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        slot
    };
}

/// Calls `operation` with this thread's machine slot. It is not reentrant.
pub(super) fn with_machine<T: Send>(operation: impl FnOnce(&mut Option<CachedMachine>) -> T) -> T {
    if atoms::needs_reset() {
        drop_all_machines();
    }
    SLOT.with(|slot| operation(&mut lock_mutex(slot).0))
}

/// Waits for running queries to finish. Threads that start a query meanwhile block on `SLOTS`.
#[cold]
fn drop_all_machines() {
    let registered = lock_mutex(&SLOTS);
    if atoms::needs_reset() {
        let slots: Vec<_> = registered.iter().filter_map(Weak::upgrade).collect();
        let mut guards: Vec<_> = slots.iter().map(|slot| lock_mutex(slot)).collect();
        guards.iter_mut().for_each(|slot| slot.0 = None);
        atoms::record_reset();
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
