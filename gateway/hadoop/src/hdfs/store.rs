//! Each operation of the store, through the native client or else through WebHDFS.

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{
    Attributes, Caller, Error, FileStatus, Kind, Listing, Result, Role, STICKY, StorePath, Summary,
};
use howdah_store::{
    AclGrant, ByteStream, Deletion, ExtendedStatus, FileAccess, FileContent, HadoopOps, IfExists,
    NameNode, NameNodeReply, Store, Truncation, WriteOptions, find, require_own,
};
use jiff::Timestamp;

use super::{
    acl,
    drafts::DraftLedger,
    key_relay::KeyRelay,
    kms::Kms,
    open::HdfsOpen,
    read::ReadAhead,
    session::{HdfsSession, HdfsSessions},
    status::{file_status, is_listed, status_of},
    web::WebHdfs,
    write::{HdfsWrite, NewMode},
    zones::Zones,
};
use crate::{
    rest::RestClient,
    site::{HadoopSite, NameService},
    time_zone::ClusterTimeZone,
};

const SWEEP_EVERY: Duration = Duration::from_secs(10);

pub struct Hdfs {
    sessions: Arc<HdfsSessions>,
    web: Arc<WebHdfs>,
    zones: Zones,
    umask: u16,
    /// `fs.trash.interval`, as the site's files have it.
    trash_minutes: u64,
    read_ahead: ReadAhead,
    drafts: DraftLedger,
    pub(crate) time_zone: ClusterTimeZone,
}

impl Hdfs {
    pub(crate) fn new(
        site: &HadoopSite,
        service: NameService,
        rest: &RestClient,
        home: &Path,
    ) -> Result<Self> {
        let web = Arc::new(WebHdfs::new(rest, &service));
        let keys = KeyRelay::new(Kms::new(site, rest, &web));
        let sessions = Arc::new(HdfsSessions::new(site, service, rest.login().cloned(), keys));
        let time_zone = ClusterTimeZone::new(rest, sessions.service.web.clone());
        let umask = site.get("fs.permissions.umask-mode").map_or(Ok(0o022), |mode| umask(&mode))?;
        Ok(Self {
            sessions,
            zones: Zones::new(site, web.clone()),
            web,
            umask,
            trash_minutes: site.parsed("fs.trash.interval").unwrap_or(0),
            read_ahead: ReadAhead::new(),
            drafts: DraftLedger::new(home),
            time_zone,
        })
    }

    /// Deletes abandoned drafts, now and for as long as the store is in use.
    pub(crate) fn keep_sweeping(&self) {
        let drafts = self.drafts.clone();
        let sessions = Arc::downgrade(&self.sessions);
        tokio::spawn(async move {
            while let Some(sessions) = sessions.upgrade() {
                if let Err(error) = drafts.sweep(&sessions).await {
                    tracing::debug!(%error, "drafts wait for the next sweep");
                }
                drop(sessions);
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        });
    }

    pub(crate) fn service(&self) -> &NameService {
        &self.sessions.service
    }

    pub(crate) fn zones(&self) -> &Zones {
        &self.zones
    }

    /// Whether `user` could be given a zone's keys. `None` on a cluster with no KMS.
    pub(crate) async fn check_keys(&self, user: &str) -> Option<Result<String>> {
        let check = async {
            // Only making a client shows whether it can use the relay.
            self.sessions.open(user)?;
            self.sessions.keys.provider(user)?;
            let url = self.sessions.keys.kms()?.ping(user).await?;
            Ok(format!("answers for `{user}` at {url}"))
        };
        // Where that cannot be told, the check of WebHDFS says why.
        if self.zones.may_exist(user).await.unwrap_or(false) { Some(check.await) } else { None }
    }

    /// The URL at which the NameNode's WebHDFS answers.
    pub(crate) async fn ping_web(&self, user: &str) -> Result<&str> {
        self.web.ping(user).await.map(|()| self.web.active_url())
    }

    fn session(&self, caller: &Caller) -> Result<HdfsSession> {
        self.sessions.open(&caller.user)
    }

    fn opening<'a>(
        &'a self,
        caller: &Caller,
        path: &'a StorePath,
        range: Range<u64>,
    ) -> Result<HdfsOpen<'a>> {
        let session = self.session(caller)?;
        Ok(HdfsOpen { session, web: &self.web, read_ahead: &self.read_ahead, path, range })
    }

    fn writing(&self, caller: &Caller, path: &StorePath) -> Result<HdfsWrite> {
        Ok(HdfsWrite { session: self.session(caller)?, web: self.web.clone(), path: path.clone() })
    }

    /// With no `permission` the NameNode gets `usual` whole too, which a default ACL goes by.
    fn mode(&self, permission: Option<u16>, usual: u16) -> NewMode {
        NewMode {
            bits: permission.unwrap_or(usual).into(),
            needs_setting: permission.is_some_and(|bits| bits & (self.umask | STICKY) != 0),
        }
    }

    /// HDFS lets a rename replace what the sticky bit keeps its caller from deleting.
    async fn check_replacing(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        if caller.has(Role::Admin) {
            return Ok(());
        }
        let is_own = |it: &FileStatus| require_own(caller, it).is_ok();
        let old = find(self, caller, path).await?.filter(|old| !is_own(old));
        let Some((old, parent)) = old.zip(path.parent()) else { return Ok(()) };
        let parent = self.status(caller, &parent).await?;
        if parent.permission & STICKY == 0 || is_own(&parent) {
            return Ok(());
        }
        let message = format!("`{path}` is `{}`'s, and lies in a sticky folder", old.owner);
        Err(Error::new(Kind::PermissionDenied, message).hint("choose another name"))
    }
}

