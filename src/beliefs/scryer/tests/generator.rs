//! Generates random Prolog programs that always terminate.

use crate::term::RandomStream;

/// Every predicate has two arguments. `f0` to `f2` have facts; `r0` to `r4` have rules, which call
/// only earlier predicates.
const RELATION_COUNT: usize = 3;
const RULE_COUNT: usize = 5;

/// Recursive predicates that a `Portable` program may call on a proper list.
const LIST_PREDICATES: &str = "
    walk([], []).
    walk([X|Xs], [Y|Ys]) :- ( f0(X,Y) -> true ; Y = X ), walk(Xs, Ys).
    pick([X|_], X).
    pick([_|Xs], X) :- pick(Xs, X).
    total([], 0).
    total([X|Xs], S) :- total(Xs, R), ( integer(X) -> S is R + X ; S = R ).
    run(G) :- G.
";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PrologSubset {
    /// The goals that the native solver supports, with the dialect's arithmetic.
    Relational,
    /// Also recursion, meta-calls and updates, but only goals that behave the same in SWI-Prolog.
    Portable,
}

pub(super) struct PrologGenerator {
    random: RandomStream,
    subset: PrologSubset,
}

impl PrologGenerator {
    pub(super) fn new(seed: u64, subset: PrologSubset) -> PrologGenerator {
        PrologGenerator { random: RandomStream::new(seed, "programs"), subset }
    }

    pub(super) fn pick_index(&mut self, bound: usize) -> usize {
        (self.random.draw_float() * bound as f64) as usize
    }

    fn pick_word(&mut self, words: &str) -> String {
        let words: Vec<&str> = words.split(' ').collect();
        words[self.pick_index(words.len())].to_owned()
    }

    pub(super) fn iter_predicate_names() -> impl Iterator<Item = String> {
        (0..RELATION_COUNT).map(|n| format!("f{n}")).chain((0..RULE_COUNT).map(|n| format!("r{n}")))
    }

    /// No fact occurs twice, as the dialect would store it once.
    pub(super) fn generate_program(&mut self) -> String {
        let mut clauses = indexmap::IndexSet::new();
        // Near the sizes at which a table gets an index, and at which Scryer stops caching it.
        let sizes = [4, 12, 30, if self.subset == PrologSubset::Relational { 260 } else { 20 }];
        for _ in 0..sizes[self.pick_index(4)] {
            clauses.insert(self.generate_fact(RELATION_COUNT));
        }
        for rule in 0..RULE_COUNT {
            for _ in 0..=self.pick_index(3) {
                clauses.insert(match self.pick_index(6) {
                    0 => format!(
                        "r{rule}({},{})",
                        self.generate_constant(),
                        self.generate_constant()
                    ),
                    // SWI-Prolog may reduce a body to `true`, and `retract` may then match `r0`.
                    _ if rule == 0 => format!(
                        "r0({},{}) :- {}, ground(a)",
                        self.generate_term(),
                        self.generate_term(),
                        self.generate_body(0, 2)
                    ),
                    _ => format!(
                        "r{rule}({},{}) :- {}",
                        self.generate_term(),
                        self.generate_term(),
                        self.generate_body(rule, 2)
                    ),
                });
            }
        }
        let text: String = clauses.iter().map(|clause| format!("{clause}.\n")).collect();
        if self.subset == PrologSubset::Portable { text + LIST_PREDICATES } else { text }
    }

    /// Returns a rule for `name/2` with deeply nested control constructs and goals that mostly
    /// succeed, which triggers the bugs in Scryer's compiler.
    pub(super) fn generate_branching_rule(&mut self, name: &str) -> String {
        let end = self.pick_word("true B=t(C,D,E,F) B=t(E,C) same(B,F) same(t(D,E),B)");
        format!("{name}(A,B) :- {}, {end}.\n", self.generate_branches(3))
    }

