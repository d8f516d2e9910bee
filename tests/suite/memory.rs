//! Peak memory does not grow with the length of a run.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;

use duapl::program::InMemory;
use duapl::runtime::{Limits, Project, Setup, Stop, drive};
use duapl::system::AgentId;

use crate::support::{TempProject, build_command};

/// Returns the peak RSS in kB of a run that calls `work(N)` for N from `iteration_count` to 1.
fn measure_peak_memory(program: &str, iteration_count: u64) -> u64 {
    // The final loop prints forever, which keeps the process alive for the measurement.
    let driver = format!(
        "plans: count({iteration_count}); while B(true) do print(finished)
         pcrules:
           count(0) <- true | skip
           count(N) <- true | {{ work(N); count(N - 1) }}"
    );
    let project = TempProject::with_files(&[("main.2apl", &format!("{program}\n{driver}"))]);
    let mut run = build_command(project.get_path(), &["run", "main.2apl"]);
    // By default the allocator releases freed pages after a delay, so the peak depends on timing.
    run.env("MIMALLOC_PURGE_DELAY", "0");
    let mut child = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "finished");
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    drop(lines);
    assert!(child.wait().unwrap().success());
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    words.nth(1).unwrap().parse().unwrap()
}

/// Leaking the smallest allocation, 8 bytes, in each of 500,000 iterations would add 4 MB.
#[track_caller]
fn assert_constant_memory(program: &str, iteration_count: u64) {
    let (short_peak, long_peak) =
        (measure_peak_memory(program, 5_000), measure_peak_memory(program, iteration_count));
    assert!(
        long_peak < short_peak + 3_000,
        "{short_peak} kB after 5,000 iterations, but {long_peak} kB after {iteration_count}"
    );
}

#[test]
fn belief_updates_with_unique_keys_use_constant_memory() {
    let program = "
        beliefs: seen(a, 0). seen(b, 0).
        beliefupdates:
          { seen(Who, Old) and not seen(_, [New]) } See(Who, New) { not seen(Who, Old), seen(Who, New) }
        pcrules: work(N) <- true | [ See(a, N); See(b, f(N)) ]";
    assert_constant_memory(program, 1_000_000);
}

/// Memory grows until the Scryer machine is first replaced, so the short run must reach that point.
#[test]
#[ignore = "takes a minute"]
fn recursive_queries_after_new_atoms_use_bounded_memory() {
    let program = "
        beliefs:
          holds(crate, box). holds(box, nothing).
          inside(X, Y) :- holds(X, Y).
          inside(X, Z) :- holds(X, Y), inside(Y, Z).
        pcrules:
          work(N) <- atom_concat(parcel_, N, New) | [ -holds(box, _); +holds(box, New); B(inside(crate, New)) ]";
    let (short_peak, long_peak) =
        (measure_peak_memory(program, 40_000), measure_peak_memory(program, 200_000));
    assert!(
        long_peak < short_peak + short_peak / 4,
        "{short_peak} kB after 40,000 iterations, but {long_peak} kB after 200,000"
    );
}

#[test]
fn goals_messages_and_repairs_use_constant_memory() {
    let program = "
        pgrules: got(N) <- true | { send(main, inform, N); B(never) }
        pcrules:
          work(N) <- true | { adopta(got(N)); fetch(N); B(got(N)); -got(N) }
          message(_, _, _, _, N) <- true | +got(N)
        prrules: fetch(N); Rest <- true | Rest";
    assert_constant_memory(program, 100_000);
}

#[test]
fn stopped_agents_with_unique_names_are_dropped() {
    // Each agent spawns the next, whose name is its own number plus one.
    let program = "
        plans: B(my_name(Me)); pass(Me)
        pcrules:
          pass(main) <- true | spawn('1', main)
          pass('10005') <- true | skip
          pass(Me) <- atom_number(Me, N) and M is N + 1 and atom_concat('', M, Next) | [ spawn(Next, main); stop(Me) ]";
    let project =
        Project::load(InMemory::from_iter([("main.2apl", program)]), "main.2apl".as_ref());
    let mut system = project.start(&Setup::default(), &mut Vec::new()).unwrap();
    system.discard_final_state();
    assert_eq!(drive(&mut system, Limits::default(), &mut (), |_, _| None), Stop::Idle);
    let names = Vec::from_iter(system.agents().map(|(_, root)| root.get_name().as_str()));
    assert_eq!(names, ["main", "10001", "10002", "10003", "10004", "10005"]);
    assert!(Arc::ptr_eq(system.get_template(AgentId(1)), system.get_template(AgentId(5))));
}
