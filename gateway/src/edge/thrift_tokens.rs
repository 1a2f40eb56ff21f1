//! The `Gateway` service's methods for tokens.

use howdah_common::{Caller, Error, Result, Role};
use howdah_thrift::{
    ThriftCall, ThriftReply, idl,
    methods::{CREATE_TOKEN, LIST_TOKENS, REVOKE_TOKEN},
};

use super::{audit::audit, state::EdgeState};
use crate::{registry::TokenRow, tokens::IssuedToken};

pub async fn dispatch(
    edge: &EdgeState,
    call: &ThriftCall,
    caller: &Caller,
) -> Result<Option<ThriftReply>> {
    match call.name() {
        "createToken" => call.handle(CREATE_TOKEN, |request| create(edge, caller, request)).await,
        "listTokens" => {
            call.handle(LIST_TOKENS, async |_| {
                let tokens = edge.registry.tokens().await?.into_iter();
                Ok(idl::TokenList::new(tokens.map(|token| describe(token, None)).collect()))
            })
            .await
        }
        "revokeToken" => {
            call.handle(REVOKE_TOKEN, async |token| {
                audit(caller, "revokeToken", &token.id);
                edge.tokens.revoke(&token.id).await?;
                Ok(idl::Empty {})
            })
            .await
        }
        _ => Ok(None),
    }
}

async fn create(
    edge: &EdgeState,
    caller: &Caller,
    request: idl::CreateTokenRequest,
) -> Result<idl::Token> {
    let roles = request.roles.iter().map(|role| parse_role(role)).collect::<Result<_>>()?;
    let IssuedToken { token, secret } =
        edge.tokens.create(request.user, roles, request.lifetime_ms).await?;
    let subject = format!("{} for {} as {}", token.id, token.user, request.roles.join(","));
    audit(caller, "createToken", &subject);
    Ok(describe(token, Some(secret)))
}

fn parse_role(role: &str) -> Result<Role> {
    role.parse().map_err(|_| {
        Error::invalid(format!("`{role}` is not a role"))
            .hint("use read, write, jobs, exec or admin")
    })
}

fn describe(token: TokenRow, secret: Option<String>) -> idl::Token {
    let TokenRow { id, user, roles, created_ms, expires_ms, revoked_ms } = token;
    let roles = roles.iter().map(Role::to_string).collect();
    idl::Token { id, user, roles, created_ms, expires_ms, revoked: revoked_ms.is_some(), secret }
}
