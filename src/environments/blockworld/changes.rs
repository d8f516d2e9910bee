//! Computes JSON patches for a blockworld without serializing all its objects.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::{Value, json};

use super::objects::LayerSnapshot;
use super::tiles::Cell;
use super::{AgentBody, Blockworld, GridObject};

/// The state of the blockworld at the time of the last patch.
#[derive(Default)]
pub(super) struct ReportedState {
    layers: [LayerSnapshot; 3],
    bodies: Vec<(AgentBody, Cell)>,
}

impl Blockworld {
    /// Updates `reported`, and returns the patch, or `None` if an agent has entered the grid.
    pub(super) fn compute_patch(&self, reported: &mut ReportedState) -> Option<Patch> {
        let drawing_path = |index: usize| build_pointer(["drawing", "things", &index.to_string()]);
        let (mut patch, mut thing_count) = (Vec::new(), 0);
        for object in GridObject::ALL {
            let (layer, reported) =
                (&self.layers[object as usize], &mut reported.layers[object as usize]);
            layer.report_changes(reported, |index, added| {
                let state_path =
                    build_pointer(["state", object.get_plural_name(), &index.to_string()]);
                let paths = [state_path, drawing_path(thing_count + index)];
                let Some(cell) = added else {
                    let build_removal = |path| PatchOperation::Remove(RemoveOperation { path });
                    return patch.extend(paths.map(build_removal));
                };
                let build_addition =
                    |(path, value)| PatchOperation::Add(AddOperation { path, value });
                let values = [json!(cell), json!(object.to_thing(cell))];
                patch.extend(paths.into_iter().zip(values).map(build_addition));
            });
            thing_count += layer.count_objects();
        }
        let bodies = self.iter_entered_bodies().map(|(body, cell)| (body.clone(), cell)).collect();
        let before = std::mem::replace(&mut reported.bodies, bodies);
        if !before
            .iter()
            .map(|entry| &entry.0.agent)
            .eq(reported.bodies.iter().map(|entry| &entry.0.agent))
        {
            return None;
        }
        let pairs = before.iter().zip(&reported.bodies).enumerate();
        for (index, ((old, from), (new, to))) in pairs.filter(|(_, (old, new))| old != new) {
            let state_path = build_pointer(["state", "agents", new.agent.as_str()]);
            patch.extend(diff_values(state_path, &old.to_json(*from), &new.to_json(*to)));
            let (old, new) = (json!(old.to_thing(*from)), json!(new.to_thing(*to)));
            patch.extend(diff_values(drawing_path(thing_count + index), &old, &new));
        }
        Some(Patch(patch))
    }
}

fn build_pointer(tokens: [&str; 3]) -> PointerBuf {
    PointerBuf::from_tokens(tokens)
}

/// Returns the operations that turn `old` into `new` under `prefix`. Both must have the same shape.
fn diff_values(prefix: PointerBuf, old: &Value, new: &Value) -> Vec<PatchOperation> {
    let mut operations = json_patch::diff(old, new).0;
    for operation in &mut operations {
        if let PatchOperation::Replace(ReplaceOperation { path, .. }) = operation {
            *path = prefix.concat(path);
        }
    }
    operations
}
