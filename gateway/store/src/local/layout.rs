//! The folders that Howdah itself relies on. Each is made on first use, with a fixed owner and
//! mode, so that nobody gains anything by making one first.

use howdah_common::{StorePath, check_user_name};

use crate::SpecialFolders;

const USER: &str = "{user}";
/// On the way to it lies the home.
const TRASH: &str = "/user/{user}/.Trash";

pub(super) const OPEN_TO_ALL: u16 = 0o1777;
const PRIVATE: u16 = 0o700;
/// For a home that others must pass through, to reach the warehouse.
pub(super) const PASSABLE: u16 = 0o711;

pub(super) struct ReservedFolders {
    warehouse: Option<StorePath>,
    /// The parts of each path that Howdah uses. One part may hold [`USER`].
    patterns: Vec<Vec<String>>,
}

pub(super) struct ReservedFolder {
    /// `None` for the gateway's account.
    pub user: Option<String>,
    pub mode: u16,
    pub made_by: MadeBy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MadeBy {
    Anyone,
    ItsUser,
    /// Whoever may write in the folder above.
    AWriter,
}

impl ReservedFolders {
    pub fn new(places: &SpecialFolders) -> Self {
        let warehouse = places.warehouse.iter().map(StorePath::as_str);
        let all =
            [TRASH, "/tmp"].into_iter().chain(warehouse).chain(places.own.iter().map(|it| &**it));
        let parts = |text: &str| {
            text.split('/').filter(|part| !part.is_empty()).map(String::from).collect()
        };
        Self { warehouse: places.warehouse.clone(), patterns: all.map(parts).collect() }
    }

    pub fn reserved_folder(&self, path: &StorePath) -> Option<ReservedFolder> {
        let mut user = None;
        let mut is_shared = false;
        for pattern in &self.patterns {
            match leads_to(path, pattern) {
                Some(PathOwner::Of(name)) => user = Some(name.to_owned()),
                Some(PathOwner::Shared) => is_shared = true,
                None => {}
            }
        }
        let is_database = || path.name().ends_with(".db") && path.parent() == self.warehouse;
        let reserved = |mode, made_by| Some(ReservedFolder { user: user.clone(), mode, made_by });
        match user {
            Some(_) if is_shared => reserved(PASSABLE, MadeBy::Anyone),
            Some(_) => reserved(PRIVATE, MadeBy::ItsUser),
            None if is_shared && path.as_str() == "/user" => reserved(0o755, MadeBy::Anyone),
            None if is_shared => reserved(OPEN_TO_ALL, MadeBy::Anyone),
            None if is_database() => reserved(OPEN_TO_ALL, MadeBy::AWriter),
            None => None,
        }
    }
}

enum PathOwner<'a> {
    Shared,
    Of(&'a str),
}

/// Whose way it is, if `path` is what `pattern` names or a folder above that.
fn leads_to<'a>(path: &'a StorePath, pattern: &[String]) -> Option<PathOwner<'a>> {
    let mut way = PathOwner::Shared;
    for (at, name) in path.parts().enumerate() {
        let wanted = pattern.get(at)?;
        match wanted.split_once(USER) {
            Some((start, end)) => {
                let user = name.strip_prefix(start)?.strip_suffix(end)?;
                check_user_name(user).ok()?;
                way = PathOwner::Of(user);
            }
            None if name == wanted => {}
            None => return None,
        }
    }
    Some(way)
}
