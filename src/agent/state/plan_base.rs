//! The plan base: the plans in order of creation, each with a stuck flag.

use std::collections::VecDeque;

use super::ids::PlanId;
use crate::agent::candidate_set::Candidate;
use crate::agent::{Event, Plan, PlanCause, PlanEndReason, TransitionSystem};
use crate::diagnostic::Span;
use crate::program::CompiledBody;

/// Removal leaves an empty entry, so indexes stay valid until [`Self::compact_entries_if_needed`].
#[derive(Clone, Default)]
pub(crate) struct PlanBase {
    entries: VecDeque<PlanEntry>,
    plan_count: usize,

    stuck: StuckPlanDigest,
}

#[derive(Clone)]
struct PlanEntry {
    id: PlanId,
    is_stuck: bool,
    /// `None` after the plan is removed, and between `take_plan` and `restore_plan`.
    plan: Option<Box<Plan>>,
}

/// The size and hash of the set of stuck plans.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct StuckPlanDigest {
    pub(crate) count: usize,
    hash: u64,
}

impl PlanBase {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.plan_count
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.plan_count == 0
    }

    /// Returns the number of entries, including empty entries.
    #[inline]
    pub(crate) fn get_entry_count(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Plan> {
        self.entries.iter().filter_map(|entry| entry.plan.as_deref())
    }

    #[inline]
    pub(crate) fn get_plan(&self, index: usize) -> Option<&Plan> {
        self.entries.get(index)?.plan.as_deref()
    }

    pub(crate) fn get_id(&self, index: usize) -> PlanId {
        self.entries[index].id
    }

    /// Returns the index of the first entry whose ID is greater than `id`.
    pub(crate) fn find_index_after(&self, id: PlanId) -> usize {
        self.entries.partition_point(|entry| entry.id <= id)
    }

    pub(crate) fn find_index(&self, id: PlanId) -> Option<usize> {
        // IDs are consecutive, so a search is needed only after compaction on both sides of `id`.
        let from_front = id.0.checked_sub(self.entries.front()?.id.0)? as usize;
        let from_back = (self.entries.len() - 1)
            .wrapping_sub(self.entries.back()?.id.0.checked_sub(id.0)? as usize);
        let has_id = |index: &usize| self.entries.get(*index).is_some_and(|entry| entry.id == id);
        [from_front, from_back]
            .into_iter()
            .find(has_id)
            .or_else(|| self.entries.binary_search_by_key(&id, |entry| entry.id).ok())
    }

    /// Moves the plan at `index` out of its entry, until [`Self::restore_plan`].
    #[inline(always)]
    pub(crate) fn take_plan(&mut self, index: usize) -> Option<Box<Plan>> {
        self.entries.get_mut(index)?.plan.take()
    }

    #[inline(always)]
    pub(crate) fn restore_plan(&mut self, index: usize, plan: Box<Plan>) {
        // The entry is empty, so skip the drop code.
        std::mem::forget(self.entries[index].plan.replace(plan));
    }

    #[inline]
    pub(crate) fn get_stuck_digest(&self) -> StuckPlanDigest {
        self.stuck
    }

    #[inline]
    pub(crate) fn is_stuck(&self, index: usize) -> bool {
        self.entries[index].is_stuck
    }

    #[inline]
    pub(crate) fn set_stuck_flag(&mut self, index: usize, is_stuck: bool) {
        let entry = &mut self.entries[index];
        if std::mem::replace(&mut entry.is_stuck, is_stuck) != is_stuck {
            self.stuck.hash ^= crate::term::mix_bits(entry.id.0);
            self.stuck.count = if is_stuck { self.stuck.count + 1 } else { self.stuck.count - 1 };
        }
    }

    #[inline(always)]
    pub(crate) fn clear_stuck_flag(&mut self, index: usize) {
        if self.stuck.count > 0 {
            self.set_stuck_flag(index, false);
        }
    }

    #[inline]
    pub(crate) fn clear_all_stuck_flags(&mut self) {
        if std::mem::take(&mut self.stuck).count > 0 {
            self.entries.iter_mut().for_each(|entry| entry.is_stuck = false);
        }
    }

    /// Removes empty entries, in amortized constant time per entry.
    #[inline(always)]
    pub(crate) fn compact_entries_if_needed(&mut self) {
        if self.entries.len() != self.plan_count {
            self.compact_entries();
        }
    }

    #[inline(never)]
    fn compact_entries(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.plan.is_none()) {
            std::mem::forget(self.entries.pop_front());
        }
        if self.entries.len() > 2 * self.plan_count {
            self.entries.retain(|entry| entry.plan.is_some());
        }
    }
}

