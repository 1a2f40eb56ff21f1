//! The `tokens` table.

use std::collections::BTreeSet;

use howdah_common::{Result, Role};
use jiff::Timestamp;

use super::database::{Registry, database_error};

#[derive(Clone)]
pub struct TokenRow {
    pub id: String,
    pub user: String,
    pub roles: BTreeSet<Role>,
    pub created_ms: i64,
    pub expires_ms: Option<i64>,
    pub revoked_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revocation {
    /// Now, or earlier.
    Revoked,
    NoSuchToken,
}

#[derive(sqlx_macros::FromRow)]
struct TokenColumns {
    id: String,
    user: String,
    roles: String,
    created_ms: i64,
    expires_ms: Option<i64>,
    revoked_ms: Option<i64>,
}

macro_rules! select_tokens {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT id, user, roles, created_ms, expires_ms, revoked_ms FROM tokens ",
            $rest
        ))
    };
}

fn decode(rows: sqlx::Result<Vec<TokenColumns>>) -> Result<Vec<TokenRow>> {
    let decode_one = |TokenColumns { id, user, roles, created_ms, expires_ms, revoked_ms }| {
        let roles = serde_json::from_str(&roles)?;
        Ok(TokenRow { id, user, roles, created_ms, expires_ms, revoked_ms })
    };
    rows.map_err(database_error)?.into_iter().map(decode_one).collect()
}

impl Registry {
    pub async fn insert_token(&self, token: &TokenRow, sha256: &str) -> Result<()> {
        let insert = "INSERT INTO tokens (id, sha256, user, roles, created_ms, expires_ms)
                      VALUES (?, ?, ?, ?, ?, ?)";
        sqlx::query(insert)
            .bind(&token.id)
            .bind(sha256)
            .bind(&token.user)
            .bind(serde_json::to_string(&token.roles)?)
            .bind(token.created_ms)
            .bind(token.expires_ms)
            .execute(&self.writer)
            .await
            .map_err(database_error)?;
        Ok(())
    }

    pub async fn token(&self, sha256: &str) -> Result<Option<TokenRow>> {
        Ok(decode(select_tokens!("WHERE sha256 = ?").bind(sha256).fetch_all(&self.readers).await)?
            .pop())
    }

    pub async fn tokens_of(&self, user: &str) -> Result<Vec<TokenRow>> {
        decode(select_tokens!("WHERE user = ?").bind(user).fetch_all(&self.readers).await)
    }

    pub async fn tokens(&self) -> Result<Vec<TokenRow>> {
        decode(select_tokens!("ORDER BY created_ms").fetch_all(&self.readers).await)
    }

    pub async fn revoke_token(&self, id: &str) -> Result<Revocation> {
        let update =
            sqlx::query("UPDATE tokens SET revoked_ms = coalesce(revoked_ms, ?) WHERE id = ?")
                .bind(Timestamp::now().as_millisecond())
                .bind(id);
        let found = update.execute(&self.writer).await.map_err(database_error)?.rows_affected();
        Ok(if found == 1 { Revocation::Revoked } else { Revocation::NoSuchToken })
    }
}
