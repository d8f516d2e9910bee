//! The pseudorandom number generator of a module.

/// L'Ecuyer's combined generator of 1988. Its products stay below 2^47, so the Prolog prelude
/// can implement the same generator without big integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomStream {
    pub(crate) first: u32,
    pub(crate) second: u32,
}

const FIRST_MODULUS: u64 = 2_147_483_563;
const SECOND_MODULUS: u64 = 2_147_483_399;

impl RandomStream {
    /// Creates the stream of the module `name` for a run with `seed`.
    pub fn new(seed: u64, name: &str) -> RandomStream {
        let state =
            name.bytes().fold(mix_bits(seed), |state, byte| mix_bits(state ^ u64::from(byte)));
        RandomStream {
            first: (state % (FIRST_MODULUS - 1) + 1) as u32,
            second: (mix_bits(state) % (SECOND_MODULUS - 1) + 1) as u32,
        }
    }

    /// Returns a uniformly distributed float in the open interval (0, 1).
    pub fn draw_float(&mut self) -> f64 {
        self.first = (u64::from(self.first) * 40_014 % FIRST_MODULUS) as u32;
        self.second = (u64::from(self.second) * 40_692 % SECOND_MODULUS) as u32;
        let difference = i64::from(self.first) - i64::from(self.second);
        (difference.rem_euclid(FIRST_MODULUS as i64 - 1) + 1) as f64 / FIRST_MODULUS as f64
    }
}

/// The SplitMix64 output function, which decorrelates similar seeds and names.
pub(crate) fn mix_bits(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}
