//! Cycle files: conversion between TOML and [`Cycle`].

use std::fmt;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Cycle, Select, Step, StepKind};
use crate::diagnostic::{Diagnostic, FileId, Markup, Span};
use crate::syntax::ERROR_LIMIT;

/// The supported version of the file format.
const FORMAT_VERSION: u64 = 1;

const STEP_KINDS: [StepKind; 6] = [
    StepKind::GoalRules,
    StepKind::PgRules { repeats: false },
    StepKind::Execute { actions: 1 },
    StepKind::PrRules { by_rule: false, only_stuck: false },
    StepKind::Events,
    StepKind::Messages,
];

// The values of each option; the first is the default.
const SELECT_VALUES: [(&str, Select); 3] =
    [("first", Select::First), ("last", Select::Last), ("round-robin", Select::RoundRobin)];
const PER_RULE_VALUES: [(&str, bool); 2] = [("once", false), ("all", true)];
const BY_VALUES: [(&str, bool); 2] = [("plan", false), ("rule", true)];
const PLANS_VALUES: [(&str, bool); 2] = [("eligible", false), ("stuck", true)];

type SpannedValue<'a> = Spanned<DeValue<'a>>;
type ReadResult<T> = Result<T, Diagnostic>;

impl Cycle {
    /// Parses a cycle file. The cycle's name is `stem` unless the file has a `name` key.
    pub fn parse(file: FileId, text: &str, stem: &str) -> Result<Cycle, Vec<Diagnostic>> {
        let reader = CycleReader { file };
        let text = &*Markup::Toml.normalize_text(file, text).map_err(|error| vec![error])?;
        let table = DeTable::parse(text).map_err(|error| {
            let span = reader.to_span(error.span().unwrap_or_default());
            let error = create_error("this is not valid TOML").with_label(span, error.message());
            vec![Markup::Toml.label_confusable(error, text)]
        })?;
        reader.check_format(table.get_ref()).map_err(|error| vec![error])?;
        let mut cycle = Cycle::new(stem, []);
        let mut errors = Vec::new();
        for (key, value) in table.get_ref() {
            let result = match (key.get_ref().as_ref(), value.get_ref()) {
                ("format", _) => Ok(()),
                ("name", _) => reader.read_string(value).map(|name| cycle.name = name),
                ("description", _) => {
                    reader.read_string(value).map(|text| cycle.description = text)
                }
                ("step", DeValue::Array(steps)) => {
                    let steps = steps.iter().filter_map(|step| reader.read_step(step, &mut errors));
                    cycle.steps = steps.collect();
                    Ok(())
                }
                ("step", _) => Err(create_error("`step` must be an array of steps")
                    .with_label(reader.to_span(value.span()), "")
                    .with_help("start each step with `[[step]]`, in two pairs of brackets")),
                (other, _) => Err(create_error(format!("a cycle file has no key `{other}`"))
                    .with_label(reader.to_span(key.span()), "")
                    .with_help(format_choices(["name", "description", "step", "format"]))),
            };
            errors.extend(result.err());
        }
        if errors.is_empty() && !cycle.has_step("execute") {
            let error = create_error("this cycle has no `execute` step, so no plan can run");
            let help = "add a step with `do = \"execute\"`";
            errors.push(error.with_label(reader.to_span(0..0), "").with_help(help));
        }
        errors.sort_by_key(Diagnostic::get_span);
        errors.truncate(ERROR_LIMIT);
        if errors.is_empty() { Ok(cycle) } else { Err(errors) }
    }

    /// Formats the cycle as TOML, which [`Cycle::parse`] accepts unless there is a custom step.
    pub fn to_toml(&self) -> String {
        let steps: String = self.steps.iter().map(|step| format!("    {step},\n")).collect();
        let [name, description] =
            [&self.name, &self.description].map(|text| toml::Value::from(text.as_str()));
        format!("name = {name}\ndescription = {description}\nstep = [\n{steps}]\n")
    }
}

/// Formats the step as in a cycle file, omitting the options that have their default value.
impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn format_option<T: PartialEq>(key: &str, values: &[(&str, T)], value: T) -> String {
            let entry = values[1..].iter().find(|other| other.1 == value);
            entry.map(|(keyword, _)| format!(", {key} = \"{keyword}\"")).unwrap_or_default()
        }
        write!(formatter, "{{ do = {}", toml::Value::from(self.kind.get_name()))?;
        if let Some(limit) = self.get_limit() {
            write!(formatter, ", limit = {limit}")?;
        }
        let kind_options = match self.kind {
            StepKind::PgRules { repeats } => format_option("per-rule", &PER_RULE_VALUES, repeats),
            StepKind::Execute { actions: actions @ 2.. } => format!(", actions = {actions}"),
            StepKind::PrRules { by_rule, only_stuck } => {
                format_option("by", &BY_VALUES, by_rule)
                    + &format_option("plans", &PLANS_VALUES, only_stuck)
            }
            _ => String::new(),
        };
        let select = format_option("select", &SELECT_VALUES, self.select);
        write!(formatter, "{select}{kind_options} }}")
    }
}

struct CycleReader {
    file: FileId,
}

impl CycleReader {
    fn to_span(&self, bytes: Range<usize>) -> Span {
        Span::new(self.file, bytes)
    }

