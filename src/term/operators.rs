//! The Prolog operator table.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Symbol, Term};
use Specifier::{Fx, Fy, Xf, Xfx, Xfy, Yf, Yfx};

/// A copy-on-write operator table. The default is [`Operators::get_standard_table`].
#[derive(Clone, Debug)]
pub struct Operators(Arc<IndexMap<&'static str, [Option<Operator>; 3], FxBuildHasher>>);

/// An operator definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    pub name: Symbol,
    /// From 1, which binds tightest, to 1200.
    pub priority: u16,
    pub specifier: Specifier,
}

/// An operator's fixity and associativity. Only a `y` operand may have the operator's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    Fx,
    Fy,
    Xfx,
    Xfy,
    Yfx,
    Xf,
    Yf,
}

/// The reason why an `op/3` directive is rejected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperatorError {
    #[error("an operator priority must be an integer from 0 to 1200")]
    Priority,
    #[error("an operator type must be `xfx`, `xfy`, `yfx`, `fy`, `fx`, `xf` or `yf`")]
    Specifier,
    #[error("an operator name must be an atom or a list of atoms")]
    Name,
    /// The name is reserved by Prolog's syntax.
    #[error("`{0}` is reserved, and cannot be declared as this operator")]
    Reserved(Symbol),
    /// The name would be ambiguous after a term.
    #[error("`{0}` cannot be both an infix and a postfix operator")]
    InfixAndPostfix(Symbol),
}

