//! Makes the statements that change one table take turns.
//!
//! Invariant: a statement holds its tables' locks from before it reads them until it has ended.

use std::{pin::pin, time::Duration};

use howdah_common::Result;
use howdah_store::Lock;
use tokio::time::timeout;

use super::state::ScriptSession;
use crate::{
    catalog::FullName,
    syntax::ast::{Alteration, Statement, TableName, Target},
};

const QUIET_WAIT: Duration = Duration::from_secs(1);

impl ScriptSession<'_> {
    pub(super) async fn lock_tables(&self, statement: &Statement) -> Result<Vec<Lock>> {
        let Some(changed) = tables_changed(statement) else { return Ok(Vec::new()) };
        let names: Vec<_> = changed.into_iter().map(|name| self.full_name(name)).collect();
        if matches!(statement, Statement::Insert(_)) {
            for name in &names {
                self.check_writable(name).await?;
            }
        }
        self.lock(&names).await
    }

    pub(super) async fn lock(&self, names: &[FullName]) -> Result<Vec<Lock>> {
        self.reads.finish();
        let lasting = names.iter().filter(|name| !self.temporary.contains_key(name));
        let lasting = lasting.map(ToString::to_string).collect();
        let mut locking = pin!(self.job.gate.lock_tables(lasting));
        let locks = match timeout(QUIET_WAIT, &mut locking).await {
            Ok(locks) => locks?,
            Err(_) => {
                self.job.log("Waiting for another statement that changes the same table");
                locking.await?
            }
        };
        // The last holder may have died half-way through its change.
        self.job.gate.settle().await?;
        Ok(locks)
    }
}

/// `None` if the statement changes nothing outside its session.
fn tables_changed(statement: &Statement) -> Option<Vec<&TableName>> {
    match statement {
        Statement::Query(_) | Statement::Show(_) | Statement::Use(_) | Statement::Analyze(_) => {
            None
        }
        Statement::CreateTable(table) if table.temporary => table.location.is_some().then(Vec::new),
        Statement::CreateDatabase { .. } | Statement::DropDatabase { .. } => Some(Vec::new()),
        Statement::Insert(inserts) => {
            let tables = inserts.iter().filter_map(|insert| match &insert.target {
                Target::Table { name, .. } => Some(name),
                Target::Directory(..) => None,
            });
            Some(tables.collect())
        }
        Statement::CreateTable(table) => Some(vec![&table.name]),
        Statement::CreateView(view) => Some(vec![&view.name]),
        Statement::Drop(drop) => Some(vec![&drop.name]),
        Statement::Alter(name, Alteration::Rename(new_name)) => Some(vec![name, new_name]),
        Statement::Load { table: name, .. }
        | Statement::Truncate(name, _)
        | Statement::Alter(name, _)
        | Statement::Repair(name, _) => Some(vec![name]),
    }
}
