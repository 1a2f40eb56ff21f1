//! What a new process does to itself, just before it becomes the user's program.
#![expect(unsafe_code, reason = "code that runs between fork and exec")]

use std::{io, os::unix::process::CommandExt, path::Path, process::Command};

use landlock::RulesetStatus;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::{covers::Covers, rules::Sandbox, system_calls};

/// What root's programs keep. The rest could lift the covers, or read another's memory.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

impl Sandbox {
    pub(super) fn enclose(&self, command: &mut Command) -> io::Result<()> {
        let mut ruleset = Some(self.ruleset()?);
        let filter = system_calls::filter(self.has_covers)?;
        let folder = command.get_current_dir().unwrap_or(Path::new("/"));
        let mut covers = self.has_covers.then(|| Covers::plan(self, folder)).transpose()?;
        let enter = move || {
            covers.as_mut().map_or(Ok(()), Covers::lay)?;
            let kept = capabilities(None)?.permitted & KEPT;
            let inheritable = CapabilitySet::empty();
            set_capabilities(
                None,
                CapabilitySets { effective: kept, permitted: kept, inheritable },
            )?;
            // This also keeps `exec` from giving any rights back.
            let status = ruleset.take().and_then(|ruleset| ruleset.restrict_self().ok());
            if status.is_none_or(|status| status.ruleset != RulesetStatus::FullyEnforced) {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        };
        // SAFETY: it only makes system calls on what was prepared above, and takes no lock.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }
}
