//! Fuzzes `.mas` files with their cycles and environments, test files, and REPL input.

use std::path::Path;

use duapl::diagnostic::{Diagnostic, SourceMap};
use duapl::internal::repl::{self, Repl, ReplOutput};
use duapl::internal::runtime::EnvironmentOverrides;
use duapl::internal::testing::{self, Coverage, TestSession, TestSuite, TestVerdict};
use duapl::runtime::Disk;

use super::bundle::Bundle;
use super::limiter::RunLimiter;
use super::{FuzzTarget, check_diagnostics, programs, runs};

pub const TARGET: FuzzTarget = FuzzTarget { generate_seeds, check_input };

/// The last file of a bundle is REPL input if it has this name.
const REPL_INPUT_FILE: &str = "typed";
const COMMANDS: [&str; 4] = [
    ":whynot\n:step 3\n:plans\n:whynot plan 1\n:back\n:next 2\n:beliefs p(X)\n:mail\n:world\n",
    ":break failure\n:break 7\n:run\n:whynot\n:whynot 9\n:goals\n:goto 1\n:delete 1\n:modules\n",
    ":do +p(1); print(a)\n:why p(X) and not q\n:send bo, inform, f(1)\n:step\n:changes\n:undo\n",
    ":cycle 3apl\n:event e(1)\n:edit add(bomb, 1, 1)\n:until B(p(X)) & G(q)\nX is 1 + 2\n:whynot q\n",
];

fn generate_seeds(root: &Path) -> Vec<Vec<u8>> {
    let mut bundles = Bundle::collect_bundles(root, &[".mas", testing::TEST_FILE_SUFFIX]);
    for Bundle(mut files) in Bundle::collect_bundles(root, &[".toml"]) {
        if !files[0].0.ends_with(testing::TEST_FILE_SUFFIX) {
            let mas = format!(
                "<apaplmas><agent name='a' file='a.2apl' cycle='{}'/></apaplmas>\n",
                files[0].0
            );
            files.insert(0, ("a.mas".into(), mas));
            files
                .push(("a.2apl".into(), "goals: g plans: +p; q(); pgrules: g <- p | +g;\n".into()));
            bundles.push(Bundle(files));
        }
    }
    let programs =
        Bundle::collect_bundles(root, &[".mas", ".2apl", ".3apl"]).into_iter().step_by(5);
    for (mut bundle, commands) in programs.zip(COMMANDS.iter().cycle()) {
        bundle.0.push((REPL_INPUT_FILE.into(), commands.to_string()));
        bundles.push(bundle);
    }
    bundles.iter().map(Bundle::to_bytes).collect()
}

fn check_input(input: &[u8]) {
    let Some(bundle) = Bundle::from_bytes(input) else { return };
    match bundle.0.last() {
        Some((name, repl_input)) if name == REPL_INPUT_FILE => {
            run_bundle_on_disk(&bundle, |disk, path| run_repl_session(disk, path, repl_input))
        }
        _ if bundle.0[0].0.ends_with(testing::TEST_FILE_SUFFIX) => {
            run_bundle_on_disk(&bundle, run_test_suite)
        }
        _ => {
            programs::analyze_bundle(&bundle);
            runs::check_bundle(&bundle);
        }
    }
}

fn run_bundle_on_disk(bundle: &Bundle, operation: impl FnOnce(Disk, &Path)) {
    if RunLimiter::accepts_project(&bundle.load_project()) {
        let directory = tempfile::tempdir().unwrap();
        bundle
            .0
            .iter()
            .for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
        operation(
            Disk::with_root(directory.path()).unwrap(),
            &directory.path().join(bundle.get_entry_path()),
        );
    }
}

fn run_test_suite(disk: Disk, path: &Path) {
    let mut suite = match TestSuite::load_file(&disk, path) {
        Ok(suite) => suite,
        Err(error) => return check_diagnostics(&error.diagnostics, &error.files),
    };
    for case in suite.list_cases(None).iter().take(6) {
        let observer = &mut RunLimiter::new();
        let (setup, overrides) = (observer.setup.clone(), EnvironmentOverrides::default());
        let coverage = Some(Coverage::default());
        let mut session = TestSession { setup, overrides, seed: Some(0), coverage, observer };
        match suite.run_case(case, &mut session).verdict {
            TestVerdict::Failed(failure) => {
                check_diagnostics(&failure.diagnostics, failure.system.files())
            }
            TestVerdict::SetupFailed(error) => check_diagnostics(&error.diagnostics, &error.files),
            TestVerdict::Passed | TestVerdict::Interrupted => {}
        }
    }
}

fn run_repl_session(disk: Disk, path: &Path, repl_input: &str) {
    let output = &mut RunLimiter::new();
    let (setup, overrides) = (output.setup.clone(), EnvironmentOverrides::default());
    let options = repl::ReplOptions { disk, overrides, setup, cycle: None, limit: 10 };
    let mut repl = Repl::new(options, output).unwrap();
    if repl.load_program(path, output) {
        for line in repl_input.lines().take(12) {
            repl::is_input_complete(line);
            repl.build_completion_index().complete_input(line);
            repl.execute_input(line, output);
        }
    }
}

impl ReplOutput for RunLimiter {
    fn print_line(&mut self, _: &str) {}

    fn print_diagnostics(&mut self, diagnostics: &[Diagnostic], files: &SourceMap) {
        check_diagnostics(diagnostics, files);
    }

    fn print_solution(&mut self, _: &str) -> repl::SolutionRequest {
        repl::SolutionRequest::None
    }
}
