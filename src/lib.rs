//! An interpreter for the BDI agent languages 2APL and 3APL.
//!
//! Embedding needs only the types on this page: a [`Builder`], the [`Simulation`] that it starts,
//! and optionally a custom [`Environment`]. The modules add custom cycle steps, the debugger,
//! traces and static analysis.
//!
//! # Run a program and query its beliefs
//!
//! A run is a sequence of rounds. It is deterministic for a given program, seed and inputs.
//! A program without a `.mas` file runs as one agent called `main`.
//!
//! ```
//! use duapl::{Activity, Builder};
//!
//! let program = "
//!     beliefs:       dirty(hall). dirty(attic).
//!     goals:         clean(hall)
//!     beliefupdates: { dirty(R) } Sweep(R) { not dirty(R), clean(R) }
//!     pgrules:       clean(R) <- true | { print(sweeping(R)); Sweep(R); }
//!     pcrules:       message(_, request, _, _, clean(R)) <- true | adoptz(clean(R));
//! ";
//! let mut house = Builder::from_text("cleaner.2apl", program).start()?;
//! assert_eq!(house.run(100)?, Activity::Idle);
//! assert_eq!(house.take_prints("main")?, ["sweeping(hall)"]);
//!
//! let solution = house.query("main", "dirty(Room)")?.next().unwrap()?;
//! assert_eq!(solution.to_string(), "Room = attic");
//!
//! // Between rounds the host can send messages, raise events and edit environments.
//! house.send("owner", "main", "request", "clean(attic)".parse()?)?;
//! house.run(100)?;
//! assert!(!house.holds("main", "dirty(_)")?);
//! # Ok::<(), duapl::Error>(())
//! ```
//!
//! [`Builder::from_file`] loads a `.2apl`, `.3apl` or `.mas` file. An [`Error`] is displayed as by
//! the `duapl` command, with the annotated source line.
//!
//! # Add an environment and an observer
//!
//! An action returns an optional result, or is refused; the agent can then repair the plan. An
//! [`Observer`] receives a [`Record`] for each event.
//!
//! ```
//! use std::sync::mpsc::{Sender, channel};
//!
//! use duapl::{ActionError, Actor, Builder, Environment, Event, Events, Term};
//! use duapl::{Observer, Record, SourceMap};
//!
//! struct Purse(i64);
//!
//! impl Environment for Purse {
//!     fn perform(&mut self, _: Actor<'_>, action: &Term, _: &mut Events)
//!         -> Result<Option<Term>, ActionError>
//!     {
//!         match action.parts() {
//!             Some(("pay", &[Term::Integer(price)])) if price <= self.0 => {
//!                 self.0 -= price;
//!                 Ok(Some(self.0.into()))
//!             }
//!             _ => Err(ActionError::refused("that cannot be paid")),
//!         }
//!     }
//! }
//!
//! struct Failures(Sender<String>);
//!
//! impl Observer for Failures {
//!     fn wants_details(&self) -> bool {
//!         true
//!     }
//!
//!     fn observe(&mut self, record: &Record, _: &SourceMap) {
//!         if let Event::Failed { failure, .. } = &record.event {
//!             self.0.send(format!("round {}: {failure}", record.round)).ok();
//!         }
//!     }
//! }
//!
//! let (sender, failures) = channel();
//! let mut shop = Builder::from_text("buyer.2apl", "plans: @purse(pay(7)); @purse(pay(7));")
//!     .environment("purse", Purse(10))
//!     .observer(Failures(sender))
//!     .start()?;
//! shop.run(100)?;
//! assert_eq!(shop.environment::<Purse>("purse").unwrap().0, 3);
//! assert_eq!(failures.recv().unwrap(), "round 2: the environment refused: that cannot be paid");
//! # Ok::<(), duapl::Error>(())
//! ```
//!
//! `examples/thermostat.rs` has an environment that also changes in [`Environment::tick`].
//!
//! # Panics inside Scryer Prolog
//!
//! Scryer can be stopped only by unwinding, so the host must be built with `panic = "unwind"`,
//! which is Cargo's default. The first query that needs Scryer also wraps the process's panic hook:
//! a panic inside Scryer becomes an [`Error`] without printing, and every other panic reaches the
//! previous hook unchanged.

// The core has hooks that only the optional front ends call.
#![cfg_attr(
    not(all(feature = "inspector", feature = "lsp", feature = "nats")),
    allow(dead_code, unused_imports)
)]

#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod agent;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
mod beliefs;
pub mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod compare;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod cycle;
pub mod debug;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod diagnostic;
#[cfg(feature = "nats")]
#[allow(missing_docs, reason = "public only through `internal`")]
mod distributed;
mod embedding;
mod environments;
mod ide;
#[cfg(feature = "inspector")]
mod inspector;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "lsp")]
mod lsp;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod program;
#[cfg(feature = "cli")]
#[allow(missing_docs, reason = "public only through `internal`")]
mod repl;
pub mod runtime;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
#[allow(missing_docs, reason = "public only through `internal`")]
mod syntax;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod system;
#[deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
pub mod term;
#[cfg(feature = "cli")]
#[allow(missing_docs, reason = "public only through `internal`")]
mod testing;
pub mod trace;

#[cfg(not(panic = "unwind"))]
compile_error!("duapl requires `panic = \"unwind\"`, since it stops Prolog queries by unwinding");

pub use agent::{Event, Solution};
pub use diagnostic::SourceMap;
pub use embedding::{Builder, Error, QueryCursor, Report, Simulation};
pub use system::{
    ActionError, Activity, Actor, Environment, Events, Fault, Observer, Record, Tick,
};
pub use term::Term;
