//! The settings that must be equal on all nodes. The keys appear in mismatch errors.

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use crate::runtime::{Limits, Project, Setup};

/// Increment this with any change to frames or packets.
const PROTOCOL_VERSION: u32 = 2;
/// Keeps a handshake small. A mismatch in a later file is reported under the key `program`.
const MAX_NAMED_FILES: usize = 12;

/// Returns the first 8 bytes of the SHA-256 digest of `bytes`, in hexadecimal.
pub(super) fn compute_digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns the keys and values in comparison order. Only the first mismatch is reported.
pub(super) fn compute_fingerprint(
    nodes: &[String],
    external_clients: &[String],
    (project, setup, limits): (&Project, &Setup, Limits),
) -> IndexMap<String, String> {
    let mut entries = IndexMap::new();
    let mut add_entry = |key: &str, value: Option<String>| {
        entries.insert(key.to_owned(), value.unwrap_or_else(|| "not given".into()));
    };
    add_entry(
        "version",
        Some(format!("{} (protocol {PROTOCOL_VERSION})", env!("CARGO_PKG_VERSION"))),
    );
    let mut digests = String::new();
    for (id, file) in project.files().files() {
        let digest = compute_digest(file.text.replace('\r', ""));
        if let Some(name) = file.path.file_name().filter(|_| (id.0 as usize) < MAX_NAMED_FILES) {
            add_entry(
                &format!("program, at `{:.40}`", name.to_string_lossy()),
                Some(digest.clone()),
            );
        }
        digests += &digest;
    }
    add_entry("program", Some(compute_digest(digests)));
    // Line endings change the byte offsets in warnings and traces.
    add_entry("files' line endings", Some(compute_digest(project.files().digest(0))));
    let format_names = |names: &[String]| match names.join(",") {
        text if text.len() > 100 => Some(compute_digest(text)),
        text => (!text.is_empty()).then(|| format!("`{text}`")),
    };
    let (settings, cycle) = (&setup.settings, setup.cycle.as_ref());
    add_entry("seed", Some(settings.seed.to_string()));
    add_entry("`--nodes`", format_names(nodes));
    add_entry("`--gateway`", format_names(external_clients));
    add_entry(
        "`--cycle`",
        cycle.map(|cycle| format!("`{:.40}` ({})", cycle.name, compute_digest(cycle.to_toml()))),
    );
    add_entry("`--max-cycles`", limits.max_rounds.map(|rounds| rounds.to_string()));
    add_entry("`--max-inferences`", Some(settings.max_inferences.to_string()));
    add_entry("`--engine`", Some(format!("{:?}", settings.engine).to_lowercase()));
    entries
}
