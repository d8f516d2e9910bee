//! A wrapper for a Scryer machine that captures its output and converts its panics to errors.

use std::cell::{Cell, RefCell};
use std::io::{Cursor, Write};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Once;

use scryer_prolog::{
    InputStreamConfig, MachineBuilder, OutputStreamConfig, StreamConfig, UserInput,
};

use crate::beliefs::solution::QueryAbort;

/// Receives the terms that a query writes.
pub(super) trait MessageHandler {
    /// Handles one term, and returns any reply for the query to read. A flush without output is an
    /// empty `message`. An error ends the query immediately and leaves the machine unusable.
    fn handle_message(&mut self, message: &str) -> Result<Option<&str>, QueryAbort>;
}

/// After an error from any method, the machine must be dropped.
pub(super) struct ScryerMachine {
    scryer: scryer_prolog::Machine,
    /// Scryer's warnings and errors during the current load, or `None` outside a load.
    load_output: Rc<RefCell<Option<String>>>,
    input: Rc<RefCell<UserInput>>,
    load_count: usize,
}

/// Scryer's own top level would load a dozen libraries.
const EMPTY_TOP_LEVEL: &str = ":- module('$toplevel', []).\n";

/// Scryer's parser and compiler recurse on terms, whose depth the encoder bounds.
const QUERY_STACK_BYTES: usize = 1 << 20;
const LOAD_STACK_BYTES: usize = 64 << 20;

impl ScryerMachine {
    pub(super) fn from_handler(
        handler: Rc<RefCell<dyn MessageHandler>>,
    ) -> Result<ScryerMachine, QueryAbort> {
        let load_output = Rc::new(RefCell::new(Some(String::new())));
        let (input, channel) = InputStreamConfig::channel();
        let input = Rc::new(RefCell::new(input));
        let (captured_output, replies) = (Rc::clone(&load_output), Rc::clone(&input));
        let callback = move |output: &mut Cursor<Vec<u8>>| {
            let message = str::from_utf8(output.get_ref()).unwrap_or_default();
            match &mut *captured_output.borrow_mut() {
                Some(load_output) => load_output.push_str(message),
                None => match handler.borrow_mut().handle_message(message) {
                    Ok(Some(reply)) => write_input(&replies, reply),
                    Ok(None) => {}
                    // Scryer has no other way to be stopped from outside.
                    Err(abort) => panic::resume_unwind(Box::new(abort)),
                },
            }
            output.get_mut().clear();
        };
        let streams = StreamConfig::in_memory()
            .with_user_input(channel)
            .with_user_output(OutputStreamConfig::callback(Box::new(callback)));
        let builder = MachineBuilder::new().with_streams(streams).with_toplevel(EMPTY_TOP_LEVEL);
        let scryer = run_with_panic_guard(LOAD_STACK_BYTES, || builder.build())?;
        load_output.take();
        Ok(ScryerMachine { scryer, load_output, input, load_count: 0 })
    }

    /// Loads Prolog text, which must not redefine a predicate.
    pub(super) fn consult_text(&mut self, text: &str) -> Result<(), QueryAbort> {
        // Loading a file name again would remove what it defined.
        self.load_count += 1;
        let name = format!("f{}", self.load_count);
        self.load_output.replace(Some(String::new()));
        run_with_panic_guard(LOAD_STACK_BYTES, || self.scryer.load_module_string(&name, text))?;
        match self.load_output.take() {
            Some(load_output) if !load_output.is_empty() => {
                Err(QueryAbort::EngineFailure(load_output.trim().to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// Queues `text` as input for the next query.
    pub(super) fn send_input(&self, text: &str) {
        write_input(&self.input, text);
    }

    /// Runs a `goal` that is expected to write its results and then fail. Terms that it builds
    /// before its first choice point stay on the heap.
    pub(super) fn run_goal(&mut self, goal: &'static str) -> Result<(), QueryAbort> {
        // Dropping the query would clear the heap, and on a corrupt machine would panic again and
        // abort the process. A query without variables owns no memory, so nothing leaks.
        let result = run_with_panic_guard(QUERY_STACK_BYTES, || {
            ManuallyDrop::new(self.scryer.run_query(goal)).next()
        })?;
        match result {
            Some(Ok(scryer_prolog::LeafAnswer::False)) => Ok(()),
            other => {
                Err(QueryAbort::EngineFailure(format!("expected `{goal}` to fail, got {other:?}")))
            }
        }
    }
}

fn write_input(input: &RefCell<UserInput>, text: &str) {
    // The receiver lives as long as the machine does.
    input.borrow_mut().write_all(text.as_bytes()).ok();
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `operation` with `stack_bytes` of stack, and converts a panic to an error silently.
fn run_with_panic_guard<T>(
    stack_bytes: usize,
    operation: impl FnOnce() -> T,
) -> Result<T, QueryAbort> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                previous_hook(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = stacker::maybe_grow(stack_bytes, 2 * stack_bytes, || {
        panic::catch_unwind(AssertUnwindSafe(operation))
    });
    IS_GUARDED.set(false);
    result.map_err(|payload| match payload.downcast::<QueryAbort>() {
        Ok(abort) => *abort,
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            QueryAbort::EngineFailure(text.unwrap_or("panic without a message").to_owned())
        }
    })
}
