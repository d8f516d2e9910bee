//! Tests of the embedding API beyond its doc examples.

use std::sync::mpsc::{Sender, channel};

use duapl::internal::environments::Blockworld;
use duapl::system::System;
use duapl::{Activity, Builder, Error, Observer, Record, Simulation, SourceMap, Term};

fn start_simulation(program: &str) -> Simulation {
    Builder::from_text("a.2apl", program).start().unwrap()
}

fn parse_term(text: &str) -> Term {
    text.parse().unwrap()
}

#[test]
fn invalid_input_returns_errors_with_source_locations() {
    let error = Builder::from_text("a.2apl", "plans:\n  print(").start().err().unwrap();
    assert!(
        matches!(error, Error::Invalid(_)) && error.to_string().contains("a.2apl:2:"),
        "{error}"
    );
    assert!(Builder::from_text("a.2apl", "").cycle("none").start().is_err());
    let mut simulation = start_simulation("beliefs: p(1).");
    assert!(matches!(simulation.holds("b", "p(1)"), Err(Error::UnknownAgent(_))));
    assert!(simulation.holds("main", "p(").unwrap_err().to_string().contains("<query>:1:"));
    assert!(simulation.holds("main", "X > 1").unwrap_err().to_string().contains("is unbound"));
    assert!(matches!(
        simulation.send("b", "main", "inform", parse_term("p(X)")),
        Err(Error::NotGround(_))
    ));
    assert!(matches!(
        simulation.raise("w", "main", parse_term("e")),
        Err(Error::UnknownEnvironment(_))
    ));
    assert!(simulation.holds("main", "p(1)").unwrap());
}

#[test]
fn query_is_lazy_and_enforces_inference_limit() {
    let program = "beliefs: n(0). n(s(X)) :- n(X). spin :- spin.";
    let mut simulation =
        Builder::from_text("a.2apl", program).max_inferences(10_000).start().unwrap();
    let solutions =
        simulation.query("main", "n(X)").unwrap().take(3).map(|result| result.unwrap().to_string());
    assert_eq!(solutions.collect::<Vec<_>>(), ["X = 0", "X = s(0)", "X = s(s(0))"]);
    assert!(matches!(simulation.holds("main", "spin"), Err(Error::Aborted(_))));
}

#[test]
fn host_edits_declared_environment_and_raises_events() {
    let program = "plans: @blockworld(enter(0, 0, red));  pcrules: event(E, _) <- true | print(E)";
    let texts = [("team.mas", "a : a.2apl @blockworld"), ("a.2apl", program)];
    let builder = Builder::from_texts("team.mas", texts);
    let mut simulation = builder.parameter("blockworld", "gridWidth", "2").start().unwrap();
    assert_eq!(simulation.run(1).unwrap(), Activity::Busy);
    simulation.edit("blockworld", &parse_term("add(bomb, 1, 1)")).unwrap();
    assert!(matches!(
        simulation.edit("blockworld", &parse_term("add(bomb, 2, 1)")),
        Err(Error::Refused(_))
    ));
    simulation.raise("blockworld", "a", parse_term("dusk")).unwrap();
    assert_eq!(simulation.run(10).unwrap(), Activity::Idle);
    assert_eq!(simulation.take_prints("a").unwrap(), ["bombAt(1, 1)", "dusk"]);
    assert!(simulation.take_prints("a").unwrap().is_empty());
}

#[test]
fn host_supplies_environment_that_is_not_built_in() {
    let program = "plans: @yard(getWorldSize(), S); print(S);  pgrules: <- X > 1 | skip";
    let create_builder =
        || Builder::from_texts("m.mas", [("m.mas", "a : a.2apl @yard"), ("a.2apl", program)]);
    assert!(create_builder().start().is_err());
    let mut simulation =
        create_builder().environment("yard", Blockworld::new(3, 4)).start().unwrap();
    simulation.run(10).unwrap();
    assert_eq!(simulation.take_prints("a").unwrap(), ["[3,4]"]);
    assert_eq!(simulation.warnings().diagnostics.len(), 1);
}

#[test]
fn observers_receive_end_round_after_start_rounds_and_skipped_rounds() {
    struct RoundLog(Sender<u64>);

    impl Observer for RoundLog {
        fn observe(&mut self, _: &Record, _: &SourceMap) {}

        fn end_round(&mut self, system: &System) {
            self.0.send(system.round()).unwrap();
        }
    }

    let (sender, receiver) = channel();
    let builder = Builder::from_text("a.2apl", "plans: skip; wait 1000000000000 rounds");
    let mut simulation = builder.observer(RoundLog(sender)).start().unwrap();
    simulation.step().unwrap();
    assert_eq!(Vec::from_iter(receiver.try_iter()), [0, 1]);
    assert_eq!(simulation.run(999_999_999).unwrap(), Activity::Busy);
    assert_eq!(receiver.try_iter().last(), Some(1_000_000_000));
}

#[test]
fn query_cursors_interleave_and_expire_with_the_next_round() {
    let mut simulation = start_simulation("beliefs: n(1). n(2). plans: skip");
    let [mut first, mut second] =
        ["n(X)", "n(Y)"].map(|query| simulation.open_query("main", query).unwrap());
    let mut fetch_text = |cursor: &mut _| {
        simulation.fetch_solution(cursor).unwrap().map(|solution| solution.to_string())
    };
    assert_eq!(fetch_text(&mut first).unwrap(), "X = 1");
    assert_eq!(fetch_text(&mut second).unwrap(), "Y = 1");
    assert_eq!(fetch_text(&mut first).unwrap(), "X = 2");
    assert_eq!(fetch_text(&mut first), None);
    simulation.step().unwrap();
    let result = simulation.fetch_solution(&mut second);
    assert!(matches!(result, Err(Error::StaleCursor { opened: 0, current: 1 })));
}