#[async_trait]
impl Store for Hdfs {
    fn uri(&self, path: &StorePath) -> String {
        format!("{}{path}", self.service().uri)
    }

    async fn status(&self, caller: &Caller, path: &StorePath) -> Result<FileStatus> {
        status_of(&self.session(caller)?, path).await
    }

    async fn check_access(
        &self,
        caller: &Caller,
        path: &StorePath,
        access: FileAccess,
    ) -> Result<()> {
        self.web.check_access(&caller.user, path, access).await
    }

    async fn list(
        &self,
        caller: &Caller,
        path: &StorePath,
        start_after: &str,
        limit: usize,
    ) -> Result<Listing> {
        // The native client has no cursor and no count of what remains.
        if start_after.is_empty() {
            let session = self.session(caller)?;
            let first_page = || {
                let entries = session.client.list_status_iter(path.as_str(), false).into_stream();
                entries.take(limit.saturating_add(1)).try_collect::<Vec<_>>()
            };
            let entries = session.call(path, first_page).await?;
            if entries.len() <= limit {
                let mut entries: Vec<_> =
                    entries.into_iter().map(file_status).collect::<Result<_>>()?;
                entries.retain(is_listed);
                return Ok(Listing { entries, remaining: 0 });
            }
        }
        self.web.list(&caller.user, path, start_after, limit).await
    }

    async fn change_marks(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        self.web.file_ids(&caller.user, path).await
    }

    async fn make_folders(
        &self,
        caller: &Caller,
        path: &StorePath,
        permission: Option<u16>,
    ) -> Result<()> {
        let session = self.session(caller)?;
        let mode = self.mode(permission, 0o777);
        // A folder that exists keeps its mode.
        let is_to_set = mode.needs_setting && find(self, caller, path).await?.is_none();
        session.call(path, || session.client.mkdirs(path.as_str(), mode.bits, true)).await?;
        if is_to_set {
            session.call(path, || session.client.set_permission(path.as_str(), mode.bits)).await?;
        }
        Ok(())
    }

    async fn read(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        self.opening(caller, path, range)?.with_status().await
    }

