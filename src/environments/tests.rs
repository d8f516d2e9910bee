//! Tests of the built-in environments, through the `Environment` trait.

use serde_json::json;

use super::*;
use crate::diagnostic::Span;
use crate::program::InMemory;
use crate::syntax::{Spanned, parse_term};
use crate::system::{Actor, AgentId, Events};
use crate::term::{Atom, Operators};

fn parse_test_term(text: &str) -> Term {
    parse_term(FileId(0), text, Operators::get_standard_table()).unwrap().term
}

/// An environment in which the agents `a` and `b` are registered.
struct EnvironmentFixture {
    environment: Box<dyn Environment>,
    events: Events,
}

/// Returns the fixture, or the location and message of the first diagnostic.
fn create_fixture(
    kind: BuiltInEnvironment,
    parameters: &[(&str, &str)],
    cave_text: &str,
) -> Result<EnvironmentFixture, String> {
    let mut loader = Loader::new(InMemory::from_iter([("cave.txt", cave_text)]));
    let file = loader.files.add("main.mas", "");
    let spanned = |text: &str| Spanned { value: text.to_owned(), span: Span::default() };
    let mut parameters =
        parameters.iter().map(|(key, value)| (spanned(key), spanned(value))).collect();
    let environment = kind.create_environment(&mut parameters, &mut loader, file);
    if let Some(first) = loader.diagnostics.first() {
        return Err(format!(
            "{}: {}",
            loader.files.locate(first.get_span().unwrap()),
            first.message
        ));
    }
    let mut fixture =
        EnvironmentFixture { environment: environment.unwrap(), events: Events::default() };
    for (id, name) in [(0, "a"), (1, "b")] {
        let actor = Actor { id: AgentId(id), name: &Atom::new(name) };
        fixture.environment.register(actor, &mut fixture.events).unwrap();
    }
    Ok(fixture)
}

impl EnvironmentFixture {
    /// Checks each line `AGENT ACTION => RESULT`. The agent name `edit` applies a user edit.
    #[track_caller]
    fn assert_script(&mut self, script: &str) {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (request, expected) = line.split_once(" => ").unwrap();
            let (name, action) = request.split_once(' ').unwrap();
            let actor = Actor { id: AgentId(u32::from(name == "b")), name: &Atom::new(name) };
            let actual = match name {
                "edit" => {
                    self.environment.edit(&parse_test_term(action), &mut self.events).map(|()| None)
                }
                _ => self.environment.perform(actor, &parse_test_term(action), &mut self.events),
            };
            let actual = match actual {
                Ok(result) => result.map_or("done".into(), |result| result.to_string()),
                Err(reason) => format!("no: {reason}"),
            };
            assert_eq!(actual, expected, "{request}");
        }
    }

    fn list_events(&self) -> Vec<String> {
        self.events
            .raised()
            .iter()
            .map(|(recipient, event)| format!("{} {event}", recipient.unwrap().0))
            .collect()
    }
}

#[test]
fn jar_is_identified_by_its_file_name() {
    let resolve_jar = |file, used: &[&str]| {
        BuiltInEnvironment::from_jar(
            file,
            used.iter().map(|text| parse_test_term(text)).collect::<Vec<_>>().iter(),
        )
    };
    assert_eq!(resolve_jar("..\\lib\\BlockWorld.JAR", &[]), Some(BuiltInEnvironment::Blockworld));
    assert_eq!(resolve_jar("lib/WumpusEnv.jar", &[]), Some(BuiltInEnvironment::Wumpus));
    assert_eq!(resolve_jar("myblockworld.jar", &[]), None);
    assert_eq!(resolve_jar("env.jar", &["square(X)"]), Some(BuiltInEnvironment::Basic));
    assert_eq!(resolve_jar("env.jar", &["square(X)", "say(X)"]), None);
    assert_eq!(resolve_jar("env.jar", &[]), None);
}

#[test]
fn every_listed_action_is_implemented() {
    for kind in
        [BuiltInEnvironment::Blockworld, BuiltInEnvironment::Wumpus, BuiltInEnvironment::Basic]
    {
        let mut fixture = create_fixture(kind, &[], "").unwrap();
        for (name, arity) in kind.get_actions() {
            let action = Term::compound(crate::term::Symbol::new(name), vec![Term::NIL; *arity]);
            let actor = Actor { id: AgentId(0), name: &Atom::new("a") };
            let actual = fixture.environment.perform(actor, &action, &mut fixture.events);
            assert_ne!(actual, Err(kind.create_unknown_action_error(&action)));
        }
    }
}

#[test]
fn basic_names_agents_and_squares_without_overflow() {
    let mut fixture = create_fixture(BuiltInEnvironment::Basic, &[], "").unwrap();
    assert_eq!(fixture.list_events(), ["0 name(a)", "1 name(b)"]);
    fixture.assert_script(
        "a square(-3.9) => 9
         a square(10000000000) => 100000000000000000000
         a square(x) => no: `x` is not a number
         a square(1, 2) => no: there is no action `square/2`; there is `square/1`",
    );
}

