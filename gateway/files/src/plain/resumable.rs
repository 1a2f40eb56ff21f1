//! Uploads that outlive their connections.
//!
//! Bytes gather in a staged file beside the target, so that they get that folder's group, default
//! ACL and quota. A note in the gateway's own ledger lets a sweep find the file if it is abandoned.
//!
//! Invariant: the note is written before the staged file, and removed after it.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use axum::{
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Caller, Error, Kind, Result, Role, StorePath, durable};
use howdah_store::{ByteStream, STAGED_PREFIX, Store, WriteOptions, find, require_own};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::{sync::OwnedMutexGuard, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{
    conditions::{Conditions, Verdict},
    digest::{self, Stated},
    not_allowed,
    upload::check_target,
};
use crate::{
    body::Incoming,
    call::{Call, missing_parameter},
};

const VERSION: u64 = 1;
const KEPT_IDLE: SignedDuration = SignedDuration::from_hours(24);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);

pub struct Uploads {
    store: Arc<dyn Store>,
    ledger: PathBuf,
    busy: Mutex<HashMap<String, Busy>>,
}

/// For an upload that a request is at: its lock, and what ends the latest request's body.
type Busy = (Weak<tokio::sync::Mutex<()>>, CancellationToken);

#[derive(Serialize, Deserialize)]
struct Note {
    version: u64,
    user: String,
    staged: StorePath,
    written: Timestamp,
}

/// One request's turn at an upload.
struct Turn<'a> {
    call: &'a Call,
    staged: StorePath,
    note: PathBuf,
    overtaken: CancellationToken,
    _lock: OwnedMutexGuard<()>,
}

impl Uploads {
    pub fn new(store: Arc<dyn Store>, ledger: PathBuf) -> Self {
        Self { store, ledger, busy: Mutex::default() }
    }

    pub async fn serve(&self, call: Call, content: Incoming) -> Result<Response> {
        if !matches!(call.head.method, Method::HEAD | Method::PUT | Method::DELETE) {
            return Ok(not_allowed(&call, "HEAD, PUT, DELETE"));
        }
        call.caller.require(Role::Write)?;
        check_target(&call)?;
        let turn = self.take_turn(&call).await?;
        match call.head.method {
            Method::PUT => turn.receive(content).await,
            Method::HEAD => Ok(with_offset(turn.held().await?.unwrap_or(0), StatusCode::OK)),
            _ => turn.discard().await.map(|()| StatusCode::NO_CONTENT.into_response()),
        }
    }

