//! A sandbox's rules, as Landlock takes them.

use std::{fs, io, path::Path};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{Mode, OFlags, open};

use super::rules::{PathAccess, Sandbox};

/// The first that can stop signals, in Linux 6.12.
const NEEDED: ABI = ABI::V6;

impl Sandbox {
    pub(super) fn ruleset(&self) -> io::Result<RulesetCreated> {
        let ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(NEEDED))
            .and_then(|ruleset| ruleset.scope(Scope::from_all(NEEDED)))
            .and_then(Ruleset::create);
        let mut ruleset = ruleset.map_err(|_| {
            io::Error::other("the kernel lacks Landlock, or has it from before Linux 6.12")
        })?;
        if self.has_covers {
            grant(&mut ruleset, Path::new("/"), PathAccess::Write)?;
        } else {
            self.grant_around_rules(&mut ruleset, Path::new("/"))?;
        }
        Ok(ruleset)
    }

    /// Gives `path` what every rule below it allows, and each of its entries whatever more it can.
    fn grant_around_rules(&self, ruleset: &mut RulesetCreated, path: &Path) -> io::Result<()> {
        let own = self.reach_of(path);
        let below = self.rules.iter().filter(|(rule, _)| rule.starts_with(path));
        let below: Vec<_> = below.filter(|(rule, _)| *rule != path).collect();
        let has_below = |reach| below.iter().any(|(_, it)| **it == reach);
        let common = match own {
            _ if has_below(PathAccess::Nothing) => PathAccess::Nothing,
            PathAccess::Write if has_below(PathAccess::Read) => PathAccess::Read,
            own => own,
        };
        grant(ruleset, path, common)?;
        let mut entries: Vec<_> = below
            .iter()
            .filter_map(|(rule, _)| rule.ancestors().find(|it| it.parent() == Some(path)))
            .map(Path::to_owned)
            .collect();
        if common != own {
            entries.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()));
        }
        entries.sort();
        entries.dedup();
        entries.iter().try_for_each(|entry| self.grant_around_rules(ruleset, entry))
    }
}

/// A link is granted nothing, since what it leads to has its own place among the rules.
fn grant(ruleset: &mut RulesetCreated, path: &Path, reach: PathAccess) -> io::Result<()> {
    let mut rights: BitFlags<AccessFs> = match reach {
        PathAccess::Nothing => return Ok(()),
        PathAccess::Read => AccessFs::from_read(NEEDED),
        PathAccess::Write => {
            AccessFs::from_all(NEEDED) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
        }
    };
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(file) = open(path, flags, Mode::empty()).map(fs::File::from) else { return Ok(()) };
    let found = file.metadata()?;
    if found.is_symlink() {
        return Ok(());
    }
    if !found.is_dir() {
        rights &= AccessFs::from_file(NEEDED);
    }
    ruleset.add_rule(PathBeneath::new(file, rights)).map_err(io::Error::other)?;
    Ok(())
}
