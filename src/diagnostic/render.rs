//! Renders diagnostics as text or JSON.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::{Diagnostic, Label, Severity, SourceFile, SourceMap, Span, truncate_text};

/// A longer line is shown as an excerpt.
const MAX_LINE_BYTES: usize = 240;
/// The context that an excerpt shows on each side of a span.
const EXCERPT_MARGIN_BYTES: usize = 50;
/// A longer message is truncated, since it may quote a term of any size.
const MAX_MESSAGE_CHARACTERS: usize = 600;
/// `annotate_snippets` deletes zero-width joiners from a title, so a noncharacter replaces them
/// during rendering.
const JOINER: &str = "\u{200d}";
const JOINER_SUBSTITUTE: &str = "\u{fdd0}";

impl Diagnostic {
    /// Renders the diagnostic with its annotated source lines, in ANSI colours if `use_colour`.
    pub fn render(&self, sources: &SourceMap, use_colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let message =
            truncate_text(self.message.replace(JOINER, JOINER_SUBSTITUTE), MAX_MESSAGE_CHARACTERS);
        let title = level.primary_title(message).id(self.code);
        let mut group = Group::with_title(title);
        let mut labels: Vec<(AnnotationKind, &Label)> =
            self.labels.iter().map(|label| (AnnotationKind::Context, label)).collect();
        if let Some((kind, _)) = labels.first_mut() {
            *kind = AnnotationKind::Primary;
        }
        while let Some(&(kind, first)) = labels.first() {
            let location = sources.locate(first.span);
            let path = location.path.display().to_string();
            let file = sources.file(first.span.file);
            let text = file.text.as_str();
            let mut lines = get_line_range(file, first.span);
            if !has_short_lines(&text[lines.clone()]) {
                let origin = Origin::path(path).line(location.line).char_column(location.column);
                let (excerpt, marked) = build_excerpt(file, first.span);
                let snippet = Snippet::source(excerpt).line_start(location.line);
                let mark = kind.span(marked).label(get_label_text(first));
                group = group.element(origin).element(snippet.annotation(mark));
                labels.remove(0);
                continue;
            }
            // Labels share a snippet if no line between them is too long.
            let mut line = location.line;
            let shared: Vec<_> = labels
                .extract_if(.., |(_, label)| {
                    if label.span.file != first.span.file {
                        return false;
                    }
                    let label_lines = get_line_range(file, label.span);
                    let merged_lines =
                        label_lines.start.min(lines.start)..label_lines.end.max(lines.end);
                    let can_merge = has_short_lines(&text[merged_lines.clone()]);
                    if can_merge {
                        (lines, line) = (merged_lines, line.min(sources.locate(label.span).line));
                    }
                    can_merge
                })
                .collect();
            let marks = shared.into_iter().map(|(kind, label)| {
                let marked = clamp_range(text, label.span.to_range(), &lines);
                kind.span(marked.start - lines.start..marked.end - lines.start)
                    .label(get_label_text(label))
            });
            let snippet = Snippet::source(&text[lines.clone()]).path(path).line_start(line);
            group = group.element(snippet.annotations(marks));
        }
        if let Some(help) = &self.help {
            let lines: Vec<String> = help
                .lines()
                .map(|line| truncate_text(line.into(), MAX_MESSAGE_CHARACTERS))
                .collect();
            group = group.element(Level::HELP.message(lines.join("\n")));
        }
        let renderer = if use_colour { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(2 * MAX_LINE_BYTES).render(&[group]).replace(JOINER_SUBSTITUTE, JOINER)
    }

    /// Converts the diagnostic to JSON. Lines and columns count from 1, and ends are exclusive.
    pub fn to_json(&self, sources: &SourceMap) -> Value {
        let labels = self.labels.iter().map(|label| {
            let start = sources.locate(label.span);
            let end = sources.locate(Span { start: label.span.end, ..label.span });
            json!({
                "file": start.path.display().to_string(),
                "line": start.line,
                "column": start.column,
                "end_line": end.line,
                "end_column": end.column,
                "text": label.text,
            })
        });
        let labels: Vec<Value> = labels.collect();
        let primary = labels.first().unwrap_or(&Value::Null);
        json!({
            "severity": match self.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
            },
            "code": self.code,
            "message": self.message,
            "file": primary["file"],
            "line": primary["line"],
            "column": primary["column"],
            "labels": labels,
            "help": self.help,
        })
    }
}

fn get_label_text(label: &Label) -> Option<String> {
    (!label.text.is_empty()).then(|| truncate_text(label.text.clone(), MAX_MESSAGE_CHARACTERS))
}

fn has_short_lines(lines: &str) -> bool {
    // The chunk test fails early on a huge line, without scanning to its end.
    let mut chunks = lines.as_bytes().as_chunks::<{ 2 * MAX_LINE_BYTES }>().0.iter();
    chunks.all(|chunk| chunk.contains(&b'\n'))
        && lines.lines().all(|line| line.len() <= MAX_LINE_BYTES)
}

/// Returns the part of `range` inside `bounds`, widened to character boundaries.
fn clamp_range(text: &str, range: Range<usize>, bounds: &Range<usize>) -> Range<usize> {
    let start = range.start.clamp(bounds.start, bounds.end);
    text.floor_char_boundary(start)..text.ceil_char_boundary(range.end.clamp(start, bounds.end))
}

/// Returns the byte range of the lines that `span` overlaps.
fn get_line_range(file: &SourceFile, span: Span) -> Range<usize> {
    let (text, starts) = (file.text.as_str(), file.get_line_starts());
    let Range { start, end } =
        clamp_range(text, span.to_range(), &(starts[0] as usize..text.len()));
    let next_line = |offset| starts.partition_point(|start| *start as usize <= offset);
    let line_start = starts[next_line(start) - 1] as usize;
    line_start..starts.get(next_line(end)).map_or(text.len(), |next| *next as usize)
}

/// Returns the text around the start of `span` on its line, and the span's range in that text.
fn build_excerpt(file: &SourceFile, span: Span) -> (String, Range<usize>) {
    let text = file.text.as_str();
    let line = get_line_range(file, Span { end: span.start, ..span });
    let line = line.start..line.start + text[line].trim_end_matches(['\r', '\n']).len();
    let start = span.start as usize;
    let marked =
        clamp_range(text, start..(span.end as usize).min(start + EXCERPT_MARGIN_BYTES), &line);
    let shown = clamp_range(
        text,
        marked.start.saturating_sub(EXCERPT_MARGIN_BYTES)..marked.end + EXCERPT_MARGIN_BYTES,
        &line,
    );
    let before = if shown.start > line.start { "..." } else { "" };
    let after = if shown.end < line.end { "..." } else { "" };
    let offset = before.len() + marked.start - shown.start;
    (format!("{before}{}{after}", &text[shown]), offset..offset + marked.len())
}
