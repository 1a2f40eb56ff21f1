//! The operation that a request names, and the parameters that several operations take.

use axum::http::Method;
use howdah_common::{Error, Result};

use crate::call::{FileCall, missing_parameter};

/// Only what is listed reaches the NameNode, since roles are checked by the method.
const OPERATIONS: [(Method, &str); 4] = [
    (
        Method::GET,
        "OPEN GETFILESTATUS LISTSTATUS LISTSTATUS_BATCH GETCONTENTSUMMARY GETQUOTAUSAGE \
         GETFILECHECKSUM GETHOMEDIRECTORY GETTRASHROOT GETTRASHROOTS GETSERVERDEFAULTS GETSTATUS \
         GETFILEBLOCKLOCATIONS GET_BLOCK_LOCATIONS CHECKACCESS GETACLSTATUS GETXATTRS LISTXATTRS \
         GETALLSTORAGEPOLICY GETSTORAGEPOLICY GETSNAPSHOTDIFF GETSNAPSHOTDIFFLISTING \
         GETSNAPSHOTTABLEDIRECTORYLIST GETSNAPSHOTLIST GETECPOLICY GETECPOLICIES GETECCODECS \
         GETLINKTARGET GETFILELINKSTATUS GETDELEGATIONTOKEN",
    ),
    (
        Method::PUT,
        "CREATE MKDIRS RENAME SETREPLICATION SETOWNER SETPERMISSION SETTIMES CREATESYMLINK \
         MODIFYACLENTRIES REMOVEACLENTRIES REMOVEDEFAULTACL REMOVEACL SETACL SETXATTR REMOVEXATTR \
         ALLOWSNAPSHOT DISALLOWSNAPSHOT CREATESNAPSHOT RENAMESNAPSHOT SETSTORAGEPOLICY \
         SATISFYSTORAGEPOLICY ENABLEECPOLICY DISABLEECPOLICY SETECPOLICY SETQUOTA \
         SETQUOTABYSTORAGETYPE RENEWDELEGATIONTOKEN CANCELDELEGATIONTOKEN",
    ),
    (Method::POST, "APPEND CONCAT TRUNCATE UNSETSTORAGEPOLICY UNSETECPOLICY"),
    (Method::DELETE, "DELETE DELETESNAPSHOT"),
];

pub fn operation(call: &FileCall) -> Result<&'static str> {
    let asked = call.text("op").ok_or_else(|| missing_parameter("op"))?;
    let method = &call.head.method;
    let known = OPERATIONS.into_iter().find_map(|(method, names)| {
        Some((method, names.split(' ').find(|name| name.eq_ignore_ascii_case(asked))?))
    });
    let fault = match known {
        Some((its_method, name)) if its_method == method => return Ok(name),
        Some((its_method, name)) => format!("{name} is sent with {its_method}, not {method}"),
        None => format!("there is no operation `{asked}`"),
    };
    // Hadoop's client falls back to an older operation when it reads these words.
    Err(Error::invalid(format!("Invalid value for webhdfs parameter \"op\": {fault}")))
}

pub fn permission(call: &FileCall) -> Result<Option<u16>> {
    call.parsed("permission", "an octal mode from 0 to 1777", |text| {
        u16::from_str_radix(text, 8).ok().filter(|&mode| mode <= 0o1777)
    })
}

/// A parameter that lists some of `known`, with commas between.
pub fn options(
    call: &FileCall,
    name: &str,
    known: &[&'static str],
) -> Result<Option<Vec<&'static str>>> {
    call.parsed(name, &format!("some of {}", known.join(", ")), |text| {
        let find =
            |word: &str| known.iter().copied().find(|it| it.eq_ignore_ascii_case(word.trim()));
        text.split(',').map(find).collect()
    })
}
