//! The blocks of a file that has none. MapReduce and Spark ask for them to split their input.

use std::ops::Range;

use serde_json::{Value, json};

use super::{
    answer::{WebHdfsError, WebHdfsResult, answer},
    content,
};
use crate::call::FileCall;

pub async fn locations(call: &FileCall) -> WebHdfsResult {
    let (_, blocks) = length_and_blocks(call).await?;
    let address = content::host(call)?;
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let blocks = blocks.iter().map(|block| {
        json!({
            "cachedHosts": [],
            "corrupt": false,
            "hosts": [host],
            "length": block.end - block.start,
            "names": [address],
            "offset": block.start,
            "storageTypes": ["DISK"],
            "topologyPaths": [format!("/default-rack/{address}")],
        })
    });
    Ok(answer("BlockLocations", json!({ "BlockLocation": blocks.collect::<Vec<_>>() })))
}

/// The form that clients before Hadoop 3.4 ask for.
pub async fn located(call: &FileCall) -> WebHdfsResult {
    let (length, blocks) = length_and_blocks(call).await?;
    let blocks = blocks.iter().map(|block| {
        let bytes = block.end - block.start;
        json!({
            "block": { "blockId": 0, "blockPoolId": "", "generationStamp": 0, "numBytes": bytes },
            "cachedLocations": [],
            "isCorrupt": false,
            "locations": [],
            "startOffset": block.start,
        })
    });
    let located = json!({
        "fileLength": length,
        "isLastBlockComplete": true,
        "isUnderConstruction": false,
        "lastLocatedBlock": Value::Null,
        "locatedBlocks": blocks.collect::<Vec<_>>(),
    });
    Ok(answer("LocatedBlocks", located))
}

/// Only the blocks that the call's `offset` and `length` touch.
async fn length_and_blocks(call: &FileCall) -> Result<(u64, Vec<Range<u64>>), WebHdfsError> {
    let offset = call.number::<u64>("offset")?.unwrap_or(0);
    let end = offset.saturating_add(call.number("length")?.unwrap_or(u64::MAX));
    let (file, _) = call.read(0..0).await.map_err(|it| WebHdfsError::of_content(it, &call.path))?;
    let starts = (0..end.min(file.length)).step_by(file.block_size.max(1) as usize);
    let blocks = starts.map(|start| start..file.length.min(start + file.block_size));
    Ok((file.length, blocks.filter(|block| block.end > offset).collect()))
}
