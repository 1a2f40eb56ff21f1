//! What both index drivers ask of a row.

use howdah_common::Result;

use crate::{chunk::rejected, records::Records};

/// OpenSearch's limit. The embedded index shares it, so that a pipeline works on both or neither.
const MAX_ID_BYTES: usize = 512;

pub(super) fn check_ids(records: &Records) -> Result<()> {
    for (row, (id, json)) in (records.first_row..).zip(records.pairs()) {
        if !(1..=MAX_ID_BYTES).contains(&id.len()) {
            let cause = format!("its id is empty, or over {MAX_ID_BYTES} bytes");
            return Err(rejected(row, cause, json));
        }
    }
    Ok(())
}
