//! Making and revoking tokens, for admins.

use std::time::Duration;

use howdah_common::{Error, Result, Role};
use howdah_thrift::{from_millis, idl, methods::*};
use jiff::Timestamp;

use crate::client::Client;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Token {
    pub id: String,
    pub user: String,
    pub roles: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked: bool,
    /// Given only by [`Client::create_token`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl TryFrom<idl::Token> for Token {
    type Error = Error;

    fn try_from(token: idl::Token) -> Result<Self> {
        let idl::Token { id, user, roles, created_ms, expires_ms, revoked, secret } = token;
        let expires_at = expires_ms.map(from_millis).transpose()?;
        Ok(Self {
            id,
            user,
            roles,
            created_at: from_millis(created_ms)?,
            expires_at,
            revoked,
            secret,
        })
    }
}

impl Client {
    pub async fn create_token(
        &self,
        user: &str,
        roles: &[Role],
        lifetime: Option<Duration>,
    ) -> Result<Token> {
        let roles = roles.iter().map(Role::to_string).collect();
        let lifetime_ms = lifetime.map(|time| time.as_millis().try_into().unwrap_or(i64::MAX));
        self.call(CREATE_TOKEN, idl::CreateTokenRequest::new(user.into(), roles, lifetime_ms))
            .await?
            .try_into()
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.call(LIST_TOKENS, idl::Empty {})
            .await?
            .tokens
            .into_iter()
            .map(TryInto::try_into)
            .collect()
    }

    pub async fn revoke_token(&self, id: &str) -> Result<()> {
        self.call(REVOKE_TOKEN, idl::TokenRequest::new(id.into())).await?;
        Ok(())
    }
}
