//! `fs chmod`, `chown`, `chgrp` and `setrep`.

use clap::Args;
use futures::StreamExt;
use howdah_common::{Attributes, Error, FileStatus, Result};

use super::store_client::StoreClient;

#[derive(Args)]
pub struct AttributeChange {
    /// Change all below a folder too
    #[arg(short = 'R')]
    recursive: bool,
    /// The new value
    #[arg(allow_hyphen_values = true)]
    value: String,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl AttributeChange {
    pub async fn chmod(self, store: &StoreClient) -> Result<()> {
        let mode = self.value.as_str();
        changed_mode(mode, 0, false).ok_or_else(|| {
            Error::invalid(format!("`{mode}` is not a mode")).hint("write it as 640 or g+w,o-rx")
        })?;
        self.apply(store, self.recursive, |entry| Attributes {
            permission: changed_mode(mode, entry.permission, entry.is_folder()),
            ..Default::default()
        })
        .await;
        Ok(())
    }

    pub async fn chown(self, store: &StoreClient) -> Result<()> {
        let (owner, group) = self.value.split_once(':').unwrap_or((&self.value, ""));
        let given = |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty());
        let changes = Attributes { owner: given(owner), group: given(group), ..Default::default() };
        if changes == Attributes::default() {
            return Err(Error::invalid("no owner is named").hint("write OWNER or OWNER:GROUP"));
        }
        self.apply(store, self.recursive, |_| changes.clone()).await;
        Ok(())
    }

    pub async fn chgrp(self, store: &StoreClient) {
        let changes = Attributes { group: Some(self.value.clone()), ..Default::default() };
        self.apply(store, self.recursive, |_| changes.clone()).await;
    }

    /// Always recursive, as Hadoop's is: a folder has no replicas of its own.
    pub async fn setrep(self, store: &StoreClient) -> Result<()> {
        let count = self.value.parse::<std::num::NonZeroU16>().map_err(|_| {
            Error::invalid(format!("`{}` is not a number of replicas", self.value))
                .hint("give one of 1 or more")
        })?;
        self.apply(store, true, |entry| Attributes {
            replication: (!entry.is_folder()).then_some(count.get()),
            ..Default::default()
        })
        .await;
        Ok(())
    }

    async fn apply(
        &self,
        store: &StoreClient,
        recursive: bool,
        changes: impl Fn(&FileStatus) -> Attributes,
    ) {
        for top in store.matches(&self.paths).await {
            let mut entries = store.tree(top).take(if recursive { usize::MAX } else { 1 });
            while let Some(entry) = entries.next().await {
                store.or_report(store.gateway.set_attributes(&entry.path, changes(&entry)).await);
            }
        }
    }
}

/// `None` if `mode` is neither octal nor symbolic.
fn changed_mode(mode: &str, old: u16, is_folder: bool) -> Option<u16> {
    if mode.starts_with(|c: char| c.is_ascii_digit()) {
        return u16::from_str_radix(mode, 8).ok().filter(|bits| mode.len() >= 3 && *bits <= 0o1777);
    }
    mode.split(',').try_fold(old, |bits, clause| {
        let (whom, rest) = clause.split_at(clause.find(['+', '-', '='])?);
        let mask = whom.chars().try_fold(0, |mask, who| match who {
            'u' => Some(mask | 0o700),
            'g' => Some(mask | 0o070),
            'o' => Some(mask | 0o1007),
            'a' => Some(0o1777),
            _ => None,
        })?;
        let mask = if whom.is_empty() { 0o1777 } else { mask };
        let rights = rest[1..].chars().try_fold(0, |rights, right| match right {
            'r' => Some(rights | 0o444),
            'w' => Some(rights | 0o222),
            'X' if !is_folder && bits & 0o111 == 0 => Some(rights),
            'x' | 'X' => Some(rights | 0o111),
            't' => Some(rights | 0o1000),
            _ => None,
        })?;
        Some(match &rest[..1] {
            "+" => bits | rights & mask,
            "-" => bits & !(rights & mask),
            _ => bits & !mask | rights & mask,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::changed_mode;

    #[test]
    fn modes_are_octal_or_symbolic() {
        for (mode, is_folder, expected) in [
            ("0750", false, Some(0o750)),
            ("1777", true, Some(0o1777)),
            ("g+w,o-r", false, Some(0o660)),
            ("u=r", false, Some(0o444)),
            ("a+X", false, Some(0o644)),
            ("a+X", true, Some(0o755)),
            ("+t", true, Some(0o1644)),
            ("-w", false, Some(0o444)),
            ("7", false, None),
            ("789", false, None),
            ("u+é", false, None),
            ("", false, None),
        ] {
            assert_eq!(changed_mode(mode, 0o644, is_folder), expected, "{mode}");
        }
    }
}