    async fn read_content(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<FileContent> {
        self.opening(caller, path, range)?.content().await
    }

    async fn write(
        &self,
        caller: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()> {
        if options.overwrite {
            self.check_replacing(caller, path).await?;
        }
        let mode = self.mode(options.permission, 0o666);
        self.writing(caller, path)?.replace(content, self.drafts.clone(), options, mode).await
    }

    async fn commit(
        &self,
        caller: &Caller,
        draft: &StorePath,
        target: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        self.rename(caller, draft, target, if_exists == IfExists::Replace).await
    }

    async fn delete(&self, caller: &Caller, path: &StorePath, recursive: bool) -> Result<Deletion> {
        let session = self.session(caller)?;
        match session.call(path, || session.client.delete(path.as_str(), recursive)).await {
            Ok(true) => Ok(Deletion::Deleted),
            Ok(false) => Ok(Deletion::Nothing),
            Err(error) if error.kind == Kind::NotADirectory => Ok(Deletion::Nothing),
            Err(error) => Err(error),
        }
    }

    async fn summary(&self, caller: &Caller, path: &StorePath) -> Result<Summary> {
        let session = self.session(caller)?;
        let total =
            session.call(path, || session.client.get_content_summary(path.as_str())).await?;
        Ok(Summary {
            files: total.file_count,
            folders: total.directory_count,
            length: total.length,
            space_used: total.space_consumed,
        })
    }

    async fn time_zone(&self, caller: &Caller) -> Result<Option<String>> {
        Ok(Some(self.time_zone.name(&caller.user).await?.clone()))
    }

    async fn trash_interval(&self, caller: &Caller, _path: &StorePath) -> Result<Duration> {
        let minutes = self.web.trash_minutes(&caller.user).await?;
        Ok(Duration::from_secs(minutes.max(self.trash_minutes).saturating_mul(60)))
    }

    fn hadoop_ops(&self) -> Option<&dyn HadoopOps> {
        Some(self)
    }
}

#[async_trait]
impl HadoopOps for Hdfs {
    async fn append(&self, caller: &Caller, path: &StorePath, content: ByteStream) -> Result<()> {
        self.writing(caller, path)?.append(content).await
    }

    async fn rename(
        &self,
        caller: &Caller,
        from: &StorePath,
        to: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        if overwrite {
            self.check_replacing(caller, to).await?;
        }
        let session = self.session(caller)?;
        session.call(from, || session.client.rename(from.as_str(), to.as_str(), overwrite)).await
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()> {
        let Attributes { permission, owner, group, replication, modified, accessed } = attributes;
        let session = self.session(caller)?;
        let client = &session.client;
        let name = path.as_str();
        if let Some(replication) = replication
            && !session.call(path, || client.set_replication(name, replication.into())).await?
        {
            // False stands for both a folder, which is no error, and a missing file.
            self.status(caller, path).await?;
        }
        if modified.is_some() || accessed.is_some() {
            // HDFS reads -1 as "leave it".
            let millis = |time: Option<Timestamp>| time.map_or(-1, |t| t.as_millisecond()) as u64;
            session
                .call(path, || client.set_times(name, millis(modified), millis(accessed)))
                .await?;
        }
        if let Some(permission) = permission {
            session.call(path, || client.set_permission(name, permission.into())).await?;
        }
        if owner.is_some() || group.is_some() {
            session
                .call(path, || client.set_owner(name, owner.as_deref(), group.as_deref()))
                .await?;
        }
        Ok(())
    }

    async fn truncate(&self, caller: &Caller, path: &StorePath, length: u64) -> Result<Truncation> {
        self.web.truncate(&caller.user, path, length).await
    }

    async fn concat(&self, caller: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        howdah_store::check_concat(path, sources)?;
        self.web.concat(&caller.user, path, sources).await
    }

    fn name_node(&self) -> Option<&dyn NameNode> {
        Some(self)
    }
}

#[async_trait]
impl NameNode for Hdfs {
    async fn extended_status(&self, caller: &Caller, path: &StorePath) -> Result<ExtendedStatus> {
        // The library drops the status's flags, so the ACL takes a call of its own.
        let session = self.session(caller)?;
        let acl = session.call(path, || session.client.get_acl_status(path.as_str()));
        let (status, acl) = tokio::join!(self.status(caller, path), acl);
        // It fails where ACLs are turned off.
        let has_acl = acl.is_ok_and(|acl| !acl.entries.is_empty());
        Ok(ExtendedStatus { status: status?, has_acl })
    }

    async fn grant(&self, caller: &Caller, path: &StorePath, grants: &[AclGrant]) -> Result<()> {
        acl::grant(&self.session(caller)?, path, grants).await
    }

    async fn revoke(&self, caller: &Caller, path: &StorePath, user: &str) -> Result<()> {
        acl::revoke(&self.session(caller)?, path, user).await
    }

    async fn pass_on(
        &self,
        caller: &Caller,
        path: &StorePath,
        method: &str,
        parameters: &[(&str, &str)],
    ) -> Result<NameNodeReply> {
        let method = method.parse().map_err(Error::internal)?;
        self.web.pass_on(&caller.user, path, method, parameters).await
    }
}

/// Hadoop takes octal, as in `027`, or the rights that remain, as in `u=rwx,g=rx,o=`.
fn umask(text: &str) -> Result<u16> {
    let rights = |clause: &str| {
        let (who, what) = clause.trim().split_once('=')?;
        let bits = |text: &str, letters: &str, values: [u16; 4]| {
            text.chars().try_fold(0, |all, letter| Some(all | values[letters.find(letter)?]))
        };
        Some(bits(who, "ugoa", [0o100, 0o10, 1, 0o111])? * bits(what, "rwx", [4, 2, 1, 0])?)
    };
    let symbolic = || text.split(',').try_fold(0o777, |mask, clause| Some(mask & !rights(clause)?));
    u16::from_str_radix(text, 8).ok().or_else(symbolic).ok_or_else(|| {
        Error::invalid(format!("`fs.permissions.umask-mode` is `{text}`, which is not a umask"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        assert_eq!(umask("027").unwrap(), 0o027);
        assert_eq!(umask("u=rwx,g=rx,o=").unwrap(), 0o027);
        assert!(umask("u=q").is_err());
    }
}