#[test]
fn blockworld_rejects_invalid_actions_with_a_reason() {
    create_fixture(BuiltInEnvironment::Blockworld, &[("stones", "[[1,0]]")], "")
        .unwrap()
        .assert_script(
            "a north => no: the agent has not entered
         a enter(X, 0, red) => no: `_0` is not a number
         a enter(16, 0, red) => no: (16,0) is outside the 16 by 16 grid
         a enter(-0.9, 0.9, mauve) => [true]
         b enter(0, 0, red) => no: a stands at (0,0)
         a east => no: there is a stone at (1,0)
         a north => no: (0,-1) is outside the 16 by 16 grid
         a drop => no: the agent carries no bomb
         a senseAgents => no: there is no action `senseAgents/0`; there is `senseAgent/0`",
        );
}

#[test]
fn blockworld_edits_notify_agents_in_range() {
    let mut fixture = create_fixture(BuiltInEnvironment::Blockworld, &[], "").unwrap();
    fixture.assert_script(
        "b enter(0, 0, red) => [true]
         a enter(6, 6, blue) => [true]
         a senseAllBombs => []
         edit add(bomb, 3, 4) => done
         edit add(stone, 4, 4) => done
         edit add(trap, 0, 0) => done
         edit add(trap, 3, 4) => no: there is a bomb at (3,4)
         edit add(stone, 6, 6) => no: a stands at (6,6)
         a senseAllBombs => [[default,3,4]]
         edit remove(3, 4) => done
         edit remove(3, 4) => no: the cell contains no object
         a senseAllBombs => []",
    );
    assert_eq!(
        fixture.list_events(),
        ["0 bombAt(3,4)", "1 bombAt(3,4)", "0 wallAt(4,4)", "1 trapAt(0,0)"]
    );
    let state = fixture.environment.state();
    assert_eq!((&state["stones"], &state["bombs"]), (&json!([[4, 4]]), &json!([])));
    assert_eq!(state["agents"]["a"]["position"], json!([6, 6]));
}

#[test]
fn blockworld_associates_agents_with_entities() {
    create_fixture(BuiltInEnvironment::Blockworld, &[("entities", "1")], "")
        .unwrap()
        .assert_script(
            "a associateWith(robot1) => success
         b associateWith(robot1) => no: another agent's body has that name
         b getFreeEntities => [robot0]
         a enter(2, 2, red) => [true]
         b senseAllAgent => [[robot1,2,2]]
         a disassociateFrom(robot0) => no: the agent's body has another name
         a disassociateFrom(robot1) => success
         b senseAllAgent => [[a,2,2]]
         b getFreeEntities => [robot0,robot1]",
        );
}

#[test]
fn blockworld_supports_the_maximum_grid_size() {
    let max_value = "4294967295";
    let parameters = [
        ("gridWidth", max_value),
        ("gridHeight", max_value),
        ("senseRange", max_value),
        ("bombs", "[[0,4294967294]]"),
    ];
    create_fixture(BuiltInEnvironment::Blockworld, &parameters, "").unwrap().assert_script(
        "a enter(4294967294, 4294967294, red) => [true]
         a senseBombs => [[default,0,4294967294]]",
    );
}

#[test]
fn snapshot_is_independent_of_the_original() {
    let mut fixture = create_fixture(BuiltInEnvironment::Blockworld, &[], "").unwrap();
    fixture.assert_script("a enter(0, 0, red) => [true]");
    let snapshot = fixture.environment.snapshot().unwrap();
    fixture.assert_script("a east => [true]");
    fixture.environment = snapshot;
    fixture.assert_script("a sensePosition => [0,0]");
}

#[test]
fn invalid_parameters_are_reported() {
    let get_error =
        |parameters| create_fixture(BuiltInEnvironment::Blockworld, parameters, "").err().unwrap();
    assert!(get_error(&[("gridWidth", "0")]).contains("`gridWidth` must be a whole number from 1"));
    assert!(get_error(&[("bombs", "[1,2]")]).contains("must be a list of cells"));
    assert!(get_error(&[("bombs", "[[1,16]]")]).contains("(1,16) is outside the 16 by 16 grid"));
    assert!(
        get_error(&[("bombs", "[[1,1]]"), ("traps", "[[1,1]]")])
            .contains("there is a trap at (1,1)")
    );
    assert!(get_error(&[("gridwidth", "3")]).contains("no parameter `gridwidth`"));
    assert!(
        create_fixture(
            BuiltInEnvironment::Blockworld,
            &[("gridWidth", "x"), ("gridWidth", "3"), ("", "")],
            ""
        )
        .is_ok()
    );
}

