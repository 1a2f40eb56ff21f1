//! The `tokens` table.

use std::collections::BTreeSet;

use howdah_common::{Result, Role};
use jiff::Timestamp;

use super::{Registry, database_error};
use crate::tokens::Standing;

#[derive(Clone)]
pub struct TokenRow {
    pub id: String,
    pub user: String,
    pub roles: BTreeSet<Role>,
    pub created_ms: i64,
    pub expires_ms: Option<i64>,
    pub revoked_ms: Option<i64>,
}

type Columns = (String, String, String, i64, Option<i64>, Option<i64>);

macro_rules! select_tokens {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT id, user, roles, created_ms, expires_ms, revoked_ms FROM tokens ",
            $rest
        ))
    };
}

fn decode(rows: sqlx::Result<Vec<Columns>>) -> Result<Vec<TokenRow>> {
    let decode_one = |(id, user, roles, created_ms, expires_ms, revoked_ms): Columns| {
        Ok(TokenRow {
            id,
            user,
            roles: serde_json::from_str(&roles)?,
            created_ms,
            expires_ms,
            revoked_ms,
        })
    };
    rows.map_err(database_error)?.into_iter().map(decode_one).collect()
}

impl Registry {
    pub async fn insert_token(&self, token: &TokenRow, sha256: &str) -> Result<()> {
        sqlx::query("INSERT INTO tokens (id, sha256, user, roles, created_ms, expires_ms) VALUES (?, ?, ?, ?, ?, ?)")
            .bind(&token.id)
            .bind(sha256)
            .bind(&token.user)
            .bind(serde_json::to_string(&token.roles)?)
            .bind(token.created_ms)
            .bind(token.expires_ms)
            .execute(&self.writer)
            .await
            .map(drop)
            .map_err(database_error)
    }

    pub async fn token(&self, sha256: &str) -> Result<Option<TokenRow>> {
        Ok(decode(select_tokens!("WHERE sha256 = ?").bind(sha256).fetch_all(&self.readers).await)?
            .pop())
    }

    pub async fn standing_of(&self, user: &str) -> Result<Standing> {
        let rows = select_tokens!("WHERE user = ?").bind(user).fetch_all(&self.readers).await;
        Ok(Standing { user: user.into(), tokens: decode(rows)? })
    }

    pub async fn tokens(&self) -> Result<Vec<TokenRow>> {
        decode(select_tokens!("ORDER BY created_ms").fetch_all(&self.readers).await)
    }

    /// Whether there is such a token.
    pub async fn revoke_token(&self, id: &str) -> Result<bool> {
        let update =
            sqlx::query("UPDATE tokens SET revoked_ms = coalesce(revoked_ms, ?) WHERE id = ?")
                .bind(Timestamp::now().as_millisecond())
                .bind(id);
        Ok(update.execute(&self.writer).await.map_err(database_error)?.rows_affected() == 1)
    }
}
