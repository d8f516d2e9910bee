//! Runs the targets of `tests/suite/fuzzing` under libFuzzer.

pub mod mutation;
#[path = "../../tests/suite"]
mod suite {
    pub mod fuzzing;
    #[allow(dead_code, reason = "the test suite uses the remaining items")]
    pub mod generator;
}

use std::path::Path;

pub use suite::fuzzing;
use suite::generator;

/// Defines the libFuzzer entry points for the target in the module `$name`.
#[macro_export]
macro_rules! fuzzer {
    ($name:ident) => {
        use $crate::fuzzing::$name::TARGET;

        libfuzzer_sys::fuzz_target!(
            init: $crate::initialize_corpus(stringify!($name), &TARGET),
            |input: &[u8]| (TARGET.check_input)(input)
        );
        libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutation::mutate_input(stringify!($name), bytes, size, max_size, seed)
        });
    };
}

/// Writes the seeds of `target` to the corpus directory that cargo-fuzz uses for `name`.
pub fn initialize_corpus(name: &str, target: &fuzzing::FuzzTarget) {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (corpus, seeds) =
        (package.join("corpus").join(name), (target.generate_seeds)(&package.join("../..")));
    std::fs::create_dir_all(&corpus).unwrap();
    for (index, seed) in seeds.iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
    mutation::build_dictionary(&seeds);
}
