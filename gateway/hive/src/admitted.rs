//! The sessions that were opened to admit jobs, kept for those jobs to run in.
//!
//! Invariant: a kept session has run nothing, so any job of its user and variables may have it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use uuid::Uuid;

use crate::client::HiveSession;

/// A job that waits longer for its turn, or was never recorded, must not hold a session.
const KEPT_FOR: Duration = Duration::from_secs(5);
/// Each takes one of HiveServer2's threads, which a burst of jobs must not use up.
const KEPT_FOR_A_USER: usize = 4;

type Variables = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct AdmittedSessions(Arc<Mutex<Vec<KeptSession>>>);

struct KeptSession {
    id: Uuid,
    user: String,
    variables: Variables,
    session: HiveSession,
}

impl AdmittedSessions {
    pub fn keep(&self, user: &str, variables: &Variables, session: HiveSession) {
        let id = Uuid::new_v4();
        let mut all = self.all();
        if all.iter().filter(|kept| kept.user == user).count() >= KEPT_FOR_A_USER {
            tokio::spawn(async move { session.close().await.ok() });
            return;
        }
        all.push(KeptSession { id, user: user.into(), variables: variables.clone(), session });
        let admitted = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            if let Some(unused) = admitted.take_where(|kept| kept.id == id) {
                unused.close().await.ok();
            }
        });
    }

    pub fn take(&self, user: &str, variables: &Variables) -> Option<HiveSession> {
        self.take_where(|kept| kept.user == user && kept.variables == *variables)
    }

    fn take_where(&self, is_wanted: impl Fn(&KeptSession) -> bool) -> Option<HiveSession> {
        let mut all = self.all();
        let at = all.iter().position(is_wanted)?;
        Some(all.remove(at).session)
    }

    fn all(&self) -> MutexGuard<'_, Vec<KeptSession>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
