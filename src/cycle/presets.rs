//! The preset cycles: ordinary cycle files, embedded from `lang/cycles/`.

use std::sync::LazyLock;

use super::Cycle;
use crate::diagnostic::FileId;
use crate::syntax::Language;

/// The first two are the default cycles of 2APL and 3APL.
const PRESET_FILES: [&str; 4] = [
    include_str!("../../lang/cycles/2apl.toml"),
    include_str!("../../lang/cycles/3apl.toml"),
    include_str!("../../lang/cycles/one-at-a-time.toml"),
    include_str!("../../lang/cycles/events-first.toml"),
];

static PRESETS: LazyLock<[Cycle; 4]> = LazyLock::new(|| {
    PRESET_FILES.map(|text| Cycle::parse(FileId(0), text, "").expect("the presets are valid"))
});

impl Cycle {
    /// Returns the presets `2apl`, `3apl`, `one-at-a-time` and `events-first`.
    pub fn presets() -> &'static [Cycle] {
        &*PRESETS
    }

    /// Returns the preset named `name`.
    pub fn preset(name: &str) -> Option<Cycle> {
        PRESETS.iter().find(|preset| preset.name == name).cloned()
    }

    /// Returns the default cycle of `language`, as published by its authors.
    pub fn of_language(language: Language) -> Cycle {
        match language {
            Language::TwoApl => PRESETS[0].clone(),
            Language::ThreeApl => PRESETS[1].clone(),
        }
    }
}
