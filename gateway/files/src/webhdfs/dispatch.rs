//! Sends each request to the code for its operation.

use howdah_common::Error;

use super::{
    answer::WebHdfsResult, content, emulation, name_node::pass_on, parameters::operation, status,
    token,
};
use crate::{body::RequestBody, call::FileCall};

pub async fn serve(call: FileCall, content: RequestBody) -> WebHdfsResult {
    match operation(&call)? {
        "OPEN" | "GETFILECHECKSUM" if call.flag("noredirect")? == Some(true) => {
            content::second_step(&call)
        }
        "OPEN" => content::open(&call).await,
        "CREATE" => content::create(&call, content).await,
        "APPEND" => content::append(&call, content).await,
        "GETFILESTATUS" => status::of_one(&call).await,
        "LISTSTATUS" => status::list(call).await,
        "LISTSTATUS_BATCH" => status::list_batch(&call).await,
        "GETDELEGATIONTOKEN" => token::issue(&call),
        "RENEWDELEGATIONTOKEN" => token::renew(),
        "CANCELDELEGATIONTOKEN" => {
            Err(Error::unsupported("a delegation token cannot be cancelled")
                .hint("revoke the token that it was made from, with `howdah token revoke`")
                .into())
        }
        operation => match pass_on(&call).await? {
            Some(response) => Ok(response),
            None => emulation::serve(&call, operation).await,
        },
    }
}
