//! Lint tests. `«...»` marks the span of each expected warning.

use std::path::PathBuf;

use super::{Analysis, CODES};
use crate::program::InMemory;

/// Splits `text` at header lines such as `% team.mas`. Text before any header is `main.2apl`.
fn split_files(text: &str) -> Vec<(PathBuf, String)> {
    let mut files = vec![(PathBuf::from("main.2apl"), String::new())];
    for line in text.lines() {
        match line
            .trim()
            .strip_prefix("% ")
            .filter(|name| name.contains('.') && !name.contains(' '))
        {
            Some(name) => files.push((name.into(), String::new())),
            None => files.last_mut().unwrap().1.extend([line, "\n"]),
        }
    }
    files.retain(|(_, text)| !text.trim().is_empty());
    files
}

/// Analyses the first file, with the others as its neighbours.
fn analyze_text(text: &str) -> Analysis {
    let files = split_files(&text.replace(['«', '»'], ""));
    let paths: Vec<PathBuf> = files.iter().map(|(path, _)| path.clone()).collect();
    let neighbours: Vec<PathBuf> =
        paths.iter().filter(|path| super::is_program(path)).cloned().collect();
    Analysis::new(InMemory::from_iter(files), &paths[0], &neighbours)
}

/// Asserts that exactly the marked spans have a diagnostic, each with `code`. Errors are ignored
/// if `text` contains `BROKEN`.
#[track_caller]
fn assert_warnings(code: &str, text: &str) {
    let analysis = analyze_text(text);
    let mut expected = Vec::new();
    for (path, text) in split_files(text) {
        for (start, _) in text.match_indices('«') {
            let marked = text[start + '«'.len_utf8()..].split('»').next().unwrap();
            let offset = text[..start].replace(['«', '»'], "").len();
            expected.push(format!("{}:{offset} {code} {marked}", path.display()));
        }
    }
    let actual = analysis
        .diagnostics()
        .iter()
        .filter(|diagnostic| !(diagnostic.is_error() && text.contains("BROKEN")))
        .map(|diagnostic| {
            let (span, files) = (diagnostic.get_span().unwrap(), analysis.files());
            format!(
                "{}:{} {} {}",
                files.file(span.file).path.display(),
                span.start,
                diagnostic.code,
                files.text(span)
            )
        });
    let mut actual: Vec<String> = actual.collect();
    actual.sort();
    expected.sort();
    assert_eq!(actual, expected, "in\n{text}");
}

#[track_caller]
fn assert_no_warnings(text: &str) {
    assert_warnings("", text);
}