    fn check_format(&self, table: &DeTable<'_>) -> ReadResult<()> {
        let Some(value) = table.get("format") else { return Ok(()) };
        match self.read_count("format", value)? {
            FORMAT_VERSION => Ok(()),
            newer => Err(create_error(format!("this file has format {newer}, which is too new"))
                .with_label(
                    self.to_span(value.span()),
                    format!("this duapl reads format {FORMAT_VERSION}"),
                )
                .with_help("use a newer duapl")),
        }
    }

    fn read_step(&self, value: &SpannedValue<'_>, errors: &mut Vec<Diagnostic>) -> Option<Step> {
        let mut step = Step::new(self.read_kind(value).map_err(|error| errors.push(error)).ok()?);
        for (key, value) in value.get_ref().as_table()? {
            errors.extend(self.read_option(&mut step, key.get_ref(), key.span(), value).err());
        }
        Some(step)
    }

    fn read_kind(&self, step: &SpannedValue<'_>) -> ReadResult<StepKind> {
        let Some(name) = step.get_ref().as_table().and_then(|table| table.get("do")) else {
            return Err(create_error("this step has no `do` key")
                .with_label(self.to_span(step.span()), "")
                .with_help("a step is a table with the key `do`, such as `{ do = \"execute\" }`"));
        };
        let kinds = STEP_KINDS;
        self.read_keyword("do", name, &kinds.each_ref().map(|kind| (kind.get_name(), kind)))
            .cloned()
    }

    fn read_option(
        &self,
        step: &mut Step,
        key: &str,
        key_range: Range<usize>,
        value: &SpannedValue<'_>,
    ) -> ReadResult<()> {
        let options = get_option_names(&step.kind);
        match (key, &mut step.kind) {
            ("do", _) => {}
            ("per-rule", StepKind::PgRules { repeats }) => {
                *repeats = self.read_keyword(key, value, &PER_RULE_VALUES)?;
            }
            ("actions", StepKind::Execute { actions }) => *actions = self.read_count(key, value)?,
            ("by", StepKind::PrRules { by_rule, .. }) => {
                *by_rule = self.read_keyword(key, value, &BY_VALUES)?
            }
            ("plans", StepKind::PrRules { only_stuck, .. }) => {
                *only_stuck = self.read_keyword(key, value, &PLANS_VALUES)?;
            }
            (_, kind) if !options.contains(&key) => {
                let message = format!("the step `{}` has no option `{key}`", kind.get_name());
                let help = match options {
                    [] => "this step has no options".to_owned(),
                    _ => format_choices(options.iter().copied()),
                };
                return Err(create_error(message)
                    .with_label(self.to_span(key_range), "")
                    .with_help(help));
            }
            ("limit", _) if value.get_ref().as_str() == Some("all") => {}
            ("limit", _) => {
                let help = "write a number without quotes, or `\"all\"`";
                step.limit = self.read_count(key, value).map_err(|error| error.with_help(help))?;
            }
            // A dequeued item is never visited again, so `round-robin` does not apply.
            (_, StepKind::Events | StepKind::Messages) => {
                step.select = self.read_keyword(key, value, &SELECT_VALUES[..2])?;
            }
            _ => step.select = self.read_keyword(key, value, &SELECT_VALUES)?,
        }
        Ok(())
    }

    fn read_string(&self, value: &SpannedValue<'_>) -> ReadResult<String> {
        let error =
            || create_error("expected a quoted string").with_label(self.to_span(value.span()), "");
        value.get_ref().as_str().map(String::from).ok_or_else(error)
    }

    fn read_count(&self, key: &str, value: &SpannedValue<'_>) -> ReadResult<u64> {
        let integer = value.get_ref().as_integer();
        let count =
            integer.and_then(|integer| u64::from_str_radix(integer.as_str(), integer.radix()).ok());
        count.filter(|count| *count >= 1).ok_or_else(|| {
            let message = format!("`{key}` must be a positive integer");
            create_error(message).with_label(self.to_span(value.span()), "")
        })
    }

    fn read_keyword<T: Copy>(
        &self,
        key: &str,
        value: &SpannedValue<'_>,
        values: &[(&str, T)],
    ) -> ReadResult<T> {
        let text = value.get_ref().as_str();
        let entry = values.iter().find(|(keyword, _)| text == Some(keyword));
        entry.map(|(_, parsed)| *parsed).ok_or_else(|| {
            let message = match (key, text) {
                ("do", Some(keyword)) => format!("there is no step `{keyword}`"),
                (_, Some(keyword)) => format!("`{key}` cannot be `{keyword}` in this step"),
                (_, None) => format!("`{key}` must be a quoted string"),
            };
            let help = format_choices(values.iter().map(|(keyword, _)| *keyword));
            create_error(message).with_label(self.to_span(value.span()), "").with_help(help)
        })
    }
}

fn get_option_names(kind: &StepKind) -> &'static [&'static str] {
    match kind {
        StepKind::GoalRules | StepKind::Custom(_) => &[],
        StepKind::PgRules { .. } => &["limit", "select", "per-rule"],
        StepKind::Execute { .. } => &["limit", "select", "actions"],
        StepKind::PrRules { .. } => &["limit", "select", "by", "plans"],
        StepKind::Events | StepKind::Messages => &["limit", "select"],
    }
}

fn create_error(message: impl ToString) -> Diagnostic {
    Diagnostic::new_error("invalid-cycle", message)
}

fn format_choices<'a>(choices: impl IntoIterator<Item = &'a str>) -> String {
    format!("use one of `{}`", choices.into_iter().collect::<Vec<_>>().join("`, `"))
}
