//! The change from one JSON value to another, as a JSON Patch.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::Value;

/// The recursion limit of `serde_json`.
const MAX_DEPTH: usize = 128;

/// Applies a patch from [`compute_patch`]. Rejects copies, moves and paths beyond [`MAX_DEPTH`],
/// with which a small trace could exhaust memory or overflow the stack.
pub(super) fn apply_patch(value: &mut Value, patch: &Patch) -> Result<(), &'static str> {
    use PatchOperation::{Add, Remove, Replace};
    if !patch.iter().all(|operation| matches!(operation, Add(_) | Remove(_) | Replace(_))) {
        return Err("a patch can only add, remove and replace");
    }
    if patch.iter().any(|operation| operation.path().count() > MAX_DEPTH) {
        return Err("the patch is nested too deeply");
    }
    json_patch::patch(value, patch)
        .map_err(|_| "the patch does not apply to the state of the environment")
}

/// Unlike `json_patch::diff`, does not rewrite the rest of an array after an insertion or removal.
pub(super) fn compute_patch(old: &Value, new: &Value) -> Patch {
    let mut operations = Vec::new();
    diff_values(old, new, &mut PointerBuf::new(), &mut operations);
    Patch(operations)
}

fn diff_values(old: &Value, new: &Value, path: &mut PointerBuf, patch: &mut Vec<PatchOperation>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) if old.keys().eq(new.keys()) => {
            for ((key, old), new) in old.iter().zip(new.values()).filter(|(old, new)| old.1 != *new)
            {
                path.push_back(key.as_str());
                diff_values(old, new, path, patch);
                path.pop_back();
            }
        }
        (Value::Array(old), Value::Array(new)) => diff_arrays(old, new, path, patch),
        _ if old == new => {}
        _ => {
            let (path, value) = (path.clone(), new.clone());
            patch.push(PatchOperation::Replace(ReplaceOperation { path, value }));
        }
    }
}

/// If the lengths differ, treats a mismatch as an insertion or removal when the next item matches.
fn diff_arrays(
    mut old: &[Value],
    mut new: &[Value],
    path: &mut PointerBuf,
    patch: &mut Vec<PatchOperation>,
) {
    let mut index = 0usize;
    loop {
        match (old, new) {
            ([], []) => return,
            ([old_item, old_rest @ ..], [new_item, new_rest @ ..]) if old_item == new_item => {
                (old, new) = (old_rest, new_rest)
            }
            ([_, old_rest @ ..], _)
                if old.len() > new.len()
                    && new.first().is_none_or(|new_item| old_rest.first() == Some(new_item)) =>
            {
                let path = path.with_trailing_token(index);
                patch.push(PatchOperation::Remove(RemoveOperation { path }));
                old = old_rest;
                continue;
            }
            (_, [new_item, new_rest @ ..])
                if old.len() < new.len()
                    && old.first().is_none_or(|old_item| new_rest.first() == Some(old_item)) =>
            {
                let (path, value) = (path.with_trailing_token(index), new_item.clone());
                patch.push(PatchOperation::Add(AddOperation { path, value }));
                new = new_rest;
            }
            _ => {
                path.push_back(index);
                diff_values(&old[0], &new[0], path, patch);
                path.pop_back();
                (old, new) = (&old[1..], &new[1..]);
            }
        }
        index += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::{apply_patch, compute_patch};

    proptest! {
        #![proptest_config(crate::term::tests::create_seeded_config(256))]

        #[test]
        fn computed_patch_transforms_old_value_into_new(lists in any::<[Vec<Vec<bool>>; 2]>(), key in "[a~/]") {
            let [mut old, new] = lists.map(|list| json!({ &key: list }));
            let patch = compute_patch(&old, &new);
            apply_patch(&mut old, &patch).unwrap();
            prop_assert_eq!(old, new);
        }
    }

    #[test]
    fn copy_move_and_overly_deep_operations_are_rejected() {
        let mut deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
        for operation in [
            json!({ "op": "copy", "from": "/0", "path": "/-" }),
            json!({ "op": "move", "from": "/0/0", "path": "/-" }),
            json!({ "op": "add", "path": "/0".repeat(150), "value": [] }),
        ] {
            let patch = serde_json::from_value(json!([operation])).unwrap();
            assert!(apply_patch(&mut deep, &patch).is_err(), "{patch}");
        }
    }

    #[test]
    fn array_insertion_or_removal_is_one_operation() {
        let (long, short) = (json!([1, 2, 3, 4, 5]), json!([1, 3, 4, 5]));
        assert_eq!(
            (compute_patch(&long, &short).len(), compute_patch(&short, &long).len()),
            (1, 1)
        );
    }
}
