//! The inspector, which shows a run in a browser.
//!
//! The page sends a command with its [`ViewState`], and receives a [`ViewModel`] with all that it
//! displays. A view model has a bounded size, whatever the size of the system or length of the run.
//!
//! Invariant: neither this module nor the page implements the semantics. A live run is a REPL
//! session, and a recorded run is a [`Playback`].

mod archive;
mod event_cache;
mod event_rows;
mod live;
mod module_view;
mod page;
mod protocol;
mod recorded;
mod run;
mod server;

use std::io::{BufRead, Seek};
use std::time::{Duration, Instant};

pub use archive::{ArchiveError, record_run, render_archive};
use event_cache::EventCache;
use module_view::build_module_items;
use protocol::{CommandOutput, PageCommand, PageRequest, SourceText, ViewModel, ViewState};
use run::{AdvanceMode, InspectedRun};
pub use server::InspectorServer;

use crate::debug::Playback;
use crate::debug::view::is_user_input;
use crate::repl::Repl;

/// How long one `Run` command executes before it returns a view model.
const TIME_SLICE: Duration = Duration::from_millis(40);
/// The maximum columns and rows of a grid. Must equal `VIEWPORT_SIZE` in `environment.js`.
const VIEWPORT_CELLS: u32 = 32;

const MAX_FILES: usize = 500;

/// Executes the page's commands on a live or recorded run.
pub struct Inspector {
    run: Box<dyn InspectedRun>,
    cache: EventCache,
}

impl Inspector {
    pub fn from_repl(repl: Repl) -> Inspector {
        Inspector { run: Box::new(repl), cache: EventCache::default() }
    }

    pub fn from_playback(playback: Playback<impl BufRead + Seek + 'static>) -> Inspector {
        Inspector { run: Box::new(playback), cache: EventCache::default() }
    }

    fn handle_request(&mut self, PageRequest { command, mut view }: PageRequest) -> ViewModel {
        let mut output = CommandOutput::default();
        self.run.select_module(&view.module);
        let (mut source, mut earlier, mut can_continue) = (None, None, false);
        match command {
            PageCommand::Refresh => {}
            PageCommand::Step => {
                can_continue =
                    self.cache.advance_run(&mut *self.run, AdvanceMode::Round, &mut output)
            }
            PageCommand::NextTransition => {
                can_continue =
                    self.cache.advance_run(&mut *self.run, AdvanceMode::Transition, &mut output)
            }
            PageCommand::Run => can_continue = self.run_time_slice(&mut output),
            PageCommand::GoTo { round } => {
                self.cache.seek_round(&mut *self.run, round, &mut output)
            }
            PageCommand::Source { file } => source = SourceText::new(self.run.get_files(), file),
            PageCommand::Earlier { before } => {
                earlier = Some(event_rows::find_earlier_rows(&mut *self.run, before, &view));
            }
            PageCommand::Live(live_command) => {
                self.run.execute_live_command(live_command, &mut output);
                self.cache = EventCache::default();
            }
        }
        if let Some(module) = self.run.get_selected_module() {
            view.module = module.into();
        }
        ViewModel { output, source, earlier, can_continue, ..self.build_view_model(&view) }
    }

    /// Runs for about `TIME_SLICE`, and returns whether the run can continue.
    fn run_time_slice(&mut self, output: &mut CommandOutput) -> bool {
        let (start_time, mut round_count) = (Instant::now(), 1);
        self.cache = EventCache::default();
        while self.run.run_rounds(round_count, output) {
            if start_time.elapsed() >= TIME_SLICE {
                return true;
            }
            round_count = round_count.saturating_add(round_count / 4 + 1);
        }
        false
    }

    fn build_view_model(&mut self, view: &ViewState) -> ViewModel {
        self.cache.ensure_current_round(&mut *self.run);
        let (run, position) = (&*self.run, self.run.get_position());
        let iter_events = || self.cache.iter_round_events(position.get_current_round());
        let active = iter_events().map(|event| event.get_module()).collect();
        let selected = run.iter_modules().find(|entry| entry.name == view.module);
        let selected = selected.or_else(|| run.iter_modules().next());
        let mut entries =
            run.iter_modules().filter(|entry| view.agent_filter.matches_text(entry.name));
        let row_limit = view.get_row_limit();
        let listed = entries.by_ref().take(row_limit * 4);
        let modules = listed.map(|entry| entry.build_summary(&active)).collect();
        let items = selected.as_ref().map(|entry| {
            let events = iter_events().filter(|event| event.get_module() == entry.name);
            build_module_items(entry.state, events, run.get_files(), &view.belief_filter, row_limit)
        });
        let mut environments = run.build_environment_views();
        for drawing in environments.iter_mut().flat_map(|environment| &mut environment.drawing) {
            let [x, y] = view.grid_origin;
            let is_visible = |coordinate: u32, start: u32, length: u32| {
                coordinate.wrapping_sub(start.min(length.saturating_sub(VIEWPORT_CELLS)))
                    < VIEWPORT_CELLS
            };
            let (width, height) = (drawing.width, drawing.height);
            drawing
                .things
                .retain(|thing| is_visible(thing.x, x, width) && is_visible(thing.y, y, height));
        }
        let files = run.get_files().files().filter(|(_, file)| !is_user_input(file));
        let paths = files.map(|(id, file)| (id.0, file.path.display().to_string()));
        ViewModel {
            title: run.get_title(),
            load_count: run.get_load_count(),
            files: paths.take(MAX_FILES).collect(),
            is_live: run.get_selected_module().is_some(),
            modules,
            omitted_module_count: entries.count(),
            selected: selected.map(|entry| entry.build_summary(&active)),
            items: items.unwrap_or_default(),
            environments,
            rows: event_rows::find_latest_rows(run, &self.cache, view),
            breakpoints: run.list_breakpoints(),
            position,
            ..ViewModel::default()
        }
    }
}
