//! A statement that the server has accepted: its state, its log and its rows.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use howdah_common::{Error, Result};

use super::{
    answer::{HiveRefusal, text},
    connection::HiveConnection,
    idl::{
        FETCH_LOG, FETCH_ROWS, FetchDirection, FetchReply, FetchRequest, MetadataReply,
        OperationHandle, OperationRequest, OperationState, OperationStatusReply, Status,
        StatusReply,
    },
    rows,
};

const BATCH_ROWS: i64 = 1000;
/// The class of SQL states for a statement that is wrong, or not allowed.
const COMPILE_ERROR_CLASS: &str = "42";

#[derive(Clone)]
pub struct Operation {
    connection: Arc<HiveConnection>,
    handle: OperationHandle,
}

pub enum StatementState {
    Running,
    Finished { has_rows: bool },
    Cancelled,
    Failed(HiveRefusal),
}

impl Operation {
    pub(super) fn new(connection: Arc<HiveConnection>, handle: OperationHandle) -> Self {
        Self { connection, handle }
    }

    /// The server holds the call for a few seconds while the statement runs.
    pub async fn state(&self) -> Result<StatementState> {
        let reply: OperationStatusReply =
            self.connection.call("GetOperationStatus", self.request()).await?;
        check(reply.status.as_ref())?;
        let failed = |message| {
            let in_compiling = text(reply.sql_state.as_deref()).starts_with(COMPILE_ERROR_CLASS);
            StatementState::Failed(HiveRefusal { message, in_compiling })
        };
        Ok(match reply.state {
            Some(
                OperationState::INITIALIZED | OperationState::PENDING | OperationState::RUNNING,
            ) => StatementState::Running,
            Some(OperationState::FINISHED) => {
                let has_rows = reply.has_rows.or(self.handle.has_rows).unwrap_or(false);
                StatementState::Finished { has_rows }
            }
            Some(OperationState::CANCELLED) => StatementState::Cancelled,
            Some(OperationState::FAILED) => failed(text(reply.message.as_deref())),
            Some(OperationState::TIMED_OUT) => {
                failed("it ran past the server's `hive.query.timeout.seconds`".into())
            }
            _ => return Err(Error::unavailable("HiveServer2 no longer knows the statement")),
        })
    }

    /// The lines that Hive has logged since the last call; none where it keeps no such log.
    pub async fn log(&self) -> Result<Vec<String>> {
        let reply = self.fetch(FETCH_LOG).await?;
        if HiveRefusal::in_status(reply.status.as_ref()).is_some() {
            return Ok(Vec::new());
        }
        Ok(rows::lines(reply))
    }

    pub async fn schema(&self) -> Result<SchemaRef> {
        let reply: MetadataReply =
            self.connection.call("GetResultSetMetadata", self.request()).await?;
        check(reply.status.as_ref())?;
        Ok(rows::schema(reply))
    }

    /// Only an empty batch shows the end: the server always claims to have no more rows.
    pub async fn next_rows(&self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let reply = self.fetch(FETCH_ROWS).await?;
        check(reply.status.as_ref())?;
        rows::batch(reply, schema)
    }

    /// Only [`Self::state`] tells whether it worked: the statement may just have ended.
    pub async fn cancel(&self) -> Result<()> {
        self.connection.call::<StatusReply>("CancelOperation", self.request()).await?;
        Ok(())
    }

    pub async fn close(&self) -> Result<()> {
        let reply: StatusReply = self.connection.call("CloseOperation", self.request()).await?;
        check(reply.status.as_ref())
    }

    async fn fetch(&self, content: i16) -> Result<FetchReply> {
        let request = FetchRequest {
            operation: self.handle.clone(),
            direction: FetchDirection::FORWARD,
            max_rows: BATCH_ROWS,
            content,
        };
        self.connection.call("FetchResults", request).await
    }

    fn request(&self) -> OperationRequest {
        OperationRequest { operation: self.handle.clone() }
    }
}

fn check(status: Option<&Status>) -> Result<()> {
    match HiveRefusal::in_status(status) {
        Some(refusal) => Err(refusal.into()),
        None => Ok(()),
    }
}
