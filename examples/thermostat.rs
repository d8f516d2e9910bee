//! A host program with a custom environment: `cargo run --example thermostat`.

use duapl::{ActionError, Activity, Actor, Builder, Environment, Events, Fault, Term, Tick};

const AGENT: &str = "
beliefs:
  target(20).

pcrules:
  event(degrees(Now), room) <- target(Target) and Now < Target | @room(heating(on));
  event(degrees(_), room) <- true | @room(heating(off));

  message(_, request, _, _, target(New)) <- true | [ -target(_); +target(New); print(aiming_at(New)) ]
";

/// A room that warms or cools by one degree in every third round.
struct Room {
    degrees: i64,
    is_heated: bool,
}

impl Environment for Room {
    fn perform(
        &mut self,
        _: Actor<'_>,
        action: &Term,
        _: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        match action.parts() {
            Some(("heating", [switch])) => self.is_heated = *switch == Term::atom("on"),
            _ => {
                return Err(ActionError::refused(
                    "the only action is `heating(on)` or `heating(off)`",
                ));
            }
        }
        Ok(None)
    }

    fn wants_ticks(&self) -> bool {
        true
    }

    fn tick(&mut self, tick: Tick, events: &mut Events) -> Result<Activity, Fault> {
        if tick.round.is_multiple_of(3) {
            self.degrees += if self.is_heated { 1 } else { -1 };
            events.raise_for_all(Term::compound("degrees".into(), [self.degrees.into()]));
        }
        Ok(Activity::Busy)
    }
}

fn main() -> Result<(), duapl::Error> {
    let room = Room { degrees: 12, is_heated: false };
    let mut simulation =
        Builder::from_text("thermostat.2apl", AGENT).environment("room", room).start()?;
    for request in ["target(22)", "target(16)"] {
        simulation.send("owner", "main", "request", request.parse()?)?;
        simulation.run(60)?;
        println!("{}", simulation.take_prints("main")?.join("\n"));
        if let Some(room) = simulation.environment::<Room>("room") {
            println!("after round {} it is {} degrees", simulation.round(), room.degrees);
        }
    }
    Ok(())
}
