//! A data model of a grid environment, which both the terminal and the inspector render.

use std::fmt::Write;

use anstream::adapter::strip_str;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A sparse grid of objects. Its memory use is independent of `width` and `height`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Drawing {
    /// The number of columns. X is zero-based and increases to the right.
    pub width: u32,
    /// The number of rows. Y is zero-based.
    pub height: u32,
    /// Whether row 0 is at the bottom, not at the top.
    #[serde(default)]
    pub y_upwards: bool,
    /// The objects on the grid. Within a cell, the last object is drawn on top.
    #[serde(default)]
    pub things: Vec<Thing>,
    /// The kinds that the edit `add(Kind, X, Y)` accepts. If any, `remove(X, Y)` is supported.
    #[serde(default)]
    pub addable: Vec<Look>,
    /// Lines to show below the grid.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// An object in a grid cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Thing {
    /// The column.
    pub x: u32,
    /// The row.
    pub y: u32,
    /// The kind and appearance.
    #[serde(flatten)]
    pub look: Look,
    /// Text that identifies this object, such as an agent's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// An object kind with its appearance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Appearance"))]
pub struct Look {
    /// The kind, such as `bomb` or `agent`.
    pub kind: String,
    /// The character that represents the kind.
    pub symbol: char,
    /// The colour of `symbol`.
    #[serde(default)]
    pub colour: Colour,
}

impl Look {
    /// Creates the appearance of `kind`.
    pub fn new(kind: &str, symbol: char, colour: Colour) -> Look {
        Look { kind: kind.into(), symbol, colour }
    }

    /// Returns the appearance of an agent, whose symbol is the upper-case initial of `name`.
    pub fn of_agent(name: &str, colour: Colour) -> Look {
        let initial = name.chars().find(char::is_ascii_alphanumeric).unwrap_or('@');
        Look::new("agent", initial.to_ascii_uppercase(), colour)
    }
}

/// The colours of the Java platform's blockworld.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Colour {
    Army,
    Blue,
    #[default]
    Gray,
    Green,
    Orange,
    Pink,
    Purple,
    Red,
    Teal,
    Yellow,
}

impl Colour {
    /// Parses a lower-case colour `name`.
    pub fn named(name: &str) -> Option<Colour> {
        Colour::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .ok()
    }

    /// Returns the index in the 256-colour ANSI palette.
    fn get_ansi_code(self) -> u8 {
        match self {
            Colour::Army => 100,
            Colour::Blue => 33,
            Colour::Gray => 245,
            Colour::Green => 34,
            Colour::Orange => 208,
            Colour::Pink => 205,
            Colour::Purple => 135,
            Colour::Red => 196,
            Colour::Teal => 37,
            Colour::Yellow => 178,
        }
    }
}

/// The maximum number of labelled objects that are listed below a grid.
const MAX_LABELS: usize = 10;

impl Drawing {
    /// Renders the grid and its legend as text. A larger grid is cropped to `columns` by `rows`
    /// cells around the last labelled object.
    pub fn render(&self, columns: u32, rows: u32, use_colour: bool) -> String {
        let focus = self.things.iter().rfind(|thing| thing.label.is_some());
        let x_range = compute_viewport(self.width, columns, focus.map_or(0, |thing| thing.x));
        let y_range = compute_viewport(self.height, rows, focus.map_or(0, |thing| thing.y));
        let is_visible = |thing: &&Thing| x_range.contains(&thing.x) && y_range.contains(&thing.y);
        let visible = self.things.iter().filter(is_visible);
        let cells: FxHashMap<_, _> =
            visible.map(|thing| ((thing.x, thing.y), &thing.look)).collect();

        let margin = y_range.end.saturating_sub(1).to_string().len();
        let mut text = " ".repeat(margin);
        x_range.clone().for_each(|x| _ = write!(text, " {}", x % 10));
        text.push('\n');
        for row in 0..y_range.end - y_range.start {
            let y = if self.y_upwards { y_range.end - 1 - row } else { y_range.start + row };
            _ = write!(text, "{y:margin$}");
            for x in x_range.clone() {
                text.push(' ');
                text +=
                    &cells.get(&(x, y)).map_or(".".into(), |look| look.render_symbol(use_colour));
            }
            text.push('\n');
        }
        if x_range.len() < self.width as usize || y_range.len() < self.height as usize {
            let (width, height) = (self.width, self.height);
            _ = writeln!(
                text,
                "the part from ({},{}) of {width} by {height}",
                x_range.start, y_range.start
            );
        }
        self.write_legend(&mut text, use_colour);
        text
    }

