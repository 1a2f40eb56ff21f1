//! Both ends of the Thrift service through which other processes' workers reach the coordinator.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use howdah_common::{Error, Kind, Result, durable};
use howdah_net::{Connector, Listener};
use howdah_thrift::{
    Channel, Method, ThriftCall, ThriftReply, ThriftService,
    idl::{Credentials, Empty},
    workers as idl,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use thrift::protocol::TSerializable;
use tokio::sync::Mutex;

use crate::{
    folders::JobFolder,
    protocol::{Assignment, CoordinatorLink, LeaseState, TaskCounters},
    task_id::{TaskAttempt, TaskId, TaskPhase},
};

const TAKE: Method<Empty, idl::Offer> = Method::new("takeTask");
const RENEW: Method<idl::RenewRequest, idl::Renewal> = Method::new("renewLease");
const READ: Method<idl::ReadRequest, idl::Piece> = Method::new("readInput");
const WRITE: Method<idl::WriteRequest, Empty> = Method::new("writeOutput");
const REPORT: Method<idl::ReportRequest, Empty> = Method::new("reportTask");

/// Workers and their gateway share files as well as calls, so they must be of one version.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `HOME/workers.json`, which only the gateway's own account can read. Each start of the gateway
/// makes a new token, and no other listener accepts it.
#[derive(Serialize, Deserialize)]
struct WorkerEndpoint {
    version: String,
    address: String,
    token: String,
}

fn endpoint_path(home: &Path) -> PathBuf {
    home.join("workers.json")
}

pub fn serve(
    coordinator: Arc<dyn CoordinatorLink>,
    home: &Path,
) -> Result<impl Future<Output = ()> + use<>> {
    let listener = Listener::private()?;
    let token = uuid::Uuid::new_v4().simple().to_string();
    let service = Arc::new(WorkerService { coordinator, token: token.clone() });
    let endpoint = WorkerEndpoint { version: VERSION.into(), address: listener.address(), token };
    durable::write_json(&endpoint_path(home), &endpoint)?;
    Ok(howdah_thrift::serve(listener, service))
}

struct WorkerService {
    coordinator: Arc<dyn CoordinatorLink>,
    token: String,
}

#[async_trait]
impl ThriftService for WorkerService {
    async fn answer(&self, call: &ThriftCall) -> Result<Option<ThriftReply>> {
        // Comparing digests takes a time that says nothing of the token.
        if Sha256::digest(call.credentials()?.token) != Sha256::digest(&self.token) {
            return Err(Error::new(
                Kind::Unauthenticated,
                "that is not this gateway's worker token",
            ));
        }
        let link = &self.coordinator;
        match call.name() {
            name if name == TAKE.name => {
                call.handle(TAKE, |_| async move {
                    Ok(idl::Offer { task: link.take().await?.map(encode).transpose()? })
                })
                .await
            }
            name if name == RENEW.name => {
                call.handle(RENEW, |request| async move {
                    let state = link.renew(&request.attempt, request.status).await?;
                    Ok(idl::Renewal { held: state == LeaseState::Held })
                })
                .await
            }
            name if name == READ.name => {
                call.handle(READ, |request| async move {
                    Ok(idl::Piece { data: link.read(&request.attempt).await?.into() })
                })
                .await
            }
            name if name == WRITE.name => {
                call.handle(WRITE, |request| async move {
                    link.write(&request.attempt, request.data.into()).await.map(|()| Empty {})
                })
                .await
            }
            name if name == REPORT.name => {
                call.handle(REPORT, |request| async move {
                    let counters = TaskCounters(request.counters);
                    let outcome = request.fault.map_or(Ok(counters), |fault| Err(fault.into()));
                    link.report(&request.attempt, outcome).await.map(|()| Empty {})
                })
                .await
            }
            _ => Ok(None),
        }
    }
}

fn encode(assignment: Assignment) -> Result<idl::LeasedTask> {
    let TaskAttempt { task, number } = assignment.attempt;
    Ok(idl::LeasedTask {
        attempt: assignment.id,
        attempt_number: number.cast_signed(),
        index: task.index.cast_signed(),
        job_folder: assignment.folder.0.to_string_lossy().into_owned(),
        lease_ms: assignment.lease.as_millis() as i64,
        map_input: assignment.input.as_ref().map(serde_json::to_string).transpose()?,
    })
}

fn decode(leased: idl::LeasedTask) -> Result<Assignment> {
    let phase = if leased.map_input.is_some() { TaskPhase::Map } else { TaskPhase::Reduce };
    let task = TaskId { phase, index: leased.index.cast_unsigned() };
    Ok(Assignment {
        id: leased.attempt,
        attempt: TaskAttempt { task, number: leased.attempt_number.cast_unsigned() },
        folder: JobFolder(leased.job_folder.into()),
        input: leased.map_input.as_deref().map(serde_json::from_str).transpose()?,
        lease: Duration::from_millis(leased.lease_ms.unsigned_abs()),
    })
}

/// Follows the home's gateway across its restarts.
pub struct RemoteLink {
    home: PathBuf,
    connection: Mutex<Option<Arc<GatewayConnection>>>,
}

struct GatewayConnection {
    channel: Channel,
    credentials: Credentials,
}

impl RemoteLink {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), connection: Mutex::default() }
    }

    async fn call<Q: TSerializable, R: TSerializable>(
        &self,
        method: Method<Q, R>,
        request: Q,
    ) -> Result<R> {
        let connection = self.connection().await?;
        let answer = connection.channel.call(method, &connection.credentials, request).await;
        if answer.is_err() {
            *self.connection.lock().await = None;
        }
        answer
    }

    async fn connection(&self) -> Result<Arc<GatewayConnection>> {
        let mut connection = self.connection.lock().await;
        if let Some(connection) = &*connection {
            return Ok(connection.clone());
        }
        let absent =
            || Error::unavailable(format!("no gateway has run on {}", self.home.display()));
        let WorkerEndpoint { version, address, token } =
            durable::read_json(&endpoint_path(&self.home))?.ok_or_else(absent)?;
        if version != VERSION {
            let message = format!("the gateway is Howdah {version}, and this worker is {VERSION}");
            return Err(Error::unavailable(message));
        }
        let channel = Channel::new(Connector::new(&address)?);
        let credentials = Credentials::new(token, None, None, None);
        Ok(connection.insert(Arc::new(GatewayConnection { channel, credentials })).clone())
    }
}

