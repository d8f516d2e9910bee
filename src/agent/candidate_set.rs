//! The scheduled rules of one kind, each with the goals that it may apply to.

use std::collections::BTreeSet;

use super::state::ids::{GoalId, RuleId};

/// A rule that may apply to `goal`.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) rule: RuleId,
    /// `None` for a PG-rule without a head, and for an `adopt` rule.
    pub(crate) goal: Option<GoalId>,
}

/// Candidates, ordered by rule and then by goal.
#[derive(Clone, Default)]
pub(crate) struct CandidateSet {
    /// One bit for each rule without a head, since such a rule may be scheduled in every cycle.
    headless_rules: Vec<u64>,
    with_goal: BTreeSet<(RuleId, GoalId)>,
    len: usize,
}

impl CandidateSet {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(super) fn insert(&mut self, Candidate { rule, goal }: Candidate) {
        let is_new = match goal {
            Some(goal) => self.with_goal.insert((rule, goal)),
            None => !self.replace_bit(rule, true),
        };
        self.len += usize::from(is_new);
    }

    #[inline]
    pub(super) fn remove(&mut self, Candidate { rule, goal }: Candidate) {
        let was_present = match goal {
            Some(goal) => self.with_goal.remove(&(rule, goal)),
            None => self.replace_bit(rule, false),
        };
        self.len -= usize::from(was_present);
    }

    /// Returns the first candidate of `rule`, ignoring those with a goal below `min_goal`.
    #[inline]
    pub(super) fn find_for_rule(&self, rule: RuleId, min_goal: GoalId) -> Option<Candidate> {
        let word = self.headless_rules.get(rule.to_index() / 64);
        if word.is_some_and(|word| word & (1 << (rule.0 % 64)) != 0) {
            return Some(Candidate { rule, goal: None });
        }
        self.find_with_goal((rule, min_goal)).filter(|candidate| candidate.rule == rule)
    }

    /// Returns the first candidate that is not below `lower_bound`.
    #[inline]
    pub(super) fn find_first(&self, lower_bound: (RuleId, GoalId)) -> Option<Candidate> {
        let with_goal = self.find_with_goal(lower_bound);
        match self.find_headless_rule(lower_bound.0) {
            Some(rule) if with_goal.is_none_or(|other| rule < other.rule) => {
                Some(Candidate { rule, goal: None })
            }
            _ => with_goal,
        }
    }

    /// Returns the last rule below `end` that has a candidate.
    pub(super) fn find_last_rule(&self, end: RuleId) -> Option<RuleId> {
        let word_count = end.0.div_ceil(64).min(self.headless_rules.len() as u32);
        let headless = (0..word_count).rev().find_map(|index| {
            let excluded = u64::MAX.unbounded_shl(end.0 - index * 64);
            let bit = (self.headless_rules[index as usize] & !excluded).checked_ilog2()?;
            Some(RuleId(index * 64 + bit))
        });
        headless.max(self.with_goal.range(..(end, GoalId::MIN)).next_back().map(|entry| entry.0))
    }

    /// The first two arms avoid a search.
    #[inline]
    fn find_with_goal(&self, lower_bound: (RuleId, GoalId)) -> Option<Candidate> {
        let &(rule, goal) = match self.with_goal.first()? {
            first if *first >= lower_bound => first,
            _ if *self.with_goal.last()? < lower_bound => return None,
            _ => self.with_goal.range(lower_bound..).next()?,
        };
        Some(Candidate { rule, goal: Some(goal) })
    }

    #[inline]
    fn find_headless_rule(&self, start: RuleId) -> Option<RuleId> {
        let mut index = start.to_index() / 64;
        let mut word = self.headless_rules.get(index)? & (u64::MAX << (start.0 % 64));
        while word == 0 {
            index += 1;
            word = *self.headless_rules.get(index)?;
        }
        Some(RuleId(index as u32 * 64 + word.trailing_zeros()))
    }

    /// Sets the bit of `rule` to `value`, and returns its previous value.
    #[inline]
    fn replace_bit(&mut self, rule: RuleId, value: bool) -> bool {
        let (index, bit) = (rule.to_index() / 64, 1 << (rule.0 % 64));
        if index >= self.headless_rules.len() {
            std::hint::cold_path();
            self.headless_rules.resize(index + 1, 0);
        }
        let word = &mut self.headless_rules[index];
        let previous = *word & bit != 0;
        *word = if value { *word | bit } else { *word & !bit };
        previous
    }
}

impl Extend<Candidate> for CandidateSet {
    fn extend<I: IntoIterator<Item = Candidate>>(&mut self, candidates: I) {
        candidates.into_iter().for_each(|candidate| self.insert(candidate));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_match_a_sorted_list_across_words() {
        let rules = [0, 5, 63, 64, 70, 127, 128, 300];
        let to_candidate =
            |rule| Candidate { rule: RuleId(rule), goal: (rule % 5 == 0).then_some(GoalId::MIN) };
        let mut set = CandidateSet::default();
        set.extend(rules.into_iter().chain([64, 70, 201]).map(to_candidate));
        set.remove(to_candidate(201));
        for bound in 0..400 {
            let first = set.find_first((RuleId(bound), GoalId::MIN)).map(|found| found.rule.0);
            assert_eq!(first, rules.into_iter().find(|rule| *rule >= bound));
            let last = set.find_last_rule(RuleId(bound)).map(|rule| rule.0);
            assert_eq!(last, rules.into_iter().rfind(|rule| *rule < bound));
            let own = set.find_for_rule(RuleId(bound), GoalId::MIN);
            assert_eq!(own.is_some(), rules.contains(&bound));
        }
        rules.into_iter().for_each(|rule| set.remove(to_candidate(rule)));
        assert!(set.is_empty());
    }
}