    /// A client that asks again has given up on its earlier request, although that connection may
    /// look alive for a long time yet. So the earlier request is ended, and waited for.
    async fn take_turn<'a>(&self, call: &'a Call) -> Result<Turn<'a>> {
        let is_id = |id: &str| {
            (16..=64).contains(&id.len()) && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
        };
        let expected = "16 to 64 of the characters 0-9 and a-f";
        let id = call.parsed("upload", expected, |id| is_id(id).then(|| id.to_owned()))?;
        let id = id.ok_or_else(|| missing_parameter("upload"))?;
        let key = Sha256::digest(format!("{}\0{id}\0{}", call.caller.user, call.path));
        let key = hex::encode(&key[..16]);
        let folder = call.path.parent().unwrap_or_else(StorePath::root);
        let staged = folder.join(&format!("{STAGED_PREFIX}{key}"))?;
        let note = self.ledger.join(format!("{key}.json"));

        let overtaken = CancellationToken::new();
        let lock = {
            let mut busy = self.busy.lock().unwrap_or_else(PoisonError::into_inner);
            busy.retain(|_, (lock, _)| lock.strong_count() > 0);
            let earlier = busy.get(&key).inspect(|(_, body)| body.cancel());
            let lock = earlier.and_then(|(lock, _)| lock.upgrade()).unwrap_or_default();
            busy.insert(key, (Arc::downgrade(&lock), overtaken.clone()));
            lock
        };
        Ok(Turn { call, staged, note, overtaken, _lock: lock.lock_owned().await })
    }

    pub async fn sweep_for_ever(&self) {
        loop {
            let notes = fs::read_dir(&self.ledger).into_iter().flatten().flatten();
            let notes: Vec<_> = notes.map(|entry| entry.path()).collect();
            for note in notes.iter().filter(|it| it.extension().is_some_and(|it| it == "json")) {
                if let Err(error) = self.sweep(note).await {
                    tracing::warn!(%error, "cannot sweep an abandoned upload; will try again");
                }
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(&self, file: &Path) -> Result<()> {
        let Some(note) = durable::read_json::<Note>(file)? else { return Ok(()) };
        durable::check_version(file.display(), note.version, VERSION)?;
        let is_old = |time| Timestamp::now().duration_since(time) > KEPT_IDLE;
        if !is_old(note.written) {
            return Ok(());
        }
        // It may lie where only an admin could put it.
        let owner = Caller::admin(note.user);
        if find(&*self.store, &owner, &note.staged).await?.is_none_or(|it| is_old(it.modified)) {
            self.store.delete(&owner, &note.staged, false).await?;
            remove_note(file).await?;
        }
        Ok(())
    }
}

impl Turn<'_> {
    async fn held(&self) -> Result<Option<u64>> {
        let Some(staged) = self.call.find(&self.staged).await? else { return Ok(None) };
        if require_own(&self.call.caller, &staged).is_err() {
            // Somebody else's bytes must not become the start of this file.
            return self.discard().await.map(|()| None);
        }
        Ok(Some(staged.length))
    }

    async fn receive(&self, content: Incoming) -> Result<Response> {
        let call @ Call { store, caller, path, .. } = self.call;
        let number = |name| call.number::<u64>(name)?.ok_or_else(|| missing_parameter(name));
        let (offset, total) = (number("offset")?, number("length")?);
        let room = total.checked_sub(offset).ok_or_else(|| too_long(total))?;
        let digest = Stated::of(call, digest::WHOLE_FILE)?;
        if Stated::of(call, digest::CONTENT)?.is_some() {
            return Err(Error::invalid("a piece of an upload cannot have a `Content-Digest`")
                .hint("state the whole file's digest in `Repr-Digest`"));
        }
        if let Some(refusal) = self.refusal().await? {
            return Ok(refusal);
        }
        let held = self.held().await?;
        if held.unwrap_or(0) != offset {
            let held = held.unwrap_or(0);
            let message = format!("this upload of `{path}` holds {held} bytes, not {offset}");
            let error = Error::new(Kind::Conflict, message).hint(format!("go on from {held}"));
            return Ok(with_offset(held, error));
        }
        self.write_note().await?;
        if held.is_none() {
            let begun =
                store.write(caller, &self.staged, stream::empty().boxed(), WriteOptions::default());
            begun.await.map_err(|error| self.about_target(error))?;
        }
        if let Err(error) = store.append(caller, &self.staged, self.cut(content, room, total)).await
        {
            // Keeping what filled the disk would only keep it full.
            if matches!(error.kind, Kind::NoSpace | Kind::InvalidArgument) {
                self.discard().await?;
            }
            return Err(self.about_target(error));
        }
        match self.held().await?.unwrap_or(0) {
            held if held == total => self.finish(total, digest).await,
            held => Ok(with_offset(held, StatusCode::ACCEPTED)),
        }
    }

    /// The content until a later request comes. More than `room` bytes are an error.
    fn cut(&self, content: Incoming, mut room: u64, total: u64) -> ByteStream {
        let content = content.into_stream().take_until(self.overtaken.clone().cancelled_owned());
        let counted = content.map(move |chunk: Result<Bytes>| {
            let chunk = chunk?;
            room = room.checked_sub(chunk.len() as u64).ok_or_else(|| too_long(total))?;
            Ok(chunk)
        });
        counted.boxed()
    }

    async fn finish(&self, total: u64, digest: Option<Stated>) -> Result<Response> {
        let Call { store, caller, path, .. } = self.call;
        if let Some(digest) = digest {
            let (_, content) = store.read(caller, &self.staged, 0..u64::MAX).await?;
            if let Err(error) = digest.check(content).try_for_each(async |_| Ok(())).await {
                if error.kind == Kind::InvalidArgument {
                    self.discard().await?;
                }
                return Err(self.about_target(error));
            }
        }
        if let Some(refusal) = self.refusal().await? {
            return Ok(refusal);
        }
        let conditions = Conditions::of(self.call);
        match self
            .call
            .gate
            .put_in_place(caller, &self.staged, path, conditions.allow_replacing())
            .await
        {
            Err(error) if error.kind == Kind::AlreadyExists => return Ok(conditions.refusal(path)),
            moved => moved?,
        }
        remove_note(&self.note).await?;
        Ok(with_offset(total, StatusCode::CREATED))
    }

    /// The answer, if what is at the target now may not be replaced.
    async fn refusal(&self) -> Result<Option<Response>> {
        let (path, conditions) = (&self.call.path, Conditions::of(self.call));
        let old = self.call.find(path).await?;
        let is_folder = old.as_ref().is_some_and(|old| old.is_folder());
        if !is_folder && conditions.judge(old.as_ref()) != Verdict::Proceed {
            return Ok(Some(conditions.refusal(path)));
        }
        self.call.gate.check_write(&self.call.caller, path).await.map(|()| None)
    }

    async fn discard(&self) -> Result<()> {
        self.call.store.delete(&self.call.caller, &self.staged, false).await?;
        remove_note(&self.note).await
    }

    async fn write_note(&self) -> Result<()> {
        let (user, staged) = (self.call.caller.user.clone(), self.staged.clone());
        let note = Note { version: VERSION, user, staged, written: Timestamp::now() };
        let file = self.note.clone();
        let write = move || {
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            durable::write_json(&file, &note)
        };
        spawn_blocking(write).await?
    }

    /// Users know the file by its target's name.
    fn about_target(&self, error: Error) -> Error {
        let message = error.message.replace(self.staged.as_str(), self.call.path.as_str());
        error.with_message(message)
    }
}

fn with_offset(held: u64, response: impl IntoResponse) -> Response {
    ([("upload-offset", held.to_string())], response).into_response()
}

fn too_long(total: u64) -> Error {
    Error::invalid(format!("the upload runs past its `length` of {total} bytes"))
}

async fn remove_note(file: &Path) -> Result<()> {
    durable::ignore_missing(tokio::fs::remove_file(file).await)
}
