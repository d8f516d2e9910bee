//! Edit distance, for "did you mean" suggestions.

/// Longer names are not compared, since the cost is the product of the lengths.
const MAX_NAME_BYTES: usize = 200;

/// Returns the optimal string alignment distance, or the greater length for unequal overlong names.
pub(crate) fn compute_edit_distance(left: &str, right: &str) -> usize {
    match left.len().max(right.len()) {
        ..=MAX_NAME_BYTES => strsim::osa_distance(left, right),
        _ if left == right => 0,
        length => length,
    }
}

#[cfg(test)]
mod tests {
    use super::compute_edit_distance;

    #[test]
    fn edit_distance_is_not_computed_for_overlong_names() {
        assert_eq!(
            (compute_edit_distance("door", "odor"), compute_edit_distance("door", "dor")),
            (1, 1)
        );
        let long = "a".repeat(1_000_000);
        assert_eq!(
            (compute_edit_distance(&long, &long), compute_edit_distance(&long, &long[1..])),
            (0, 1_000_000)
        );
    }
}
