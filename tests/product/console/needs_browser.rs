//! Runs each script in `tests/browser` against a fresh install, in headless Chromium.

use std::process::Command;

use super::printed_link;
use crate::harness::{Output, Sandbox, repository, required};

fn browse(script: &str) {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let mut python = Command::new(required("HOWDAH_TEST_PYTHON"));
    python
        .arg("-B")
        .arg(repository(&format!("tests/browser/{script}.py")))
        .env("HOWDAH_BIN", env!("CARGO_BIN_EXE_howdah"))
        .env("HOWDAH_HOME", sandbox.home())
        .env("HOWDAH_TEST_LINK", printed_link(&daemon))
        .current_dir(sandbox.path(""));
    Output::of(&mut python).expect_code(0);
}

macro_rules! scripts {
    ($($script:ident),*) => {$(
        #[test]
        #[ignore = "needs Chromium and Playwright"]
        fn $script() {
            browse(stringify!($script));
        }
    )*};
}

scripts!(
    calls_and_values,
    create_mend_and_roll_back,
    editing,
    editing_calls,
    first_visit,
    markup_stays_text,
    notify_and_applications,
    watching
);
