//! Generates seeded 3APL programs that exercise the features 2APL lacks: plan revision, choice,
//! parallel composition, and bindings that propagate to the caller.

use duapl::internal::term::RandomStream;

/// Returns a single-agent program for the agent `main`. The program may not terminate.
pub fn generate_program(seed: u64) -> String {
    let mut generator = ThreeAplGenerator(RandomStream::new(seed, "3apl"));
    let plans = generator.generate_list(3, ", ", |this| this.generate_plan(2));
    let pg_rules = generator.generate_list(3, ",\n", |this| {
        let head = this.pick_element(&["", "p(X)", "p(X) AND q(Y)", "q(X)"]);
        format!("{head} <- {} | {}", this.pick_guard(), this.generate_plan(1))
    });
    let pr_rules = generator.generate_list(6, ",\n", ThreeAplGenerator::generate_pr_rule);
    format!(
        "PROGRAM \"generated\"
         CAPABILITIES {{ {{}} Set(X) {{p(X)}}, {{p(X)}} Take(X) {{NOT p(X), q(X)}} }}
         BELIEFBASE {{ p(0). p(1). q(2). }}
         GOALBASE {{ p(2) AND q(1), q(0), p(3) }}
         PLANBASE {{ {plans} }}\nPG-RULES {{ {pg_rules} }}
         PR-RULES {{ {pr_rules},\n go(X, Y) <- TRUE | p(Y)?; print(X) }}"
    )
}

struct ThreeAplGenerator(RandomStream);

impl ThreeAplGenerator {
    fn generate_pr_rule(&mut self) -> String {
        let (head, start, end) = match self.draw_index(9) {
            0..3 => ("go(X, Y)", "", ""),
            3 => ("Take(X); print(Y)", "", ""),
            4 => ("Take(X); Rest", "", "; Rest"),
            5 => ("go(X, 1); Rest", "Rest; ", ""),
            6 => ("Some; Set(X)", "(Some || SKIP); ", ""),
            7 => ("print(X); Rest", "", ""),
            _ => ("(One + Other)", "(Other || One); ", ""),
        };
        format!("{head} <- {} | {start}({}){end}", self.pick_guard(), self.generate_plan(1))
    }

    fn generate_plan(&mut self, depth: usize) -> String {
        self.generate_list(3, "; ", |this| this.generate_step(depth))
    }

    fn generate_step(&mut self, depth: usize) -> String {
        let (left, right) = (self.pick_term(), self.pick_term());
        match self.draw_index(if depth == 0 { 11 } else { 16 }) {
            0 | 1 => format!("print(say({left}, {right}))"),
            2 => format!("Set({left})"),
            3 => format!("Take({left})"),
            4 => format!("({})?", self.pick_guard()),
            5 => format!("({left} = {right})?"),
            6..9 => format!("go({left}, {right})"),
            9 => format!(
                "{}(q({left}))",
                self.pick_element(&["AdoptGoal", "DropGoal", "DropSuperGoals"])
            ),
            10 => format!("Send({}, inform, {left})", self.pick_element(&["main", "ams"])),
            11 => format!("IF {} THEN ({})", self.pick_guard(), self.generate_plan(depth - 1)),
            12 => format!("WHILE {} DO ({})", self.pick_guard(), self.generate_plan(depth - 1)),
            13 => {
                format!("({} + {})", self.generate_plan(depth - 1), self.generate_plan(depth - 1))
            }
            _ => {
                format!("({} || {})", self.generate_plan(depth - 1), self.generate_plan(depth - 1))
            }
        }
    }

    fn pick_guard(&mut self) -> &'static str {
        self.pick_element(&[
            "TRUE",
            "p(X)",
            "p(Z)",
            "q(Y)",
            "NOT q(1)",
            "received(_, _, Z) OR p(Z)",
        ])
    }

    fn pick_term(&mut self) -> &'static str {
        self.pick_element(&["X", "X", "Y", "Y", "Z", "0", "1", "2", "X + 1", "f(Y)"])
    }

    fn generate_list(
        &mut self,
        max_count: usize,
        separator: &str,
        generate_item: impl Fn(&mut Self) -> String,
    ) -> String {
        (0..=self.draw_index(max_count))
            .map(|_| generate_item(self))
            .collect::<Vec<_>>()
            .join(separator)
    }

    fn pick_element<T: Copy>(&mut self, candidates: &[T]) -> T {
        candidates[self.draw_index(candidates.len())]
    }

    fn draw_index(&mut self, bound: usize) -> usize {
        (self.0.draw_float() * bound as f64) as usize
    }
}
