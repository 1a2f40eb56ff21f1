//! The `Gateway` service: who may call what, and the methods for jobs and tokens.

use std::time::Duration;

use async_trait::async_trait;
use howdah_common::{Caller, Error, Result, Role, StorePath};
use howdah_thrift::{Call, Reply, Service, idl, methods::*, unsigned};

use crate::{
    Core,
    jobs::UserFolder,
    registry::{Request, TokenRow},
    tokens::Claim,
};

/// `None` for a method that any token may call. What is not listed takes an admin.
fn role_for(method: &str) -> Option<Role> {
    Some(match method {
        "getInfo" => return None,
        "getFileStatus" | "listFiles" | "globFiles" | "readFile" | "getSummary" | "fetchRows"
        | "getJob" | "findJob" | "waitJob" | "readJobLog" | "listJobs" | "getTrashUsage"
        | "identifyFiles" => Role::Read,
        "makeFolders" | "writeFile" | "appendFile" | "renameFile" | "copyFile"
        | "replaceFolder" | "deleteFile" | "setAttributes" | "safeDelete" | "safeRename"
        | "safeCopy" | "safeReplace" | "expungeTrash" | "makeUserFolder" => Role::Write,
        "submitJob" | "checkJob" | "killJob" | "killJobByKey" => Role::Jobs,
        _ => Role::Admin,
    })
}

#[async_trait]
impl Service for Core {
    async fn answer(&self, call: &Call) -> Result<Option<Reply>> {
        let answer = async {
            let idl::Credentials { token: secret, act_as, roles, vouch } = call.credentials()?;
            let claim = Claim { secret, act_as, roles, vouches: vouch.unwrap_or(false) };
            let caller = self.tokens.authenticate(&claim).await?;
            role_for(call.name()).map_or(Ok(()), |role| caller.require(role))?;
            match self.dispatch(call, &caller, claim.vouches).await {
                Err(error) => Err(self.parts.gate.trash().explain(&caller, error).await),
                answer => answer,
            }
        };
        let answer = answer.await;
        let outcome = answer.as_ref().map_or_else(|error| error.kind.to_string(), |_| "ok".into());
        self.metrics.thrift_calls.get_or_create(&vec![("outcome", outcome)]).inc();
        answer
    }
}

/// Records a change that `caller` asks for, before it is tried.
pub fn audit(caller: &Caller, action: &str, subject: &str) {
    tracing::info!(target: "audit", user = caller.user, action, subject);
}

/// `value`, or `default`, and no more than `most`.
pub fn bounded(value: Option<i32>, field: &str, default: u32, most: u32) -> Result<u32> {
    Ok(value.map_or(Ok(default), |value| unsigned(value, field))?.min(most))
}

fn poll_time(millis: Option<i32>, field: &str, default: u32) -> Result<Duration> {
    Ok(Duration::from_millis(bounded(millis, field, default, 60_000)?.into()))
}

