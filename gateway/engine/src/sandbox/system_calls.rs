//! The system calls that reach past Landlock.

use std::{collections::BTreeMap, io};

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// Too new for `libc`, and the same on every architecture.
const SYS_SETXATTRAT: i64 = 463;
const SYS_REMOVEXATTRAT: i64 = 466;
/// Marks the same call in the x32 interface, which passes for x86-64.
const X32: i64 = 0x4000_0000;

/// Each can change the attribute that says whose a file of the store is.
const SETTING_ATTRIBUTES: [i64; 9] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SYS_SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_REMOVEXATTRAT,
    libc::SYS_io_uring_setup,
];

/// The calls fail as unsupported, which `cp -a`, `tar` and the like take in their stride.
pub fn filter(has_covers: bool) -> io::Result<BpfProgram> {
    let build = || {
        // A limit on the daemon's CPU time would end it as surely as a signal.
        let of_another = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, 0)?;
        let mut refused =
            BTreeMap::from([(libc::SYS_prlimit64, vec![SeccompRule::new(vec![of_another])?])]);
        if !has_covers {
            refused.extend(SETTING_ATTRIBUTES.map(|call| (call, Vec::new())));
        }
        refused.extend(refused.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
        let unsupported = SeccompAction::Errno(libc::ENOTSUP.cast_unsigned());
        let architecture = std::env::consts::ARCH.try_into()?;
        SeccompFilter::new(refused, SeccompAction::Allow, unsupported, architecture)?.try_into()
    };
    build().map_err(|error: BackendError| io::Error::other(error))
}
