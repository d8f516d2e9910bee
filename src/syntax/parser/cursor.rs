//! The input of every parser: a source position and the token at that position.
//!
//! Invariant: a cursor is `Copy`, so a parser can look ahead or backtrack by copying it.

use std::cell::{Cell, RefCell};

use nom::Offset;
use rustc_hash::FxHashMap;

use super::division::has_divisor;
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use super::scope::{ItemScope, VariableSort};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::syntax::lexer::{
    LexerMode, Token, TokenKind, is_line_end, lex_token, skip_trivia_until,
};
use crate::syntax::section::parse_header;
use crate::syntax::{ERROR_LIMIT, Language, Variables};
use crate::term::{Operators, Symbol};

/// The state shared by all cursors into one source text.
pub(super) struct ParseContext<'a> {
    pub file: FileId,
    pub source: &'a str,
    /// The language of the text, if it is an agent program or a plan.
    pub language: Option<Language>,
    pub operators: RefCell<Operators>,
    /// Whether a term `actionresult(...)` has been parsed.
    pub has_action_result: Cell<bool>,
    /// The depth, start offset and end offset of the last 3APL sum that failed to parse as a test.
    pub last_choice: Cell<Option<(u16, usize, usize)>>,
    /// The `// Name` comments in the current item, which are ambiguous if `Name` is its variable.
    pub possible_divisors: RefCell<Vec<(Symbol, Span)>>,
    scope: RefCell<ItemScope>,
    /// Maps the offset of each scanned `(` to the offset after its `)`, or `None` if unclosed.
    group_ends: RefCell<FxHashMap<usize, Option<usize>>>,
    errors: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<Diagnostic>>,
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub context: &'a ParseContext<'a>,
    pub text: &'a str,
    pub kind: TokenKind,
    pub mode: LexerMode,
    pub nesting: NestingState,
    previous_end: u32,
    /// The number of variable occurrences in the current item before this token.
    occurrence_count: u32,
}

/// The enclosing constructs that affect which tokens are valid.
#[derive(Clone, Copy, Default)]
pub(super) struct NestingState {
    pub depth: u16,
    /// True in an argument list or a list, where 3APL has no reserved words.
    pub in_arguments: bool,
    /// True in a query on goals or plans, where `not` is invalid.
    pub in_goal_query: bool,
    pub repair_rule: Option<RulePart>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RulePart {
    Head,
    Body,
}

impl<'a> ParseContext<'a> {
    pub fn new(
        file: FileId,
        source: &'a str,
        language: Option<Language>,
        operators: &Operators,
    ) -> ParseContext<'a> {
        ParseContext {
            file,
            source,
            language,
            operators: RefCell::new(operators.clone()),
            has_action_result: Cell::new(false),
            last_choice: Cell::default(),
            possible_divisors: RefCell::default(),
            scope: RefCell::default(),
            group_ends: RefCell::default(),
            errors: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    /// Returns a cursor at the first token.
    pub fn create_cursor(&'a self, mode: LexerMode) -> Cursor<'a> {
        let (text, kind, nesting) = ("", TokenKind::EndOfText, NestingState::default());
        Cursor { context: self, text, kind, mode, nesting, previous_end: 0, occurrence_count: 0 }
            .seek_offset(0)
    }

    /// Whether the text is in an agent language, where `//` always starts a comment.
    pub fn is_agent_text(&self) -> bool {
        self.language.is_some()
    }

    /// Returns the span of `slice`, which must be a subslice of `source`.
    #[inline]
    pub fn locate_slice(&self, slice: &str) -> Span {
        let start = self.source.offset(slice);
        Span::new(self.file, start..start + slice.len())
    }

    pub fn get_text(&self, span: Span) -> &'a str {
        &self.source[span.to_range()]
    }

    /// Records `diagnostic`, unless it is a duplicate error or `ERROR_LIMIT` is exceeded.
    pub fn report_diagnostic(&self, diagnostic: Diagnostic) {
        if !diagnostic.is_error() {
            let mut warnings = self.warnings.borrow_mut();
            let is_below_limit = warnings.len() < ERROR_LIMIT;
            return warnings.extend(is_below_limit.then_some(diagnostic));
        }
        let get_start = |diagnostic: &Diagnostic| diagnostic.get_span().map(|span| span.start);
        // An unsupported dialect is reported only once per file.
        let is_about_file = diagnostic.code == SyntaxError::NormativeDialect.get_code();
        let is_duplicate = |known: &Diagnostic| {
            get_start(known) == get_start(&diagnostic)
                || is_about_file && known.code == diagnostic.code
        };
        let mut diagnostics = self.errors.borrow_mut();
        if diagnostics.len() > ERROR_LIMIT || diagnostics.iter().any(is_duplicate) {
            return;
        }
        let kept = match diagnostic.get_span() {
            Some(span) if diagnostics.len() == ERROR_LIMIT => {
                SyntaxError::TooManyErrors.to_diagnostic(span)
            }
            _ => diagnostic,
        };
        diagnostics.push(kept);
    }

    /// Whether `ERROR_LIMIT` is exceeded, so that parsing should stop.
    #[inline]
    pub fn has_too_many_errors(&self) -> bool {
        self.errors.borrow().len() > ERROR_LIMIT
    }

    /// Removes and returns all diagnostics, in source order.
    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.errors.take();
        diagnostics.append(&mut self.warnings.take());
        diagnostics.sort_by_key(Diagnostic::get_span);
        diagnostics
    }
}

impl<'a> Cursor<'a> {
    #[inline]
    fn seek_offset(self, offset: usize) -> Cursor<'a> {
        let Token { kind, text } = lex_token(self.context.source, offset, self.mode);
        Cursor { kind, text, previous_end: offset as u32, ..self }
    }