    fn write_legend(&self, text: &mut String, use_colour: bool) {
        let unlabelled = self.things.iter().filter(|thing| thing.label.is_none());
        let kinds: indexmap::IndexMap<_, _> =
            unlabelled.map(|thing| (&thing.look.kind, &thing.look)).collect();
        let format_entry = |look: &&Look| {
            format!("{} {}", look.render_symbol(use_colour), sanitize_line(&look.kind))
        };
        if !kinds.is_empty() {
            _ = writeln!(
                text,
                "{}",
                kinds.values().map(format_entry).collect::<Vec<_>>().join("  ")
            );
        }
        let mut labelled =
            self.things.iter().filter_map(|thing| Some((thing, thing.label.as_ref()?)));
        for (Thing { x, y, look, .. }, label) in labelled.by_ref().take(MAX_LABELS) {
            _ = writeln!(
                text,
                "{} ({x},{y}) {}",
                look.render_symbol(use_colour),
                sanitize_line(label)
            );
        }
        if let omitted_count @ 1.. = labelled.count() {
            _ = writeln!(text, "and {omitted_count} more");
        }
        self.notes.iter().for_each(|note| _ = writeln!(text, "{}", sanitize_line(note)));
    }
}

impl Look {
    fn render_symbol(&self, use_colour: bool) -> String {
        let symbol = if self.symbol.is_control() { '?' } else { self.symbol };
        if use_colour {
            format!("\x1b[1;38;5;{}m{symbol}\x1b[0m", self.colour.get_ansi_code())
        } else {
            symbol.into()
        }
    }
}

/// Returns at most `max_length` indexes of `0..length`, centred on `focus` where possible.
fn compute_viewport(length: u32, max_length: u32, focus: u32) -> std::ops::Range<u32> {
    let visible_length = length.min(max_length);
    let start = focus.saturating_sub(visible_length / 2).min(length - visible_length);
    start..start + visible_length
}

/// Removes escape sequences from untrusted `text`, and replaces control characters with spaces.
pub fn sanitize_line(text: &str) -> String {
    strip_str(text).to_string().replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_thing(x: u32, y: u32, look: Look, label: Option<&str>) -> Thing {
        Thing { x, y, look, label: label.map(String::from) }
    }

    #[test]
    fn render_draws_later_things_on_top_and_honours_y_upwards() {
        let gold = Look::new("gold", '$', Colour::Yellow);
        let ada = create_thing(0, 0, Look::of_agent("ada", Colour::Red), Some("ada"));
        let things =
            vec![create_thing(0, 0, gold.clone(), None), create_thing(2, 1, gold, None), ada];
        let notes = vec!["a\x1b[2J\nnote".into()];
        let drawing =
            Drawing { width: 3, height: 2, y_upwards: true, things, notes, ..Drawing::default() };
        let expected = "  0 1 2\n1 . . $\n0 A . .\n$ gold\nA (0,0) ada\na note\n";
        assert_eq!(drawing.render(80, 24, false), expected);
    }

    #[test]
    fn render_crops_large_grid_around_labelled_thing() {
        let things = vec![create_thing(500, 999, Look::of_agent("bo", Colour::Red), Some("bo"))];
        let drawing = Drawing { width: 1000, height: 1000, things, ..Drawing::default() };
        let expected = "    9 0 1\n998 . . .\n999 . B .\n\
                        the part from (499,998) of 1000 by 1000\nB (500,999) bo\n";
        assert_eq!(drawing.render(3, 2, false), expected);
    }
}
