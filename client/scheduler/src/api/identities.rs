//! Whose a token is. The gateway is the one authority, and is asked at every request.

use std::time::Duration;

use howdah_common::{Caller, Kind, Result};
use moka::sync::Cache;

/// While the gateway is down, a token that it accepted this recently may still read, so that
/// people can see what their runs wait for.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// What a token is shown for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Reading,
    Changing,
}

/// The callers that the gateway has lately accepted, by token.
pub(crate) struct Identities(Cache<String, Caller>);

impl Default for Identities {
    fn default() -> Self {
        Self(Cache::builder().time_to_live(REMEMBERED_FOR).build())
    }
}

impl Identities {
    /// Who `token` is, given what the gateway has just answered about it.
    pub(super) fn settle(
        &self,
        token: &str,
        answer: Result<Caller>,
        purpose: Purpose,
    ) -> Result<Caller> {
        match answer {
            Ok(caller) => {
                self.0.insert(token.into(), caller.clone());
                Ok(caller)
            }
            Err(outage) if outage.kind == Kind::Unavailable => {
                let recent = self.0.get(token).filter(|_| purpose == Purpose::Reading);
                recent.ok_or_else(|| outage.context("cannot check the token"))
            }
            Err(refusal) => {
                self.0.invalidate(token);
                Err(refusal)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::Error;

    use super::*;

    #[test]
    fn in_an_outage_an_accepted_token_only_reads_and_a_refused_one_does_nothing() {
        let identities = Identities::default();
        let in_outage = |token, purpose| {
            let caller = identities.settle(token, Err(Error::unavailable("away")), purpose);
            caller.map(|caller| caller.user).map_err(|error| error.kind)
        };
        identities.settle("ann's", Ok(Caller::admin("ann")), Purpose::Changing).unwrap();
        assert_eq!(in_outage("ann's", Purpose::Reading), Ok("ann".into()));
        assert_eq!(in_outage("ann's", Purpose::Changing), Err(Kind::Unavailable));
        assert_eq!(in_outage("another", Purpose::Reading), Err(Kind::Unavailable));

        let revoked = Error::new(Kind::Unauthenticated, "revoked");
        assert!(identities.settle("ann's", Err(revoked), Purpose::Reading).is_err());
        assert_eq!(in_outage("ann's", Purpose::Reading), Err(Kind::Unavailable));
    }
}