#[async_trait]
impl CoordinatorLink for RemoteLink {
    async fn take(&self) -> Result<Option<Assignment>> {
        self.call(TAKE, Empty {}).await?.task.map(decode).transpose()
    }

    async fn renew(&self, attempt: &str, status: Option<String>) -> Result<LeaseState> {
        let renewal =
            self.call(RENEW, idl::RenewRequest { attempt: attempt.into(), status }).await?;
        Ok(if renewal.held { LeaseState::Held } else { LeaseState::Revoked })
    }

    async fn read(&self, attempt: &str) -> Result<Bytes> {
        Ok(self.call(READ, idl::ReadRequest { attempt: attempt.into() }).await?.data.into())
    }

    async fn write(&self, attempt: &str, bytes: Bytes) -> Result<()> {
        let request = idl::WriteRequest { attempt: attempt.into(), data: bytes.into() };
        self.call(WRITE, request).await?;
        Ok(())
    }

    async fn report(&self, attempt: &str, outcome: Result<TaskCounters>) -> Result<()> {
        let fault = outcome.as_ref().err().cloned().map(Into::into);
        let counters = outcome.unwrap_or_default().0;
        self.call(REPORT, idl::ReportRequest { attempt: attempt.into(), counters, fault }).await?;
        Ok(())
    }
}
