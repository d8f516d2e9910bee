//! Reaction latency: the rounds from the delivery of a message or event to the reaction to it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::agent::{Event, PlanCause, Trigger};
use crate::system::Record;
use crate::term::{Atom, Bindings, Symbol, Term};

/// How fast an agent reacted to its triggers (messages and events).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ReactionLatency {
    /// The number of triggers with a reaction.
    pub reactions: u64,
    /// The number of triggers without a reaction.
    pub unanswered: u64,
    /// The mean latency, in rounds.
    pub mean: Option<f64>,
    /// The maximum latency, in rounds.
    pub maximum: Option<u64>,
}

/// Tracks one agent's triggers from delivery to reaction. Each entry corresponds to a queued
/// trigger, a plan or a belief of the agent, so memory is bounded by the agent's state.
#[derive(Default)]
pub(super) struct LatencyTracker {
    modules: FxHashMap<Atom, PendingTriggers>,
    delivery_count: u64,
    reaction_count: u64,
    total_latency: u64,
    max_latency: Option<u64>,
}

#[derive(Default)]
struct PendingTriggers {
    /// The module's messages and its events, each with the round of its delivery.
    queues: [VecDeque<(Trigger, u64)>; 2],
    /// The trigger that was just taken. The next event shows whether it became a plan or a belief.
    taken: Option<(Trigger, u64)>,
    plans: FxHashMap<u64, DeliveryStats>,
    beliefs: FxHashMap<Term, DeliveryStats>,
}

/// The deliveries that share one reaction, since equal messages produce only one belief.
#[derive(Clone, Copy, Default)]
struct DeliveryStats {
    count: u64,
    sum_of_rounds: u64,
    earliest_round: Option<u64>,
}

impl DeliveryStats {
    fn add_delivery(&mut self, round: u64) {
        self.count += 1;
        self.sum_of_rounds += round;
        self.earliest_round = Some(self.earliest_round.unwrap_or(round).min(round));
    }
}

impl LatencyTracker {
    /// `takes_newest` says, for the message queue and the event queue, whether it is read as LIFO.
    pub(super) fn observe_record(&mut self, record: &Record, takes_newest: [bool; 2]) {
        if let Event::Delivered(trigger) = &record.event {
            self.delivery_count += 1;
            let pending = self.modules.entry(record.module.clone()).or_default();
            pending.queues[get_queue_index(trigger)].push_back(((**trigger).clone(), record.round));
        }
        let Some(pending) = self.modules.get_mut(&record.module) else { return };
        for deliveries in pending.take_answered_triggers(&record.event, takes_newest) {
            self.reaction_count += deliveries.count;
            self.total_latency += deliveries.count * record.round - deliveries.sum_of_rounds;
            self.max_latency =
                self.max_latency.max(deliveries.earliest_round.map(|round| record.round - round));
        }
    }

    pub(super) fn get_latency(&self) -> ReactionLatency {
        ReactionLatency {
            reactions: self.reaction_count,
            unanswered: self.delivery_count - self.reaction_count,
            mean: self.max_latency.map(|_| self.total_latency as f64 / self.reaction_count as f64),
            maximum: self.max_latency,
        }
    }
}

impl PendingTriggers {
    fn take_answered_triggers(
        &mut self,
        event: &Event,
        takes_newest: [bool; 2],
    ) -> Vec<DeliveryStats> {
        if let Some((trigger, round)) = self.taken.take() {
            match event {
                Event::PlanCreated { plan, cause: PlanCause::PcRule(_), .. } => {
                    self.plans.entry(*plan).or_default().add_delivery(round);
                }
                _ => {
                    self.beliefs.entry(convert_to_belief(trigger)).or_default().add_delivery(round)
                }
            }
        }
        match event {
            Event::Acted { plan, .. } => return Vec::from_iter(self.plans.remove(plan)),
            Event::ReliedOn(fact) if fact.is_ground() => {
                return Vec::from_iter(self.beliefs.remove(fact));
            }
            Event::ReliedOn(pattern) => {
                let mut bindings = Bindings::default();
                let pattern = bindings.attach_term(pattern);
                let used = self.beliefs.extract_if(|fact, _| bindings.can_unify(&pattern, fact));
                return used.map(|(_, deliveries)| deliveries).collect();
            }
            Event::Taken { trigger, wanted: is_handled } => {
                let queue = &mut self.queues[get_queue_index(trigger)];
                let is_match = |item: Option<&(Trigger, u64)>| {
                    item.is_some_and(|queued| queued.0 == **trigger)
                };
                let is_newest = is_match(queue.back())
                    && (takes_newest[get_queue_index(trigger)] || !is_match(queue.front()));
                let item = if is_newest { queue.pop_back() } else { queue.pop_front() };
                self.taken = item.filter(|_| *is_handled);
            }
            Event::PlanEnded { plan, .. } => _ = self.plans.remove(plan),
            Event::BeliefRemoved(fact) => _ = self.beliefs.remove(fact),
            _ => {}
        }
        Vec::new()
    }
}

fn get_queue_index(trigger: &Trigger) -> usize {
    usize::from(matches!(trigger, Trigger::Event(_)))
}

/// Returns the belief that a 3APL agent adds when it takes `trigger`.
fn convert_to_belief(trigger: Trigger) -> Term {
    match trigger {
        Trigger::Event(event) => Term::compound(Symbol::EVENT, event),
        Trigger::Message(message) => {
            let parts = [message.get_sender(), message.get_performative(), message.get_content()];
            Term::compound(Symbol::RECEIVED, parts.map(Term::clone))
        }
    }
}
