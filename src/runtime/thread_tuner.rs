//! Choosing between sequential and parallel rounds by measuring their throughput.
//!
//! Long steady phases in the faster mode alternate with short trials of the other mode. The steady
//! duration doubles while the faster mode stays the same, so the overhead of trials decreases.

use std::time::{Duration, Instant};

const TRIAL_DURATION: Duration = Duration::from_millis(2);
const MIN_STEADY_DURATION: Duration = Duration::from_millis(20);
const MAX_STEADY_DURATION: Duration = Duration::from_secs(2);
/// The overhead of a parallel round is about half of this, so shorter rounds stay sequential.
const MIN_PARALLEL_ROUND: Duration = Duration::from_micros(15);
/// The speedup that justifies the use of additional cores.
const MIN_SPEEDUP: f64 = 1.1;
/// The approximate interval between clock reads, so that short rounds do not each read the clock.
const SAMPLE_INTERVAL: Duration = Duration::from_micros(200);
/// The minimum ratio of a steady phase's duration to the time lost in the preceding trial.
const AMORTIZATION_FACTOR: u32 = 30;

#[derive(Default)]
pub(super) struct ThreadTuner {
    is_parallel: bool,
    phase: Option<TuningPhase>,
    rounds_until_sample: u32,
}

#[derive(Clone, Copy)]
struct TuningPhase {
    kind: PhaseKind,
    start_time: Instant,
    round_count: u32,
    cycle_count: u64,
    /// The duration of the current or, during a trial, the preceding steady phase.
    steady_duration: Duration,
}

#[derive(Clone, Copy)]
enum PhaseKind {
    Steady,
    /// The first rounds after a mode switch, which start threads and fill caches. As in `Trial`,
    /// the value is the throughput of the steady phase, in cycles per second.
    WarmUp(f64),
    Trial(f64),
}

impl ThreadTuner {
    /// Called before each round. `agent_count` is the number of scheduled agents.
    #[inline]
    pub(super) fn should_parallelize(
        &mut self,
        agent_count: usize,
        now: impl Fn() -> Instant,
    ) -> bool {
        if self.rounds_until_sample == 0 {
            self.update_phase(now());
        }
        self.rounds_until_sample -= 1;
        if let Some(phase) = &mut self.phase {
            phase.round_count += 1;
            phase.cycle_count += agent_count as u64;
        }
        self.is_parallel
    }

    fn update_phase(&mut self, now: Instant) {
        let begin_phase = |kind, steady_duration| TuningPhase {
            kind,
            start_time: now,
            round_count: 0,
            cycle_count: 0,
            steady_duration,
        };
        let phase = *self.phase.get_or_insert(begin_phase(PhaseKind::Steady, MIN_STEADY_DURATION));
        let elapsed = now - phase.start_time;
        let round_duration = elapsed.checked_div(phase.round_count).unwrap_or(SAMPLE_INTERVAL);
        let rounds_per_sample = SAMPLE_INTERVAL.as_nanos() / round_duration.as_nanos().max(1);
        self.rounds_until_sample =
            rounds_per_sample.clamp(1, 2 * u128::from(phase.round_count) + 1) as u32;
        let rate = phase.cycle_count as f64 / elapsed.as_secs_f64();
        self.phase = Some(match phase.kind {
            PhaseKind::Steady if elapsed < phase.steady_duration => return,
            PhaseKind::Steady if !self.is_parallel && round_duration < MIN_PARALLEL_ROUND => {
                begin_phase(PhaseKind::Steady, MIN_STEADY_DURATION)
            }
            PhaseKind::Steady => {
                (self.is_parallel, self.rounds_until_sample) = (!self.is_parallel, 1);
                begin_phase(PhaseKind::WarmUp(rate), phase.steady_duration)
            }
            PhaseKind::WarmUp(baseline) => {
                begin_phase(PhaseKind::Trial(baseline), phase.steady_duration)
            }
            PhaseKind::Trial(_) if elapsed < TRIAL_DURATION => return,
            PhaseKind::Trial(baseline) => {
                let (parallel, sequential) =
                    if self.is_parallel { (rate, baseline) } else { (baseline, rate) };
                let is_parallel = parallel > sequential * MIN_SPEEDUP;
                let lost_time = elapsed.mul_f64((1.0 - rate / baseline).clamp(0.0, 1.0));
                let steady_duration = if is_parallel == self.is_parallel {
                    MIN_STEADY_DURATION.max(elapsed * AMORTIZATION_FACTOR / 2)
                } else {
                    (phase.steady_duration * 2)
                        .min(MAX_STEADY_DURATION)
                        .max(lost_time * AMORTIZATION_FACTOR)
                };
                self.is_parallel = is_parallel;
                begin_phase(PhaseKind::Steady, steady_duration)
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Returns the simulated duration. `cost` returns a round's `[sequential, parallel]` µs.
    fn simulate_rounds(round_count: u32, cost: impl Fn(u32) -> [u64; 2]) -> Duration {
        let (start, mut tuner) = (Instant::now(), ThreadTuner::default());
        let now = Cell::new(start);
        for round in 0..round_count {
            let is_parallel = tuner.should_parallelize(100, || now.get());
            now.set(now.get() + Duration::from_micros(cost(round)[usize::from(is_parallel)]));
        }
        now.get() - start
    }

    #[test]
    fn total_time_is_within_5_percent_of_faster_mode() {
        for costs in [[2, 12], [20, 60], [100, 55], [5_000, 2_600], [5_000, 9_000], [300, 3_000]] {
            let round_count = (5_000_000 / costs[0]) as u32;
            let best = Duration::from_micros(costs[0].min(costs[1])) * round_count;
            let elapsed = simulate_rounds(round_count, |_| costs);
            assert!(elapsed < best.mul_f64(1.05), "{costs:?}: {elapsed:?} against {best:?}");
        }
    }

    #[test]
    fn tuner_switches_mode_when_workload_changes() {
        let elapsed =
            simulate_rounds(400_000, |round| if round < 200_000 { [100, 200] } else { [200, 100] });
        assert!(elapsed < Duration::from_secs(44), "{elapsed:?}");
    }
}
