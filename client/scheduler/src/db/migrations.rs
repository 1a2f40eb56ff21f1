//! The scripts that make the tables. A released one is never edited: add another.

use howdah_migrations::{Ledger, Migrations};

use super::errors::to_error;

pub(super) const MIGRATIONS: Migrations =
    Migrations { name: "it", scripts: SCRIPTS, ledger: Ledger::Table, to_error };

const SCRIPTS: &[&str] = &[
    include_str!("../../migrations/0001_pipelines_and_runs.sql"),
    include_str!("../../migrations/0002_results.sql"),
    include_str!("../../migrations/0003_sessions.sql"),
    include_str!("../../migrations/0004_holds_and_rollbacks.sql"),
    include_str!("../../migrations/0005_plans_and_periods.sql"),
    include_str!("../../migrations/0006_isolation.sql"),
];