#[test]
fn textbook_cave_handles_percepts_gold_and_death() {
    let mut fixture = create_fixture(BuiltInEnvironment::Wumpus, &[], "").unwrap();
    fixture.assert_script(
        "a getWorldSize => size(4,4)
         a move(left) => no: the target cell is outside the cave
         a move(up) => yes
         a perceive => [no,no,yes,no]
         a move(right) => yes
         a gripper(grab) => no: there is no gold here
         a move(up) => yes
         a perceive => [yes,yes,yes,no]
         a gripper(grab) => yes
         a perceive => [yes,no,yes,no]
         a addNote(mood, rich) => yes
         b move(right) => yes
         b move(right) => yes
         b perceive => [no,no,no,yes]
         b move(left) => no: the agent is dead",
    );
    let expected = "  0 1 2 3\n3 . . . o\n2 & A o .\n1 . . . .\n0 = . B .\n= chest  o pit  & wumpus\n\
                    A (1,2) a, with gold\nB (2,0) b, dead\na on mood: rich\n";
    assert_eq!(fixture.environment.drawing().unwrap().render(80, 24, false), expected);
}

#[test]
fn paths_are_shortest_and_prefer_up_down_right_left() {
    create_fixture(BuiltInEnvironment::Wumpus, &[], "").unwrap().assert_script(
        "a pathTo([position(1,1), safe(1,2), visited(2,1), gold(2,2), mood(angry)], gold) => [up,right]
         a pathTo([position(9,9), position(1,1), safe(2,1), gold(3,1), gold(1,9)], gold) => [right,right]
         a pathTo([position(1,1), gold(3,1)], gold) => []
         a pathTo([position(1,1), safe(1,1), safe(1,2)], safe) => []
         a pathTo([gold(1,1)], gold) => []
         a pathTo(map, gold) => no: the map must be a list, and the kind an atom",
    );
}

#[test]
fn cave_file_accepts_any_line_ending_and_locates_errors() {
    let load_cave =
        |text| create_fixture(BuiltInEnvironment::Wumpus, &[("world", "cave.txt")], text);
    load_cave("\u{feff}dimensions 3  2\r\n\r\n gold 2 1\ragent 2 1 1").unwrap().assert_script(
        "a perceive => [no,no,no,no]
         b perceive => [no,yes,no,no]",
    );
    let get_error = |text| load_cave(text).err().unwrap();
    assert!(get_error("").contains("a world file starts with"));
    assert!(get_error("dimensions 0 1").starts_with("cave.txt:1:1: a world file starts with"));
    assert!(get_error("dimensions 2 2\npit 2 0").starts_with("cave.txt:2:1: this cell is outside"));
    assert!(
        get_error("dimensions 2 2\n\n bat 1 1").starts_with("cave.txt:3:2: expected `pit X Y`")
    );
    assert!(get_error("dimensions 2 2\nagent 1 1 4").contains("must be 0 to 3"));
}

#[test]
fn blockworld_patches_reproduce_state_and_drawing() {
    let EnvironmentFixture { mut environment, mut events } = create_fixture(
        BuiltInEnvironment::Blockworld,
        &[("gridWidth", "4"), ("gridHeight", "4")],
        "",
    )
    .unwrap();
    let build_view = |environment: &dyn Environment| json!({"state": environment.state(), "drawing": environment.drawing()});
    let mut random = crate::term::RandomStream::new(0, "changes");
    let mut draw_index = |count: usize| (random.draw_float() * count as f64) as usize;
    let (mut cache, mut patched, mut full_update_count) = (None, json!(null), 0);
    for _ in 0..500 {
        for _ in 0..draw_index(6) {
            let (x, y, id) = (draw_index(4), draw_index(4), draw_index(2));
            let kind = ["stone", "trap", "bomb"][draw_index(3)];
            let edits = [format!("add({kind}, {x}, {y})"), format!("remove({x}, {y})")];
            _ = environment.edit(&parse_test_term(&edits[draw_index(2)]), &mut events);
            let enter = format!("enter({x}, {y}, blue)");
            let actions =
                [&*enter, "north", "south", "east", "west", "pickup", "drop", "associateWith(r)"];
            let actor = Actor { id: AgentId(id as u32), name: &Atom::new(["a", "b"][id]) };
            _ = environment.perform(actor, &parse_test_term(actions[draw_index(8)]), &mut events);
        }
        match environment.changes(&mut cache) {
            Some(patch) => json_patch::patch(&mut patched, &patch).unwrap(),
            None => {
                (patched, full_update_count) = (build_view(&*environment), full_update_count + 1)
            }
        }
        assert_eq!(patched, build_view(&*environment));
    }
    assert!(
        full_update_count <= 3,
        "expected a full update only initially and when an agent enters"
    );
}