impl Core {
    async fn dispatch(
        &self,
        call: &Call,
        caller: &Caller,
        is_vouched: bool,
    ) -> Result<Option<Reply>> {
        let jobs = &self.jobs;
        match call.name() {
            "getInfo" => call.handle(GET_INFO, async |_| Ok(self.info(caller))).await,
            "fetchRows" => {
                call.handle(FETCH_ROWS, |request| self.fetch_rows(caller, request)).await
            }
            "submitJob" => {
                call.handle(
                    SUBMIT_JOB,
                    async |idl::SubmitRequest { request_key, job, registry_id }| {
                        audit(caller, "submitJob", &request_key);
                        let request =
                            Request { caller: caller.clone(), job: job.try_into()?, is_vouched };
                        Ok(jobs.submit(request, &request_key, registry_id.as_deref()).await?.into())
                    },
                )
                .await
            }
            "checkJob" => {
                call.handle(CHECK_JOB, async |job| {
                    jobs.check(caller, &job.try_into()?).await.map(|()| idl::Empty {})
                })
                .await
            }
            "makeUserFolder" => {
                call.handle(MAKE_USER_FOLDER, async |_| {
                    let (_, folder) = UserFolder::make(&*self.parts.store, caller).await?;
                    Ok(folder.into())
                })
                .await
            }
            "getJob" => {
                call.handle(GET_JOB, async |job| Ok(jobs.get(caller, &job.id).await?.into())).await
            }
            "findJob" => {
                call.handle(FIND_JOB, async |key| {
                    Ok(jobs
                        .find(caller, &key.request_key, key.registry_id.as_deref())
                        .await?
                        .into())
                })
                .await
            }
            "waitJob" => {
                call.handle(WAIT_JOB, async |wait| {
                    let limit = poll_time(wait.timeout_ms, "timeout_ms", 30_000)?;
                    Ok(jobs
                        .wait(caller, &wait.id, wait.seen_version.map(i64::cast_unsigned), limit)
                        .await?
                        .into())
                })
                .await
            }
            "readJobLog" => {
                call.handle(READ_JOB_LOG, async |read| {
                    let wait = poll_time(read.wait_ms, "wait_ms", 0)?;
                    let chunk =
                        jobs.read_log(caller, &read.id, read.offset.unwrap_or(0), wait).await?;
                    Ok(idl::LogChunk::new(chunk.bytes, chunk.next_offset as i64, chunk.finished))
                })
                .await
            }
            "listJobs" => {
                call.handle(LIST_JOBS, async |query| {
                    let state = query.state.map(TryInto::try_into).transpose()?;
                    let limit = bounded(query.limit, "limit", 100, 1000)?;
                    let found = jobs.list(caller, state, query.before_id.as_deref(), limit).await?;
                    Ok(idl::JobList::new(found.into_iter().map(Into::into).collect()))
                })
                .await
            }
            "killJob" => {
                call.handle(KILL_JOB, async |job| {
                    audit(caller, "killJob", &job.id);
                    Ok(jobs.kill(caller, &job.id).await?.into())
                })
                .await
            }
            "killJobByKey" => {
                call.handle(KILL_JOB_BY_KEY, async |key| {
                    audit(caller, "killJobByKey", &key.request_key);
                    Ok(jobs
                        .kill_by_key(caller, &key.request_key, key.registry_id.as_deref())
                        .await?
                        .into())
                })
                .await
            }
            "createToken" => {
                call.handle(CREATE_TOKEN, |request| self.create_token(caller, request)).await
            }
            "listTokens" => {
                call.handle(LIST_TOKENS, async |_| {
                    let tokens = self.registry.tokens().await?;
                    Ok(idl::TokenList::new(
                        tokens.into_iter().map(|token| describe(token, None)).collect(),
                    ))
                })
                .await
            }
            "revokeToken" => {
                call.handle(REVOKE_TOKEN, async |token| {
                    audit(caller, "revokeToken", &token.id);
                    self.tokens.revoke(&token.id).await.map(|()| idl::Empty {})
                })
                .await
            }
            _ => super::thrift_files::dispatch(&self.parts, call, caller).await,
        }
    }

    fn info(&self, caller: &Caller) -> idl::Info {
        let on_cluster = self.parts.engines.iter().filter(|engine| engine.is_cluster());
        idl::Info {
            version: env!("CARGO_PKG_VERSION").into(),
            registry_id: self.registry.id.clone(),
            user: caller.user.clone(),
            roles: caller.roles.iter().map(Role::to_string).collect(),
            http_port: self.http_port.into(),
            store_uri: self.parts.store.uri(&StorePath::root()),
            cluster_engines: on_cluster.map(|engine| engine.name().into()).collect(),
        }
    }

    async fn create_token(
        &self,
        caller: &Caller,
        request: idl::CreateTokenRequest,
    ) -> Result<idl::Token> {
        let parse = |role: &String| {
            let unknown = |_| {
                Error::invalid(format!("`{role}` is not a role"))
                    .hint("use read, write, jobs, exec or admin")
            };
            role.parse().map_err(unknown)
        };
        let roles = request.roles.iter().map(parse).collect::<Result<_>>()?;
        let (token, secret) = self.tokens.create(request.user, roles, request.lifetime_ms).await?;
        audit(
            caller,
            "createToken",
            &format!("{} for {} as {}", token.id, token.user, request.roles.join(",")),
        );
        Ok(describe(token, Some(secret)))
    }
}

fn describe(token: TokenRow, secret: Option<String>) -> idl::Token {
    let TokenRow { id, user, roles, created_ms, expires_ms, revoked_ms } = token;
    let roles = roles.iter().map(Role::to_string).collect();
    idl::Token { id, user, roles, created_ms, expires_ms, revoked: revoked_ms.is_some(), secret }
}
