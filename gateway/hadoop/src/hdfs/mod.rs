//! The store on HDFS. It speaks HDFS's own protocols, as the user who calls.

mod drafts;
mod errors;
#[cfg(test)]
mod needs_hadoop;
mod read;
mod session;
mod web;
mod window;
mod write;

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use axum::{extract::Request, response::Response};
use drafts::Drafts;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{
    Attributes, Caller, Error, FileKind, FileStatus, Kind, Listing, Result, Role, STICKY,
    StorePath, Summary,
};
use howdah_store::{Access, ByteStream, STAGED_PREFIX, Store, WriteOptions, find, require_own};
use jiff::Timestamp;
use read::ReadAhead;
use session::{Session, Sessions};
pub use web::ESCAPED_IN_PATHS;
use web::WebHdfs;
use write::Write;

use crate::{
    rest::Web,
    site::{NameService, Site},
};

/// The mode bits. Hadoop 2 keeps flags above them.
const MODE: u16 = 0o1777;
const SWEEP_EVERY: Duration = Duration::from_secs(10);

pub struct Hdfs {
    sessions: Arc<Sessions>,
    web: WebHdfs,
    umask: u16,
    /// `fs.trash.interval`, as the site's files have it.
    trash_minutes: u64,
    read_ahead: ReadAhead,
    drafts: Drafts,
}

impl Hdfs {
    pub(crate) fn new(site: &Site, web: &Web, home: &Path) -> Result<Self> {
        let sessions = Arc::new(Sessions::new(site, web.login().cloned())?);
        let web = WebHdfs::new(web, sessions.service.web.clone());
        let umask = site.get("fs.permissions.umask-mode").map_or(Ok(0o022), |mode| umask(&mode))?;
        Ok(Self {
            sessions,
            web,
            umask,
            trash_minutes: site.parsed("fs.trash.interval").unwrap_or(0),
            read_ahead: ReadAhead::default(),
            drafts: Drafts::new(home),
        })
    }

    /// Deletes abandoned drafts, now and for as long as the store is in use.
    pub(crate) fn keep_sweeping(&self) {
        let (drafts, sessions) = (self.drafts.clone(), Arc::downgrade(&self.sessions));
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

    /// The URL at which the NameNode's WebHDFS answers.
    pub(crate) async fn ping_web(&self, user: &str) -> Result<&str> {
        self.web.ping(user).await.map(|()| self.web.active_url())
    }

    fn session(&self, caller: &Caller) -> Result<Session> {
        self.sessions.open(&caller.user)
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
        let session = self.session(caller)?;
        match session.call(path, || session.client.get_file_info(path.as_str())).await {
            Err(error) if error.kind == Kind::NotADirectory => Err(errors::missing(path)),
            status => file_status(status?),
        }
    }

    async fn extended_status(
        &self,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<(FileStatus, bool)> {
        // The library drops the status's flags, so the ACL takes a call of its own.
        let session = self.session(caller)?;
        let acl = session.call(path, || session.client.get_acl_status(path.as_str()));
        let (status, acl) = tokio::join!(self.status(caller, path), acl);
        // It fails where ACLs are turned off.
        Ok((status?, acl.is_ok_and(|acl| !acl.entries.is_empty())))
    }

    async fn check_access(&self, caller: &Caller, path: &StorePath, access: Access) -> Result<()> {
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
        let permission = permission.unwrap_or(0o777 & !self.umask).into();
        session.call(path, || session.client.mkdirs(path.as_str(), permission, true)).await
    }

    async fn read(
        &self,
        caller: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        let session = self.session(caller)?;
        let open = || session.client.read(path.as_str());
        let mut chances = 0..5;
        let (mut status, file) = loop {
            let (status, file) = tokio::join!(self.status(caller, path), session.call(path, open));
            let (status, file) = (status?, file?);
            // They differ when the file was replaced between the two calls, or is being written.
            if status.length == file.file_length() as u64 || chances.next().is_none() {
                break (status, file);
            }
        };
        status.length = file.file_length() as u64;
        let end = range.end.min(status.length);
        let range = range.start.min(end) as usize..end as usize;
        let (session, path) = (session.clone(), path.clone());
        let to_error = move |error| errors::from_transfer(error, &path, session.name_nodes());
        Ok((status, self.read_ahead.stream(file, range).map_err(to_error).boxed()))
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
        let write = Write { session: self.session(caller)?, path: path.clone(), content };
        let permission = options.permission.or(Some(0o666 & !self.umask));
        write
            .replace(
                self.drafts.clone(),
                WriteOptions { permission, ..options },
                0o777 & !self.umask | 0o300,
            )
            .await
    }

    async fn append(&self, caller: &Caller, path: &StorePath, content: ByteStream) -> Result<()> {
        Write { session: self.session(caller)?, path: path.clone(), content }.append().await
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

    async fn delete(&self, caller: &Caller, path: &StorePath, recursive: bool) -> Result<bool> {
        let session = self.session(caller)?;
        match session.call(path, || session.client.delete(path.as_str(), recursive)).await {
            Err(error) if error.kind == Kind::NotADirectory => Ok(false),
            deleted => deleted,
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

    async fn trash_interval(&self, caller: &Caller) -> Result<Duration> {
        let minutes = match self.web.trash_minutes(&caller.user).await {
            // Hadoop 2.8 and older cannot be asked.
            Err(error) if matches!(error.kind, Kind::InvalidArgument | Kind::Unsupported) => 0,
            minutes => minutes?,
        };
        Ok(Duration::from_secs(minutes.max(self.trash_minutes).saturating_mul(60)))
    }

    async fn set_attributes(
        &self,
        caller: &Caller,
        path: &StorePath,
        attributes: Attributes,
    ) -> Result<()> {
        let Attributes { permission, owner, group, replication, modified, accessed } = attributes;
        let session = self.session(caller)?;
        let (client, name) = (&session.client, path.as_str());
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

    async fn truncate(&self, caller: &Caller, path: &StorePath, length: u64) -> Result<bool> {
        self.web.truncate(&caller.user, path, length).await
    }

    async fn concat(&self, caller: &Caller, path: &StorePath, sources: &[StorePath]) -> Result<()> {
        howdah_store::check_concat(path, sources)?;
        self.web.concat(&caller.user, path, sources).await
    }

    async fn webhdfs(
        &self,
        caller: &Caller,
        path: &StorePath,
        request: Request,
    ) -> Result<Response> {
        self.web.pass(&caller.user, path, request).await
    }
}

fn is_listed(entry: &FileStatus) -> bool {
    !entry.path.name().starts_with(STAGED_PREFIX)
}

fn file_status(status: hdfs_native::client::FileStatus) -> Result<FileStatus> {
    let time = |millis: u64| Timestamp::from_millisecond(millis as i64).unwrap_or_default();
    Ok(FileStatus {
        path: StorePath::parse(&status.path)?,
        kind: if status.isdir { FileKind::Folder } else { FileKind::File },
        length: status.length as u64,
        modified: time(status.modification_time),
        accessed: time(status.access_time),
        owner: status.owner,
        group: status.group,
        permission: status.permission & MODE,
        replication: status.replication.unwrap_or(0) as u16,
        block_size: status.blocksize.unwrap_or(0),
        id: 0,
    })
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
