//! Fuzzes loading, `check` and editor requests on 2APL, 3APL and Prolog. No program is run.

use duapl::check::Analysis;

use super::bundle::Bundle;
use super::{FuzzTarget, check_diagnostics};

pub const TARGET: FuzzTarget = FuzzTarget {
    generate_seeds: |root| {
        Bundle::collect_bundles(root, &[".2apl", ".3apl", ".pl"])
            .iter()
            .map(Bundle::to_bytes)
            .collect()
    },
    check_input: |input| Bundle::from_bytes(input).iter().for_each(analyze_bundle),
};

pub fn analyze_bundle(bundle: &Bundle) {
    let analysis = Analysis::of(bundle.load_project(), &[]);
    check_diagnostics(analysis.diagnostics(), analysis.files());
    analysis.own_diagnostics();
    let Some(text) = analysis.entry().map(|file| &analysis.files().file(file).text) else { return };
    let mut spans = Vec::from_iter(
        analysis.headings().iter().flat_map(|symbol| [symbol.span, symbol.selection_span]),
    );
    for third in 1..=3 {
        let offset = text.floor_char_boundary(text.len() * third / 3) as u32;
        spans.extend(analysis.hover(offset).map(|hover| hover.span));
        spans.extend(analysis.definitions(offset));
        spans.extend(analysis.references(offset, true));
        spans.extend(analysis.completions(offset, &[]).map(|(span, _)| span));
    }
    for span in spans {
        let marked = analysis.files().file(span.file).text.get(span.to_range());
        assert!(marked.is_some(), "editor result {span:?} is outside its file");
    }
}
