//! The format of `NAME.test.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use crate::diagnostic::{Diagnostic, FileId, Markup, Span};

/// The version of the format that this build reads.
const FORMAT_VERSION: i64 = 1;

/// A string with its byte range in the file.
pub(super) type TomlString = Spanned<String>;

/// A table of values for each environment.
pub(super) type EnvironmentValues = BTreeMap<TomlString, BTreeMap<TomlString, serde_json::Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFile {
    #[serde(rename = "format")]
    _format: i64,
    program: Option<TomlString>,
    cycles: Option<TomlStrings>,
    seeds: Option<Spanned<Seeds>>,
    rounds: Option<NonZeroU64>,
    agent: Option<TomlString>,
    #[serde(default)]
    environment: BTreeMap<TomlString, Vec<ScriptedResponse>>,
    #[serde(default)]
    parameters: EnvironmentValues,
    #[serde(default)]
    distinct_names: TomlStrings,
    #[serde(default)]
    test: Vec<TestDefinition>,
}

/// One `[[test]]`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TestDefinition {
    pub(super) name: TomlString,
    pub(super) program: Option<TomlString>,
    pub(super) cycles: Option<TomlStrings>,
    pub(super) seeds: Option<Spanned<Seeds>>,
    pub(super) rounds: Option<NonZeroU64>,
    pub(super) agent: Option<TomlString>,
    #[serde(default)]
    pub(super) environment: BTreeMap<TomlString, Vec<ScriptedResponse>>,
    #[serde(default)]
    pub(super) parameters: EnvironmentValues,
    #[serde(default)]
    pub(super) edits: Vec<EditInput>,
    #[serde(default)]
    pub(super) beliefs: TomlStrings,
    #[serde(default)]
    pub(super) without: TomlStrings,
    #[serde(default)]
    pub(super) messages: Vec<MessageInput>,
    #[serde(default)]
    pub(super) events: Vec<EventInput>,
    #[serde(default)]
    pub(super) finally: TomlStrings,
    #[serde(default)]
    pub(super) always: TomlStrings,
    #[serde(default)]
    pub(super) never: TomlStrings,
    #[serde(default)]
    pub(super) within: BTreeMap<TomlString, TomlStrings>,
    #[serde(default)]
    pub(super) world: EnvironmentValues,
    #[serde(default)]
    pub(super) distinct_names: TomlStrings,
    pub(super) output: Option<Spanned<Vec<TomlString>>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MessageInput {
    pub(super) round: Option<NonZeroU64>,
    pub(super) from: TomlString,
    pub(super) to: Option<TomlString>,
    pub(super) performative: TomlString,
    pub(super) content: TomlString,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventInput {
    pub(super) round: Option<NonZeroU64>,
    pub(super) environment: TomlString,
    pub(super) to: Option<TomlString>,
    pub(super) event: TomlString,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EditInput {
    pub(super) round: NonZeroU64,
    pub(super) environment: TomlString,
    pub(super) edit: TomlString,
}

/// One entry of a mock environment's script.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedResponse {
    pub(super) action: TomlString,
    pub(super) agent: Option<TomlString>,
    pub(super) times: Option<NonZeroU64>,
    pub(super) result: Option<TomlString>,
    #[serde(default)]
    pub(super) events: TomlStrings,
    pub(super) refuse: Option<TomlString>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a number of seeds, or a list of seeds")]
pub(super) enum Seeds {
    Count(u64),
    List(Vec<u64>),
}

impl Seeds {
    pub(super) fn iter(&self) -> impl Iterator<Item = u64> {
        let (count, list) = match self {
            Seeds::Count(count) => (*count, &[][..]),
            Seeds::List(list) => (0, &list[..]),
        };
        (0..count).chain(list.iter().copied())
    }
}

/// A list of strings. A single string is read as a list with one element.
#[derive(Clone, Default)]
pub(super) struct TomlStrings(pub(super) Vec<TomlString>);

impl<'de> Deserialize<'de> for TomlStrings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<TomlStrings, D::Error> {
        let value = Spanned::<OneOrMany>::deserialize(deserializer)?;
        let span = value.span();
        Ok(TomlStrings(match value.into_inner() {
            OneOrMany::One(text) => vec![Spanned::new(span, text)],
            OneOrMany::Many(texts) => texts,
        }))
    }
}

/// Deserialized by a visitor, since an untagged enum would lose the spans of the strings.
enum OneOrMany {
    One(String),
    Many(Vec<TomlString>),
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<OneOrMany, D::Error> {
        struct OneOrManyVisitor;
        impl<'de> Visitor<'de> for OneOrManyVisitor {
            type Value = OneOrMany;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string, or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(text.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<OneOrMany, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(OneOrManyVisitor)
    }
}

/// Parses the tests in `text`, and applies the file-level defaults to each.
pub(super) fn parse_tests(file: FileId, text: &str) -> Result<Vec<TestDefinition>, Diagnostic> {
    #[derive(Deserialize)]
    struct VersionHeader {
        format: Option<Spanned<i64>>,
    }
    let build_error = |message: &str, bytes| build_file_error(message, Span::new(file, bytes));
    let text = &*Markup::Toml.normalize_text(file, text)?;
    let convert_error = |cause: toml::de::Error| {
        Markup::Toml
            .label_confusable(build_error(cause.message(), cause.span().unwrap_or(0..0)), text)
    };
    // Check the version first: a newer format may have keys that this version rejects.
    match toml::from_str::<VersionHeader>(text).map_err(convert_error)?.format {
        Some(format) if *format.get_ref() == FORMAT_VERSION => {}
        Some(format) => {
            let message =
                format!("this version of duapl reads test files of format {FORMAT_VERSION}");
            return Err(build_error(&message, format.span()).with_help("use a newer duapl"));
        }
        None => {
            let help = format!("begin the file with `format = {FORMAT_VERSION}`");
            return Err(build_error("the test file has no `format` key", 0..0).with_help(help));
        }
    }
    let mut defaults: TestFile = toml::from_str(text).map_err(convert_error)?;
    let mut tests = std::mem::take(&mut defaults.test);
    if tests.is_empty() {
        return Err(build_error("this file has no tests", 0..0)
            .with_help("begin each test with `[[test]]`"));
    }
    let mut names = rustc_hash::FxHashSet::default();
    for test in &mut tests {
        test.inherit_defaults(&defaults);
        if !names.insert(test.name.get_ref().clone()) {
            return Err(build_error("an earlier test has this name", test.name.span()));
        }
        if let Some(seeds) =
            test.seeds.as_ref().filter(|seeds| seeds.get_ref().iter().next().is_none())
        {
            return Err(build_error("`seeds` must select at least one seed", seeds.span()));
        }
        let mut conditions =
            [&test.finally, &test.always, &test.never].into_iter().chain(test.within.values());
        if !test.needs_final_state() && conditions.all(|texts| texts.0.is_empty()) {
            let help = "add `finally`, `always`, `never`, `within.N`, `output` or `world.NAME`";
            return Err(
                build_error("this test has no expectations", test.name.span()).with_help(help)
            );
        }
    }
    Ok(tests)
}

impl TestDefinition {
    /// Whether the test has a `finally`, `output` or `world` expectation.
    pub(super) fn needs_final_state(&self) -> bool {
        self.output.is_some()
            || !self.finally.0.is_empty()
            || self.world.values().any(|values| !values.is_empty())
    }

    fn inherit_defaults(&mut self, file: &TestFile) {
        self.program = self.program.take().or_else(|| file.program.clone());
        self.cycles = self.cycles.take().or_else(|| file.cycles.clone());
        self.seeds = self.seeds.take().or_else(|| file.seeds.clone());
        self.rounds = self.rounds.or(file.rounds);
        self.agent = self.agent.take().or_else(|| file.agent.clone());
        self.distinct_names.0.extend_from_slice(&file.distinct_names.0);
        for (name, script) in &file.environment {
            self.environment.entry(name.clone()).or_insert_with(|| script.clone());
        }
        for (name, parameters) in &file.parameters {
            let merged = self.parameters.entry(name.clone()).or_default();
            for (key, value) in parameters {
                merged.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
    }
}

pub(super) fn build_file_error(message: impl ToString, span: Span) -> Diagnostic {
    Diagnostic::new_error("test-file", message).with_label(span, "")
}
