//! The folders that Howdah itself relies on. Each is made on first use, with a fixed owner and
//! mode, so that nobody gains anything by making one first.

use howdah_common::{StorePath, check_user_name};

use crate::Places;

const USER: &str = "{user}";
/// On the way to it lies the home.
const TRASH: &str = "/user/{user}/.Trash";

pub(super) const OPEN_TO_ALL: u16 = 0o1777;
const PRIVATE: u16 = 0o700;
/// For a home that others must pass through, to reach the warehouse.
pub(super) const PASSABLE: u16 = 0o711;

pub(super) struct Layout {
    warehouse: Option<StorePath>,
    /// The parts of each path that Howdah uses. One part may hold [`USER`].
    patterns: Vec<Vec<String>>,
}

pub(super) struct Landmark {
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

impl Layout {
    pub fn new(places: &Places) -> Self {
        let warehouse = places.warehouse.iter().map(StorePath::as_str);
        let all =
            [TRASH, "/tmp"].into_iter().chain(warehouse).chain(places.own.iter().map(|it| &**it));
        let parts = |text: &str| {
            text.split('/').filter(|part| !part.is_empty()).map(String::from).collect()
        };
        Self { warehouse: places.warehouse.clone(), patterns: all.map(parts).collect() }
    }

    pub fn landmark(&self, path: &StorePath) -> Option<Landmark> {
        let (mut user, mut is_shared) = (None, false);
        for pattern in &self.patterns {
            match leads_to(path, pattern) {
                Some(Way::Of(name)) => user = Some(name.to_owned()),
                Some(Way::Shared) => is_shared = true,
                None => {}
            }
        }
        let is_database = || path.name().ends_with(".db") && path.parent() == self.warehouse;
        let (mode, made_by) = match (&user, is_shared) {
            (Some(_), true) => (PASSABLE, MadeBy::Anyone),
            (Some(_), false) => (PRIVATE, MadeBy::ItsUser),
            (None, true) if path.as_str() == "/user" => (0o755, MadeBy::Anyone),
            (None, true) => (OPEN_TO_ALL, MadeBy::Anyone),
            (None, false) if is_database() => (OPEN_TO_ALL, MadeBy::AWriter),
            (None, false) => return None,
        };
        Some(Landmark { user, mode, made_by })
    }
}

enum Way<'a> {
    Shared,
    Of(&'a str),
}

/// Whose way it is, if `path` is what `pattern` names or a folder above that.
fn leads_to<'a>(path: &'a StorePath, pattern: &[String]) -> Option<Way<'a>> {
    let mut way = Way::Shared;
    for (at, name) in path.parts().enumerate() {
        let wanted = pattern.get(at)?;
        match wanted.split_once(USER) {
            Some((start, end)) => {
                let user = name.strip_prefix(start)?.strip_suffix(end)?;
                check_user_name(user).ok()?;
                way = Way::Of(user);
            }
            None if name == wanted => {}
            None => return None,
        }
    }
    Some(way)
}
