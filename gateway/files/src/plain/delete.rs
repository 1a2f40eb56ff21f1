//! `DELETE` of a file or a folder.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use howdah_common::{Error, Kind, Removal, Result};
use howdah_store::DeleteOptions;

use super::conditions::{ConditionOutcome, Preconditions};
use crate::call::FileCall;

pub async fn serve(call: &FileCall) -> Result<Response> {
    let path = &call.path;
    let recursive = call.flag("recursive")?.unwrap_or(false);
    if path.is_root() {
        return Err(Error::invalid("the root folder cannot be deleted"));
    }
    let conditions = Preconditions::of(call);
    if !conditions.is_empty()
        && conditions.judge(call.find(path).await?.as_ref()) != ConditionOutcome::Proceed
    {
        return Ok(conditions.refusal(path));
    }
    let skip_trash = call.flag("skip_trash")?.unwrap_or(false);
    match call.gate.delete(&call.caller, path, DeleteOptions { recursive, skip_trash }).await {
        Ok(Removal::Trashed(_) | Removal::ForGood) => Ok(StatusCode::NO_CONTENT.into_response()),
        Ok(Removal::Nothing) => Err(Error::not_found(format!("`{path}` does not exist"))),
        Err(error) if error.kind == Kind::NotEmpty => {
            Err(error.hint("add `?recursive=true` to delete all that it holds"))
        }
        Err(error) => Err(error),
    }
}