    fn generate_branches(&mut self, depth: usize) -> String {
        let goals = (0..=self.pick_index(2)).map(|_| {
            let template = match self.pick_index(2) {
                0 if depth > 0 => "(#;#) (#;#;#) (#->#;#) (#->#;#) (#->#;#->#;#) (#;#->#) (#->#) once((#)) (\\+((#)))",
                _ => "@=@ @=1 @=2 @=g(_) same(@,@) same(@,[@|@]) same(@,3) two(@) two(@) var(@) nonvar(@) @\\==@ true true fail ! \
                    (integer(A)->(@)is(A+1);true) (integer(C)->C>1;true) (@)is(2*2) findall(@,two(_),[_|_])",
            };
            let template = self.pick_word(template);
            let fragments = template.chars().map(|character| match character {
                '#' => self.generate_branches(depth - 1),
                '@' => self.pick_word("A C D E F G"),
                _ => character.into(),
            });
            fragments.collect::<String>()
        });
        goals.collect::<Vec<_>>().join(", ")
    }

    /// Returns a ground fact for one of the first `predicate_count` predicates.
    pub(super) fn generate_fact(&mut self, predicate_count: usize) -> String {
        let name =
            PrologGenerator::iter_predicate_names().nth(self.pick_index(predicate_count)).unwrap();
        format!("{name}({},{})", self.generate_constant(), self.generate_constant())
    }

    pub(super) fn generate_query(&mut self) -> String {
        let body = match self.pick_index(2) {
            0 => format!("r{}(A,B)", self.pick_index(RULE_COUNT)),
            _ => self.generate_body(RULE_COUNT, 2),
        };
        format!("t(A,B,C,D) = _, ({body})")
    }

    fn generate_constant(&mut self) -> String {
        match self.pick_index(4) {
            0 => self.pick_word(
                "bob -3 2.5 g(a) g(1) [a,b] [a,c] [c] a-1 36028797018963968 1180591620717411303424",
            ),
            _ => self.pick_word("0 1 2 3 a b"),
        }
    }

    fn generate_variable(&mut self) -> String {
        self.pick_word("A A B B C D")
    }

    fn generate_term(&mut self) -> String {
        match self.pick_index(16) {
            0..3 => self.generate_constant(),
            3 => format!("g({})", self.pick_word("_ a 1")),
            _ => self.generate_variable(),
        }
    }

    fn generate_expression(&mut self, depth: usize) -> String {
        let (operators, leaves) = match self.subset {
            PrologSubset::Relational => (
                "+ - * + - / mod rem div /\\ >>",
                "0 1 2 -7 0.5 rand 9007199254740993 18014398509481984",
            ),
            PrologSubset::Portable => ("+ - * + - mod rem div /\\", "0 1 2 -7 18014398509481984"),
        };
        match self.pick_index(if depth == 0 { 2 } else { 7 }) {
            0 => self.pick_word(leaves),
            1 => self.pick_word("A B"),
            2 => {
                format!("{}({})", self.pick_word("abs - sign"), self.generate_expression(depth - 1))
            }
            3 => format!(
                "{}({},{})",
                self.pick_word("min max"),
                self.generate_expression(0),
                self.generate_expression(depth - 1)
            ),
            _ => format!(
                "({} {} {})",
                self.generate_expression(depth - 1),
                self.pick_word(operators),
                self.generate_expression(depth - 1)
            ),
        }
    }

    fn generate_body(&mut self, rule_count: usize, depth: usize) -> String {
        let goals: Vec<String> =
            (0..=self.pick_index(3)).map(|_| self.generate_goal(rule_count, depth)).collect();
        goals.join(", ")
    }

    fn generate_call(&mut self, rule_count: usize) -> String {
        let name = PrologGenerator::iter_predicate_names()
            .nth(self.pick_index(RELATION_COUNT + rule_count))
            .unwrap();
        format!("{name}({},{})", self.generate_term(), self.generate_term())
    }