/// The maximum number of ended plans that a thread keeps for reuse.
const MAX_POOLED_PLANS: usize = 1024;

impl TransitionSystem<'_> {
    /// Returns an empty plan, from the pool if possible.
    #[inline(always)]
    pub(crate) fn allocate_plan(&mut self) -> Box<Plan> {
        self.context.plan_pool.pop().unwrap_or_default()
    }

    /// Creates a plan from `body`, whose slots are the engine's cells from `base`.
    #[inline(always)]
    pub(crate) fn instantiate_plan(&mut self, body: &CompiledBody, base: u32) -> Box<Plan> {
        let mut plan = self.allocate_plan();
        self.push_bound_block(&mut plan.stack, &mut plan.cells, body.block, base, body.slot_count);
        plan
    }

    /// Appends `plan`, which was created from the rule or source at `span`.
    #[inline(always)]
    pub(crate) fn add_plan(
        &mut self,
        mut plan: Box<Plan>,
        span: Span,
        cause: impl FnOnce() -> PlanCause,
    ) -> PlanId {
        let (plans, caches) = (&mut self.state.plans, &mut self.state.caches);
        caches.latest_plan_id.0 += 1;
        plans.plan_count += 1;
        let id = caches.latest_plan_id;
        plan.id = id;
        if let Some(origin) = &plan.origin {
            caches.agenda.record_claim(origin, id, self.program.get_dialect());
        }
        plans.entries.push_back(PlanEntry { id, is_stuck: false, plan: Some(plan) });
        if let Some(wait_queue) = &mut caches.wait_queue {
            wait_queue.schedule_plan(id);
        }
        self.emit_detail(|| Event::PlanCreated { plan: id.0, cause: cause(), span });
        id
    }

    /// Appends `body` as a plan that no rule created, and returns the plan's number.
    pub(crate) fn add_initial_plan(&mut self, body: &CompiledBody) -> u64 {
        let (mut plan, program) = (self.allocate_plan(), self.program);
        let slots = std::iter::repeat_n(None, body.slot_count as usize);
        plan.stack.push_block(body.block, program, &mut plan.cells, |stack, _| stack.extend(slots));
        self.add_plan(plan, body.span, || PlanCause::Initial).0
    }

    pub(crate) fn remove_plan(&mut self, index: usize, reason: PlanEndReason) {
        if let Some(plan) = self.state.plans.take_plan(index) {
            self.end_plan(index, plan, reason);
        }
    }

    /// Returns the taken `plan` to the entry at `index`, or ends it if it has no steps left.
    #[inline]
    pub(crate) fn restore_or_end_plan(&mut self, index: usize, plan: Box<Plan>) {
        if plan.stack.is_empty() {
            self.end_plan(index, plan, PlanEndReason::Finished);
        } else {
            self.state.plans.restore_plan(index, plan);
        }
    }

    /// [`Self::remove_plan`] for a `plan` that has been taken from the entry at `index`.
    #[inline(never)]
    pub(crate) fn end_plan(&mut self, index: usize, mut plan: Box<Plan>, reason: PlanEndReason) {
        self.state.plans.clear_stuck_flag(index);
        self.state.plans.plan_count -= 1;
        if let Some(origin) = &plan.origin {
            let agenda = &mut self.state.caches.agenda;
            agenda.claims.remove(&origin.claim);
            match origin.instance {
                Some(_) => self.send_signal(origin.claim.to_signal()),
                None => agenda.pg_rules.insert(Candidate { rule: origin.rule, goal: None }),
            }
            if let Some(goal_tracker) = &mut self.state.goal_tracker {
                goal_tracker.remove_plan(plan.id);
            }
        }
        if let Some(wait_queue) = &mut self.state.caches.wait_queue {
            wait_queue.remove_plan(plan.id);
        }
        self.emit_detail(|| Event::PlanEnded { plan: plan.id.0, ending: reason });
        if self.context.plan_pool.len() < MAX_POOLED_PLANS && plan.stack.is_small() {
            plan.clear_contents();
            self.context.plan_pool.push(plan);
        }
    }
}