/// A priority, a specifier, and names separated by spaces.
pub(crate) type OperatorRow = (u16, Specifier, &'static str);

const STANDARD_OPERATORS: &[OperatorRow] = &[
    (1200, Xfx, ":- -->"),
    (1200, Fx, ":-"),
    (1150, Fx, "dynamic discontiguous table"),
    (1100, Xfy, ";"),
    (1050, Xfy, "->"),
    (1000, Xfy, ","),
    (900, Fy, r"\+ not"),
    (700, Xfx, r"= \= == \== @< @> @=< @>= =.. is =:= =\= < > =< >="),
    (500, Yfx, r"+ - /\ \/ xor"),
    (400, Yfx, "* / mod rem div << >>"),
    (200, Xfx, "**"),
    (200, Xfy, "^ :"),
    (200, Fy, r"- + \ ~"),
];

/// Returns the operators that the Scryer Prolog `library` exports.
fn get_library_operators(library: &str) -> &'static [OperatorRow] {
    match library {
        "clpz" => &[
            (760, Yfx, "#<==>"),
            (750, Xfy, "#==>"),
            (750, Yfx, "#<=="),
            (740, Yfx, r"#\/"),
            (730, Yfx, r"#\"),
            (720, Yfx, r"#/\"),
            (710, Fy, r"#\"),
            (700, Xfx, r"#> #< #>= #=< #= #\= in ins"),
            (450, Xfx, ".."),
            (150, Fx, "#"),
        ],
        "clpb" => &[(300, Fy, "~"), (500, Yfx, "#")],
        "dcgs" => &[(1105, Xfy, "|")],
        "lambda" => &[(201, Xfx, r"+\")],
        "atts" => &[(1199, Fx, "attribute")],
        "debug" => &[(900, Fx, "$ $-"), (950, Fy, "*")],
        _ => &[],
    }
}

const PREFIX: usize = 0;
const INFIX: usize = 1;
const POSTFIX: usize = 2;

impl Default for Operators {
    fn default() -> Operators {
        Operators::get_standard_table().clone()
    }
}

impl Operators {
    /// Returns the initial table of every program.
    pub fn get_standard_table() -> &'static Operators {
        static TABLE: LazyLock<Operators> =
            LazyLock::new(|| Operators::from_rows(STANDARD_OPERATORS));
        &TABLE
    }

    pub(crate) fn from_rows(rows: &[OperatorRow]) -> Operators {
        let mut operators = Operators(Arc::default());
        operators.add_rows(rows);
        operators
    }

    pub fn get_prefix_operator(&self, name: &str) -> Option<Operator> {
        self.0.get(name)?[PREFIX]
    }

    pub fn get_infix_operator(&self, name: &str) -> Option<Operator> {
        self.0.get(name)?[INFIX]
    }

    pub fn get_postfix_operator(&self, name: &str) -> Option<Operator> {
        self.0.get(name)?[POSTFIX]
    }

    /// Whether `name` is an operator of any kind.
    pub fn contains_name(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|definitions| definitions.iter().any(Option::is_some))
    }

    /// Applies the `op/3` and `use_module` goals in `directive`, and ignores other goals.
    pub fn apply_directive(&mut self, directive: &Term) -> Result<(), OperatorError> {
        let mut rest = directive;
        while let Some([first, others]) = rest.as_compound(Symbol::COMMA) {
            self.apply_goal(first)?;
            rest = others;
        }
        self.apply_goal(rest)
    }

    fn apply_goal(&mut self, goal: &Term) -> Result<(), OperatorError> {
        match goal.parts() {
            Some(("op", [priority, specifier, names])) => {
                self.declare_operators(priority, specifier, names)
            }
            Some(("use_module", [source] | [source, _])) => {
                if let Some(("library", [Term::Atom(library)])) = source.parts() {
                    self.add_rows(get_library_operators(library.as_str()));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn declare_operators(
        &mut self,
        priority: &Term,
        kind: &Term,
        names: &Term,
    ) -> Result<(), OperatorError> {
        let Some(priority @ 0..=1200) = priority.as_integer() else {
            return Err(OperatorError::Priority);
        };
        let specifier = match kind.as_atom().map(|atom| atom.as_str()) {
            Some("fx") => Fx,
            Some("fy") => Fy,
            Some("xfx") => Xfx,
            Some("xfy") => Xfy,
            Some("yfx") => Yfx,
            Some("xf") => Xf,
            Some("yf") => Yf,
            _ => return Err(OperatorError::Specifier),
        };
        for name in names.as_list().unwrap_or_else(|| vec![names]) {
            let name = name.as_atom().ok_or(OperatorError::Name)?.to_symbol();
            let text = name.as_str();
            let is_valid_for_bar =
                specifier.get_fixity_index() == INFIX && !(1..=1000).contains(&priority);
            if matches!(text, "," | "[]" | "{}" | ".") || text == "|" && !is_valid_for_bar {
                return Err(OperatorError::Reserved(name));
            }
            let conflicting = match specifier.get_fixity_index() {
                INFIX => self.get_postfix_operator(text),
                POSTFIX => self.get_infix_operator(text),
                _ => None,
            };
            if conflicting.is_some() && priority > 0 {
                return Err(OperatorError::InfixAndPostfix(name));
            }
            self.define_operator(Operator { name, priority: priority as u16, specifier });
        }
        Ok(())
    }

    fn add_rows(&mut self, rows: &[OperatorRow]) {
        for &(priority, specifier, names) in rows {
            for name in names.split(' ').map(Symbol::new) {
                self.define_operator(Operator { name, priority, specifier });
            }
        }
    }

    fn define_operator(&mut self, operator: Operator) {
        let definitions = Arc::make_mut(&mut self.0).entry(operator.name.as_str()).or_default();
        definitions[operator.specifier.get_fixity_index()] =
            (operator.priority > 0).then_some(operator);
    }
}

impl Operator {
    /// Returns the maximum priority of the left operand.
    pub fn get_left_priority(self) -> u16 {
        self.priority - u16::from(!matches!(self.specifier, Yfx | Yf))
    }

    /// Returns the maximum priority of the right operand.
    pub fn get_right_priority(self) -> u16 {
        self.priority - u16::from(!matches!(self.specifier, Xfy | Fy))
    }
}

impl Specifier {
    fn get_fixity_index(self) -> usize {
        match self {
            Fx | Fy => PREFIX,
            Xfx | Xfy | Yfx => INFIX,
            Xf | Yf => POSTFIX,
        }
    }
}
