//! `duapl run --watch`: draws the environments on standard error after each round.

use std::collections::VecDeque;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::agent::Event;
use crate::diagnostic::SourceMap;
use crate::system::{Drawing, Observer, Record, System, sanitize_line};
use clap::Args;
use terminal_size::{Height, Width, terminal_size_of};

use super::CommandError;

/// Limits the redraw rate on a terminal, whatever the value of `--speed`.
const MIN_FRAME_INTERVAL: Duration = Duration::from_millis(25);
/// The number of recent prints that remain visible.
const MAX_PRINTS: usize = 5;
/// The terminal rows reserved for the text above and below a grid.
const RESERVED_ROWS: u16 = 8;

#[derive(Args)]
pub(super) struct WatchArgs {
    /// Draw the environments in the terminal while the agents run
    #[arg(long)]
    watch: bool,
    /// The rounds per second that `--watch` shows, or `max` [default: 20]
    #[arg(long, value_name = "N", requires = "watch", value_parser = parse_speed)]
    speed: Option<Duration>,
}

fn parse_speed(text: &str) -> Result<Duration, &'static str> {
    let speed = if text == "max" { Some(f64::INFINITY) } else { text.parse().ok() };
    let period = speed.filter(|speed| *speed >= 0.001).map(f64::recip);
    period.map(Duration::from_secs_f64).ok_or("expected `max` or a number, at least 0.001")
}

impl WatchArgs {
    pub(super) fn start_view(
        &self,
        system: &mut System,
    ) -> Result<Option<WatchView>, CommandError> {
        if !self.watch {
            return Ok(None);
        }
        if collect_drawings(system).is_empty() && system.check_environments().is_ok() {
            return Err(CommandError::Usage(
                "`--watch` requires an environment that provides a drawing".into(),
            ));
        }
        let period = self.speed.unwrap_or(Duration::from_millis(50));
        let (is_terminal, now) = (io::stderr().is_terminal(), Instant::now());
        let (prints, last_drawings) = Default::default();
        Ok(Some(WatchView {
            period,
            is_terminal,
            next_round_time: now,
            next_frame_time: now,
            prints,
            last_drawings,
        }))
    }
}

pub(super) struct WatchView {
    period: Duration,
    /// If false, a frame is written whenever a drawing changes, and rounds are not delayed.
    is_terminal: bool,
    next_round_time: Instant,
    next_frame_time: Instant,
    prints: VecDeque<String>,
    last_drawings: Option<Vec<(String, Drawing)>>,
}

fn collect_drawings(system: &System) -> Vec<(String, Drawing)> {
    let drawn = system
        .environments()
        .filter_map(|(name, environment)| Some((name.to_string(), environment.drawing()?)));
    drawn.collect()
}

impl WatchView {
    /// Draws the completed round, and sleeps until `next_round_time`.
    pub(super) fn finish_round(&mut self, system: &System) {
        let now = Instant::now();
        if !self.is_terminal || now >= self.next_frame_time {
            self.draw_frame(system);
            self.next_frame_time = now + MIN_FRAME_INTERVAL;
        }
        self.next_round_time = (self.next_round_time + self.period)
            .max(now.checked_sub(MIN_FRAME_INTERVAL).unwrap_or(now));
        while self.is_terminal
            && !system.settings().interrupt.load(Ordering::Relaxed)
            && let Some(remaining) = self.next_round_time.checked_duration_since(Instant::now())
        {
            std::thread::sleep(remaining.min(MIN_FRAME_INTERVAL));
        }
    }

    pub(super) fn draw_frame(&mut self, system: &System) {
        let drawings = collect_drawings(system);
        if !self.is_terminal && self.last_drawings.as_ref() == Some(&drawings) {
            return;
        }
        let (Width(width), Height(height)) =
            terminal_size_of(io::stderr()).unwrap_or((Width(200), Height(100)));
        let has_colour =
            anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let rows = (height / drawings.len().max(1) as u16).saturating_sub(RESERVED_ROWS).max(4);
        let mut frame = String::new();
        for (name, drawing) in &drawings {
            _ = writeln!(frame, "{}, round {}", sanitize_line(name), system.round());
            frame += &drawing.render((width.saturating_sub(5) / 2).into(), rows.into(), has_colour);
        }
        if self.is_terminal {
            // The first frame scrolls the screen contents away. Later frames overwrite it.
            let padding = "\n".repeat(if self.last_drawings.is_none() { height.into() } else { 0 });
            let lines = frame.lines().chain(self.prints.iter().map(String::as_str));
            let lines = lines.take(usize::from(height).saturating_sub(1));
            let body: String = lines.flat_map(|line| [line, "\x1b[K\n"]).collect();
            frame = format!("{padding}\x1b[H\x1b[?7l{body}\x1b[?7h\x1b[J");
        }
        self.last_drawings = Some(drawings);
        // A write error on standard error cannot be reported.
        io::stderr().write_all(frame.as_bytes()).ok();
    }
}

impl Observer for WatchView {
    fn observe(&mut self, record: &Record, files: &SourceMap) {
        let line = match (&record.event, record.event.warning()) {
            (Event::Printed(line), _) => format!("[{}] {line}", record.module),
            (_, Some(warning)) => {
                let location = warning.get_span().map(|span| format!(" ({})", files.locate(span)));
                format!("warning: {}{}", warning.message, location.unwrap_or_default())
            }
            _ => return,
        };
        if self.prints.len() == MAX_PRINTS {
            self.prints.pop_front();
        }
        self.prints.push_back(sanitize_line(&line));
    }
}