    fn generate_goal(&mut self, rule_count: usize, depth: usize) -> String {
        let kind_count = if self.subset == PrologSubset::Portable { 32 } else { 21 };
        let generate_inner_body =
            |this: &mut PrologGenerator| this.generate_body(rule_count, depth - 1);
        match self.pick_index(if depth == 0 { 14 } else { kind_count }) {
            0..7 => self.generate_call(rule_count),
            7 => self.pick_word("! ! true"),
            8 => format!(
                "{} {} {}",
                self.generate_variable(),
                self.pick_word(r"= = \= == \=="),
                self.generate_term()
            ),
            9 => format!("( ground(A-B) -> A {} B ; true )", self.pick_word("@< @>=")),
            10 => format!(
                "{}({})",
                self.pick_word("var nonvar integer atomic compound number"),
                self.generate_term()
            ),
            11 => format!(
                "member({}, [{},{}])",
                self.generate_variable(),
                self.generate_term(),
                self.generate_constant()
            ),
            12 | 13 => self.generate_arithmetic_goal(),
            14 => format!(r"\+ ( {} )", generate_inner_body(self)),
            15 | 16 => format!("( {} ; {} )", generate_inner_body(self), generate_inner_body(self)),
            17 => format!(
                "( {} -> {} ; {} )",
                generate_inner_body(self),
                generate_inner_body(self),
                generate_inner_body(self)
            ),
            18 => format!("once(( {} ))", generate_inner_body(self)),
            19 => format!(
                "forall(( {} ), ( {} ))",
                generate_inner_body(self),
                generate_inner_body(self)
            ),
            20 => self.generate_list_goal(rule_count, "length(#, @)"),
            21 => format!("( {} -> {} )", generate_inner_body(self), generate_inner_body(self)),
            22 | 23 => {
                format!("{}(( {} ))", self.pick_word("run run call"), generate_inner_body(self))
            }
            24 => format!(
                "catch(( {} ), error(_,_), {})",
                generate_inner_body(self),
                self.generate_call(rule_count)
            ),
            25 => format!(
                "{}(D, {}f{}(D,{}), C)",
                self.pick_word("bagof setof"),
                self.pick_word("A^ B^ _^"),
                self.pick_index(RELATION_COUNT),
                self.pick_word("A B 1")
            ),
            26..29 => {
                let templates = "walk(#,@) pick(#,@) total(#,@) reverse(#,@) last(#,@) nth1(2,#,@) append(@,_,#) \
                    select(@,#,_) maplist(f1,#,@) (ground(#)->msort(#,@)) (ground(#)->sort(#,@))";
                let goal = self.pick_word(templates);
                self.generate_list_goal(rule_count, &goal)
            }
            29 => {
                let fact = self.generate_fact(RELATION_COUNT + 1);
                format!(
                    r"( clause({fact}, true) -> true ; {}({fact}) )",
                    self.pick_word("asserta assertz")
                )
            }
            30 => format!("once(retract({}))", self.generate_call(1)),
            _ => format!(
                "retractall(f{}({},_))",
                self.pick_index(RELATION_COUNT),
                self.generate_constant()
            ),
        }
    }

    /// Instantiates `template`, in which `#` is a proper list and `@` is a variable.
    fn generate_list_goal(&mut self, rule_count: usize, template: &str) -> String {
        let list = format!("_L{}", self.pick_index(1_000_000));
        let goal = template.replace('#', &list).replace('@', &self.pick_word("C D"));
        let limit = format!(r"\+ {list} = [_,_,_,_,_,_,_,_,_,_,_,_|_]");
        format!(
            "findall({}, {}, {list}), {limit}, {goal}",
            self.pick_word("A B"),
            self.generate_call(rule_count)
        )
    }

    fn generate_arithmetic_goal(&mut self) -> String {
        let goal = match self.pick_index(2) {
            0 => format!("{} is {}", self.pick_word("C D B"), self.generate_expression(2)),
            _ => format!(
                "{} {} {}",
                self.generate_expression(1),
                self.pick_word(r"< =< > =:= =\="),
                self.generate_expression(1)
            ),
        };
        let guard = if self.subset == PrologSubset::Portable { "integer" } else { "number" };
        match self.pick_index(8) {
            0 if self.subset == PrologSubset::Relational => goal,
            _ => format!("( {guard}(A), {guard}(B) -> {goal} ; true )"),
        }
    }
}