    /// Returns a cursor at the next token.
    #[inline]
    pub fn skip_token(self) -> Cursor<'a> {
        self.seek_offset(self.get_offset() + self.text.len())
    }

    /// Lexes the current token again in `mode`.
    pub fn with_mode(self, mode: LexerMode) -> Cursor<'a> {
        Cursor { mode, ..self }.seek_offset(self.previous_end as usize)
    }

    /// Lexes the current token again as a section header if it is one, even in a non-agent mode.
    #[inline]
    pub fn relex_header(self) -> Cursor<'a> {
        match self.context.language {
            Some(language) if parse_header(language, self.get_suffix()).is_some() => {
                self.with_mode(LexerMode::Agent(language))
            }
            _ => self,
        }
    }

    /// Whether the gap before this token is long enough for a `//`.
    #[inline(always)]
    pub fn may_follow_comment(self) -> bool {
        self.get_offset() > self.previous_end as usize + 1
    }

    /// Returns a cursor at the first `//` that was skipped as a comment before this token.
    pub fn find_double_slash(self) -> Option<Cursor<'a>> {
        let text = skip_trivia_until(self.get_trivia(), |rest| rest.starts_with("//")).get(..2)?;
        Some(Cursor { text, kind: TokenKind::Symbol, ..self })
    }

    /// Returns a cursor at a preceding `//` that may be a division, or `self`. For lookahead only.
    fn relex_division(self) -> Cursor<'a> {
        let operator = if self.context.is_agent_text() { None } else { self.find_double_slash() };
        operator.filter(|operator| has_divisor(*operator)).unwrap_or(self)
    }

    /// If the current token is `(`, returns a cursor after the matching `)`. Matches are cached.
    pub fn skip_group(self) -> Option<Cursor<'a>> {
        let mut group_ends = self.context.group_ends.borrow_mut();
        if self.has_text("(") && !group_ends.contains_key(&self.get_offset()) {
            let mut open_offsets = vec![self.get_offset()];
            let mut cursor = self.skip_token();
            while !open_offsets.is_empty() && !cursor.ends_section() {
                match cursor.text {
                    "(" => open_offsets.push(cursor.get_offset()),
                    ")" => group_ends.extend(
                        open_offsets.pop().map(|offset| (offset, Some(cursor.get_offset() + 1))),
                    ),
                    _ => {}
                }
                cursor = cursor.skip_token().relex_division();
            }
            group_ends.extend(open_offsets.into_iter().map(|offset| (offset, None)));
        }
        Some(self.seek_offset((*group_ends.get(&self.get_offset())?)?).relex_division())
    }

    /// Iterates over the cursors from `self` up to and including the end of the section.
    pub fn iter_section(self) -> impl Iterator<Item = Cursor<'a>> {
        std::iter::successors(Some(self.relex_header()), |cursor| {
            let next = (!cursor.ends_section()).then(|| cursor.skip_token())?;
            Some(if next.starts_line() { next.relex_header() } else { next })
        })
    }

    #[inline]
    pub fn has_text(self, text: &str) -> bool {
        self.text == text
    }

    /// Whether the current token is the keyword `word`. Only 2APL mode is case-sensitive.
    pub fn is_keyword(self, word: &str) -> bool {
        match self.mode {
            LexerMode::Agent(Language::TwoApl) => self.has_text(word),
            _ => self.text.eq_ignore_ascii_case(word),
        }
    }

    #[inline]
    pub fn is_three_apl(self) -> bool {
        self.mode == LexerMode::Agent(Language::ThreeApl)
    }

    #[inline]
    pub fn ends_section(self) -> bool {
        matches!(self.kind, TokenKind::Header(_) | TokenKind::EndOfText)
    }

    pub fn starts_line(self) -> bool {
        self.get_trivia().contains(is_line_end)
    }

    #[inline]
    pub fn get_offset(self) -> usize {
        self.context.source.offset(self.text)
    }

    /// Returns the source from the start of the current token.
    #[inline]
    pub fn get_suffix(self) -> &'a str {
        &self.context.source[self.get_offset()..]
    }

    /// Returns the source up to the end of the previous token.
    pub fn get_prefix(self) -> &'a str {
        &self.context.source[..self.previous_end as usize]
    }

    /// Returns the white space and comments before the current token.
    #[inline]
    pub fn get_trivia(self) -> &'a str {
        &self.context.source[self.previous_end as usize..self.get_offset()]
    }

    #[inline]
    pub fn get_span(self) -> Span {
        self.context.locate_slice(self.text)
    }

    /// Returns the span of the tokens from `self` up to, but excluding, `end`.
    #[inline]
    pub fn get_span_until(self, end: Cursor<'a>) -> Span {
        Span::new(
            self.context.file,
            self.get_offset()..self.get_offset().max(end.previous_end as usize),
        )
    }

    /// Resets the variable scope and the nesting state for a new item.
    #[inline]
    pub fn start_item(self) -> Cursor<'a> {
        self.context.possible_divisors.borrow_mut().clear();
        Cursor { occurrence_count: 0, nesting: NestingState::default(), ..self }
    }

    /// Consumes the current token as a variable, and returns the variable's index.
    pub fn take_variable(self, sort: VariableSort) -> (Cursor<'a>, u32) {
        let index =
            self.borrow_scope().record_occurrence(Symbol::new(self.text), sort, self.get_span());
        (Cursor { occurrence_count: self.occurrence_count + 1, ..self.skip_token() }, index)
    }

    /// Adds a variable `_` for an omitted argument, and returns the variable's index.
    pub fn add_anonymous_variable(self) -> (Cursor<'a>, u32) {
        let index = self.borrow_scope().record_occurrence(
            Symbol::new("_"),
            VariableSort::Term,
            self.get_span_until(self),
        );
        (Cursor { occurrence_count: self.occurrence_count + 1, ..self }, index)
    }

    /// Removes and returns the variables of the item that ends at this cursor.
    #[inline]
    pub fn take_variables(self) -> Variables {
        let mut scope = self.borrow_scope();
        for (name, span) in self.context.possible_divisors.borrow_mut().drain(..) {
            if scope.find_first_occurrence(name, VariableSort::Term).is_some() {
                self.context.report_diagnostic(SyntaxError::AmbiguousComment.to_diagnostic(span));
            }
        }
        scope.take_variables()
    }

    /// Borrows the current item's variables, discarding occurrences recorded after this cursor.
    #[inline]
    pub fn borrow_scope(self) -> std::cell::RefMut<'a, ItemScope> {
        let mut scope = self.context.scope.borrow_mut();
        scope.truncate_occurrences(self.occurrence_count);
        scope
    }

    /// Fails with an unexpected-token error at the current token.
    pub fn reject_token<T>(self, expected: Expected) -> ParseResult<'a, T> {
        self.fail_at_token(SyntaxError::Unexpected(expected))
    }

    pub fn fail_at_token<T>(self, error: SyntaxError) -> ParseResult<'a, T> {
        self.fail_at_span(self.get_span(), error)
    }

    /// Fails at the current token, but reports `error` at `span`.
    pub fn fail_at_span<T>(self, span: Span, error: SyntaxError) -> ParseResult<'a, T> {
        Err(nom::Err::Error(ParseFailure { cursor: self, span, error }))
    }
}
