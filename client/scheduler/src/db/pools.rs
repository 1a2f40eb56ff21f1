//! The `pools` table. A pool's row is locked while its places are counted and taken.

use std::collections::BTreeSet;

use howdah_common::Result;

use super::{DbResult, Transaction};

/// In order of name, so that two schedulers cannot deadlock.
pub(crate) async fn lock(transaction: &mut Transaction, pools: &BTreeSet<String>) -> Result<()> {
    for pool in pools {
        let sql = "INSERT INTO pools (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = $1";
        sqlx::query(sql).bind(pool).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}