#[test]
fn manual_samples_warn_and_their_fixes_do_not() {
    let mut documented = Vec::new();
    let mut rendered = String::new();
    for section in include_str!("../../docs/check.md").split("\n### `").skip(1) {
        let code = section.split('`').next().unwrap();
        let sample = section.split("```").find_map(|block| block.strip_prefix("diff")).unwrap();
        let remove_marked_lines = |mark| {
            let kept = sample.lines().filter(|line| !line.starts_with(mark));
            kept.map(|line| line.get(1..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
        };
        let faulty = analyze_text(&remove_marked_lines('+'));
        let [warning] = faulty.diagnostics() else { panic!("{code}: {:?}", faulty.diagnostics()) };
        assert_eq!(warning.code, code);
        rendered += &(warning.render(faulty.files(), false) + "\n\n");
        assert_no_warnings(&remove_marked_lines('-'));
        documented.push(code);
    }
    assert_eq!(documented, CODES);
    insta::assert_snapshot!(rendered);
}

#[test]
fn a_call_that_raises_an_existence_error_names_the_builtin() {
    for (text, expected) in [
        ("plans: B(random_between(1, 6, _))", "the built-in `random_between/3` is not supported"),
        ("plans: B(assert(_) and open(f, read, _))", "the built-in `open/3` is not supported"),
        ("beliefs: p. q :- time(p).", "the built-in `time/1` is not supported"),
        ("beliefs: stop :- halt.", "the built-in `halt/0` is not supported"),
        ("plans: B(random(_))", "the built-in `random/1` is not imported"),
        ("beliefs: active :- \\+ halt.", "nothing defines or adds `halt/0`"),
        ("plans: B(seen)", "nothing defines or adds `seen/0`"),
        ("plans: B(time(noon))", "nothing defines or adds `time/1`"),
    ] {
        let analysis = analyze_text(text);
        let messages =
            Vec::from_iter(analysis.diagnostics().iter().map(|warning| &warning.message));
        assert_eq!(messages, [expected], "{text}");
    }
}

#[test]
fn predicates_from_any_source_count_as_defined() {
    assert_no_warnings(
        "beliefupdates: {} A() {p} plans: B(p and q(_) and r and s(1)); +q(1); B(assert(r)); beliefs: :- dynamic s/1.",
    );
    assert_no_warnings("beliefs: learn(F) :- assertz(F). plans: B(anything);");
    assert_no_warnings(
        "beliefs: p(L) :- member(X, L), \\+ X = 1, findall(Y, p(Y), _), length(L, 2).",
    );
    assert_no_warnings("beliefs: :- use_module(library(clpz)). p(X) :- X #> 1, label([X]).");
    assert_warnings("undefined-predicate", "beliefs: p(X) :- «label»([X]).");
    assert_no_warnings("beliefs: ab --> [a], b. b --> [b]. plans: B(ab([a,b], []));");
    assert_no_warnings(
        "% a.3apl\nPROGRAM a PG-RULES { <- received(_, _, _) AND sent(_, _, _) AND event(_, _) | SKIP }",
    );
    assert_no_warnings(
        "% a.mas\n<apaplmas><agent name='a' file='a'><beliefs file='map.pl'/></agent></apaplmas>\n% a.2apl\nplans: B(wall(1));\n% map.pl\nwall(1).",
    );
}

#[test]
fn undefined_predicates_are_reported_only_in_goal_position() {
    let code = "undefined-predicate";
    assert_warnings(
        code,
        "beliefs: p(q) :- X = q(1), /* q */ «q»(X), not «'r s'», findall(Y, «t»(Y), _).",
    );
    assert_warnings(
        code,
        "beliefupdates: {«a»} U() {not «b»} plans: -«c»; B(«received»(_, _, _));",
    );
    assert_warnings("wrong-arity", "beliefs: p(1). plans: B(«p» and «member»(1)); B(call(p, 1));");
}

#[test]
fn unread_fact_is_reported_only_as_a_typo() {
    assert_warnings("misspelt-fact", "goals: done. pgrules: done <- true | { +«don» }");
    assert_no_warnings("goals: done. pgrules: done <- true | { +don; +done }");
    assert_no_warnings(
        "beliefs: locked. bake(pie). plans: -locked; +unlocked; -bake(pie); +baked(pie); +note;",
    );
}

#[test]
fn meta_call_arguments_are_analyzed() {
    assert_no_warnings(
        "beliefs: go :- ignore(assertz(z)), findall(x, assertz(y), _, _). plans: B(z and y);",
    );
    assert_no_warnings("beliefs: run(G) :- call(G). plans: B(run(assertz(z))); B(z);");
    assert_no_warnings("beliefs: go :- maplist(assertz, [z]). plans: B(z);");
    assert_no_warnings("beliefs: ignore(spam). plans: B(ignore(spam));");
    let code = "undefined-predicate";
    assert_warnings(code, "beliefs: p(L) :- include(«even», L, _), aggregate_all(count, «q», _).");
    assert_warnings(code, "beliefs: p(L) :- maplist(atom, L), assertz(q), q, «r».");
    assert_warnings(code, "beliefs: run(G) :- call(G). plans: B(«z»);");
}

#[test]
fn message_and_event_heads_have_a_fixed_arity() {
    assert_warnings(
        "wrong-arity",
        "pcrules: «message»(_, inform, a) <- true | skip «event»(e) <- true | skip",
    );
    assert_no_warnings("plans: message(hello); pcrules: message(Text) <- true | print(Text)");
}

#[test]
fn pr_rule_head_defines_a_procedure() {
    assert_no_warnings("plans: fetch(); prrules: fetch(); Rest <- true | Rest");
    assert_no_warnings(
        "% a.3apl\nPROGRAM a PLANBASE { fetch() } PR-RULES { fetch() <- TRUE | SKIP }",
    );
    assert_warnings("undefined-procedure", "% a.3apl\nPROGRAM a PLANBASE { «fetch»() }");
    assert_warnings("undefined-update", "prrules: «Gone»() <- true | skip");
}

#[test]
fn shared_file_is_checked_in_every_including_program() {
    let library = "% lib.2apl\npcrules: go <- ready | { Move(); «Nowhere»(); }";
    let user = "% a.2apl\ninclude: lib; beliefs: ready. beliefupdates: {} Move() {}";
    assert_warnings("undefined-update", &format!("{library}\n{user}\n% b.2apl\ninclude: lib;"));
    assert_no_warnings(
        "% a.2apl\ninclude: b; plans: B(b); beliefs: a.\n% b.2apl\ninclude: a; plans: B(a); beliefs: b.",
    );
}

#[test]
fn names_resolve_across_parent_and_child_modules() {
    let parent = "% main.2apl\nplans: create(child, c); clone(c, d); d.updateBB(task(1)); c.adopta(done); c.execute(B(done)); d.B(«mine»); beliefs: mine.";
    let child = "% child.2apl\npgrules: done <- task(_) | +done";
    assert_warnings("undefined-predicate", &format!("{parent}\n{child}"));
    assert_no_warnings(&format!("{child}\n{}", parent.replace(['«', '»'], "")));
    assert_warnings(
        "unserved-goal",
        "plans: create(child, c); c.adopta(«g»); pgrules: g <- true | skip\n% child.2apl\nbeliefs: a.",
    );
}

#[test]
fn names_in_unparsed_text_count_as_defined() {
    assert_warnings(
        "undefined-procedure",
        "plans: go(1); «other»();\npcrules:\n go(X) <- BROKEN ) | print(X)",
    );
    assert_warnings("", "plans: B(p); go(1);\npcrules:\n go(X) <- true | { print(X BROKEN; +p( }");
    assert_warnings("", "include: 'BROKEN'; plans: Any(); B(thing);");
}

#[test]
fn binding_scopes_match_the_interpreter() {
    let build_program = |plan: &str| {
        let rules = "get(R) <- true | B(p(R)) peek(R) <- p(R) | skip";
        format!("beliefs: p(1). beliefupdates: {{p(X)}} U(X) {{}} pcrules: {rules} plans: {plan}")
    };
    for plan in [
        "B(not p(X)); print(«X»);",
        "if B(p(X)) then print(X) else print(«X»);",
        "while B(p(1)) do B(p(X)); adopta(p(«X»)); pgrules: p(_) <- true | skip",
        "U(X); +p(«X»);",
        "peek(X); print(«X»);",
        "retry peek(X); print(«X»);",
        "maintain B(p(X)) { print(«X»); }",
        "U(X); print(X); prrules: U(Y); Rest <- p(Y) | Rest",
        "B(«X» > 1 and p(X));",
        "dropgoal(p(«_»));",
        "beliefs: q(Y) :- Y is «Z» + 1.",
        "beliefupdates: {} Set() {p(«X»)}",
        "get(X); print(X); @e(a(X, _), R); print(R); +p(_); -p(_);",
        "if B(p(1)) then B(p(X)); print(X);",
    ] {
        assert_warnings("unbound-variable", &build_program(plan));
    }
    assert_no_warnings(
        "% a.3apl\nPROGRAM a BELIEFBASE { p(1). } CAPABILITIES { {p(X)} Get(X) {} } PLANBASE { Get(X); print(X), print(Y) || p(Y)? }",
    );
}

#[test]
fn placeholder_variables_are_not_reported_as_singletons() {
    assert_no_warnings(
        "pcrules: message(From, inform, La, On, bid(Price)) <- true | @e(a, Result) event(E, Env) <- true | skip",
    );
    assert_no_warnings(
        "beliefs: first([X|Rest], X). prrules: @e(go(Where), R); Rest <- true | skip",
    );
    assert_warnings("singleton-variable", "beliefs: p(«X», _Y, _).");
    assert_warnings(
        "singleton-variable",
        "beliefs: p(1). pcrules: event(at(«Pos»), _) <- p(POS) | print(POS)",
    );
}

#[test]
fn rule_is_shadowed_only_if_an_earlier_rule_subsumes_it() {
    let code = "hidden-rule";
    assert_warnings(code, "beliefupdates: {true} U(_) {} {1 > 2} «U(1)» {}");
    assert_warnings(code, "beliefs: p(1). pcrules: a(X) <- p(X) | skip «a(Y)» <- p(Y) | skip");
    assert_warnings(
        code,
        "prrules: a(); Rest <- true | Rest\n «a(); b()» <- true | skip\n a() <- true | skip",
    );
    assert_warnings(code, "prrules: Any <- true | skip\n «@e(go, _)» <- true | skip");
    assert_no_warnings("pcrules: a(X, X) <- true | skip a(_, _) <- true | skip");
    assert_no_warnings("beliefs: luck :- rand < 0.5. pcrules: a <- luck | skip a <- luck | skip");
    assert_no_warnings("prrules: print(a) <- true | skip\n print(b) <- true | skip");
    assert_no_warnings(
        "include: lib; pcrules: a <- true | skip\n% lib.2apl\npcrules: a <- true | skip",
    );
}

#[test]
fn goal_needs_a_matching_pg_rule_or_goal_test() {
    assert_no_warnings(
        "goals: n(1 + 1), flag, a and b. plans: G(flag); pgrules: n(2) <- true | skip a <- true | skip",
    );
    assert_warnings("unserved-goal", "plans: adopta(«at(1, 2)»); pgrules: at(_) <- true | skip");
}

#[test]
fn messages_are_matched_across_the_system() {
    let build_system = |steps: &str| {
        format!(
            "% s.mas\na : a 2\nb : b\nc : c.3apl\n% a.2apl\nplans: B(X = b); print(X); {steps}\n\
             % b.2apl\npcrules: message(a2, inform, _, _, n(_)) <- true | skip message(c, inform, _, _, m) <- true | skip\n\
             % c.3apl\nPROGRAM c PG-RULES {{ <- received(_, ask, _) | Send(b, inform, m) }}"
        )
    };
    assert_no_warnings(&build_system(
        "send(b, inform, n(1)); send(X, ask, q); send(c, ask, q); send('b.m', inform, X); send(ams, query, d);",
    ));
    assert_warnings(
        "unhandled-message",
        &build_system("«send(b, inform, m)»; «send(X, tell, q)»; «send(c, inform, n(1))»;"),
    );
    assert_warnings("unknown-receiver", &build_system("«send(a3, inform, m)»;"));
    assert_no_warnings("plans: send(nobody, inform, m); @nowhere(go, _);");
}

#[test]
fn lints_cover_language_extensions() {
    assert_no_warnings(
        "beliefs: level(1). beliefupdates: {level(L)} Raise() {level(L + 1), ~low}
         goalrules: adopt level(L + 2) <- B(level(L)); drop level(L) <- B(L > 9);
         pgrules: level(L) <- my_name(N) and agent(N) and unknown(low) priority L | {
           wait until B(level(M) and ~low) within 3; print(M); retry pick(); raise(done);
           parallel { print(X); } and { B(level(X)); } search for level(3) using Raise as P; print(P); halt;
         }
         pcrules: pick() <- true | skip  pick() <- true | skip
           event(done, self) <- true | skip
           rank() <- true | skip  rank() <- true priority 1 | skip  +level(L) <- true | skip",
    );
    assert_warnings("unknown-update", "plans: search for true using «Jump»;");
    assert_warnings(
        "undefined-predicate",
        "pcrules: +«door»(open) <- true | { maintain B(«safe») { skip; } }",
    );
    assert_warnings("undefined-procedure", "plans: retry «go»();");
    assert_warnings("unserved-goal", "goalrules: adopt «rest» <- B(true);");
    assert_warnings(
        "unbound-variable",
        "goalrules: adopt at(«X») <- B(not agent(X));
         pgrules: at(_) <- true | { broadcast(a, «Y»); stop(«Z»); wait until B(true) within «N»; }",
    );
    assert_warnings("missing-module", "plans: spawn(a, «'absent.2apl'»);");
    assert_no_warnings("plans: spawn(a, absent); pcrules: spawn(_, _) <- true | skip");
    let spawned = "% w.2apl\npcrules: message(_, inform, _, _, go) <- true | skip";
    let steps =
        "spawn(w, w); send(w, inform, go); broadcast(inform, go); «broadcast(inform, stay)»;";
    assert_warnings(
        "unhandled-message",
        &format!("% s.mas\na : a\n% a.2apl\nplans: {steps}\n{spawned}"),
    );
}

#[test]
fn single_agent_may_reply_to_an_external_client() {
    assert_no_warnings(
        "% a.mas\na : a.2apl\n% a.2apl\npcrules: message(From, ask, _, _, _) <- true | send(From, tell, hi)",
    );
}

#[test]
fn messages_to_spawned_agents_are_checked() {
    let build_system = |steps: &str| {
        format!(
            "% s.mas\na : a\n% a.2apl\nplans: B(agent(N)); print(N); {steps}\n\
             % w.2apl\npcrules: message(_, inform, _, _, go) <- true | skip"
        )
    };
    assert_no_warnings(&build_system("spawn(N, w); send(anyone, inform, go);"));
    assert_no_warnings(&build_system(
        "spawn(v, N); send(v, inform, stay); broadcast(inform, stay);",
    ));
    assert_warnings(
        "unhandled-message",
        &build_system("spawn(v, w); «send(v, inform, stay)»; «send(a, inform, go)»;"),
    );
    assert_warnings("unknown-receiver", &build_system("spawn(v, w); «send(u, inform, go)»;"));
}

#[test]
fn standalone_program_reports_only_messages_with_a_similar_handler() {
    assert_warnings(
        "unhandled-message",
        "plans: «send(main, ask, n(1, 2))»; send(main, ask, n(1)); send(main, ask, other);
         pcrules: message(main, ask, _, _, n(_)) <- true | skip",
    );
}

#[test]
fn raised_events_need_a_rule() {
    assert_warnings(
        "unhandled-event",
        "plans: raise(a(1)); «raise(a(2))»; «raise(b)»; B(agent(E)); raise(E);
         pcrules: event(a(1), _) <- true | skip  event(b, world) <- true | skip",
    );
    assert_no_warnings("plans: raise(a); pcrules: event(_, self) <- true | skip");
    assert_no_warnings("plans: raise(a); pcrules: raise(_) <- true | skip");
}

#[test]
fn incidentally_achieved_goal_needs_no_pg_rule() {
    assert_no_warnings("goals: told. pcrules: message(_, _, _, _, _) <- true | +told");
    assert_no_warnings(
        "goals: safe. beliefs: safe :- shut. beliefupdates: {} Shut() {shut} plans: Shut();",
    );
    assert_warnings("unserved-goal", "goals: «shut». beliefupdates: {} Shut() {shut}");
    assert_warnings("unserved-goal", "goals: «shut». pgrules: closed <- true | +shut");
    assert_warnings(
        "unserved-goal",
        "goals: «at(1)». plans: +at(0); pgrules: at(2) <- true | skip",
    );
}

#[test]
fn custom_cycle_disables_pr_rule_shadowing_and_is_validated() {
    let build_system = |select: &str| {
        format!(
            "% s.mas\n<apaplmas><agent name='a' file='a' cycle='c.toml'/></apaplmas>\n\
             % a.2apl\nprrules: a() <- true | skip\n a() <- true | skip\n\
             % c.toml\nname = 'c'\n[[step]]\ndo = 'execute'\n[[step]]\ndo = 'pr-rules'\nselect = '{select}'"
        )
    };
    assert_no_warnings(&build_system("last"));
    let unused = analyze_text(&build_system("last").replace("'pr-rules'", "'events'"));
    assert_eq!(unused.diagnostics()[0].code, "missing-step");
    let relayed = analyze_text(&build_system("any")).own_diagnostics();
    assert!(relayed[0].message.starts_with("a file loaded here has an error"));
}

#[test]
fn external_actions_are_checked_against_the_environment() {
    let build_system = |environment: &str, steps: &str| {
        format!(
            "% s.mas\n<apaplmas><environment name='w' {environment}/><agent name='a' file='a'/>\
             <agent name='b' file='b.3apl'/></apaplmas>\n% a.2apl\nplans: {steps}\n\
             % b.3apl\nPROGRAM b BELIEFBASE {{ b. }}"
        )
    };
    let blockworld = "file='lib/BlockWorld.jar'";
    assert_no_warnings(&build_system(blockworld, "@w(north, _); @w(north(), _);"));
    assert_warnings("wrong-arity", &build_system(blockworld, "@w(«enter»(1, 1), _);"));
    assert_warnings(
        "unknown-action",
        &build_system("file='WumpusEnv.jar'", "@w(move(up), _); @w(«north», _);"),
    );
    assert_no_warnings(&build_system("file='env.jar'", "@w(square(2), _);"));
    assert_no_warnings(&build_system("file='blockworld.jar' command='./world'", "@w(fly, _);"));
    assert_warnings("unknown-environment", &build_system("file='«env.jar»'", "@w(fly, _);"));
    let in_three_apl = "% s.mas\nb : b.3apl @blockworld\n% b.3apl\nPROGRAM b PLANBASE { Java(\"BlockWorld\", North(), _) }";
    assert_no_warnings(in_three_apl);
    let misspelled = analyze_text(&in_three_apl.replace("North", "Nort"));
    assert_eq!(misspelled.diagnostics()[0].help.as_deref(), Some("did you mean `north`?"));
}

#[test]
fn long_and_deep_programs_are_checked() {
    let list = vec!["X"; 50_000].join(",");
    assert_no_warnings(&format!(
        "goals: g([{}]). pgrules: g([{list}]) <- true | skip",
        list.replace('X', "1")
    ));
    assert_no_warnings(&format!("plans: {}skip", "if B(not true) then ".repeat(900)));
}
