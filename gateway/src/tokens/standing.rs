//! What a user's tokens, taken together, allow work that is done in their name.

use howdah_common::{Caller, Result, Role};

use crate::registry::{Registry, TokenRow};

pub const WORKING_ROLES: [Role; 4] = [Role::Read, Role::Write, Role::Jobs, Role::Exec];

pub struct Standing {
    pub user: String,
    pub tokens: Vec<TokenRow>,
}

impl Registry {
    pub async fn standing_of(&self, user: &str) -> Result<Standing> {
        Ok(Standing { user: user.into(), tokens: self.tokens_of(user).await? })
    }
}

impl Standing {
    /// The roles of the valid tokens. With none, those of the last to expire, so that pipelines
    /// stop only on a revocation. For a user who has never had a token, the admin vouches.
    pub fn at(&self, now_ms: i64) -> Caller {
        let end = |token: &TokenRow| {
            token.expires_ms.into_iter().chain(token.revoked_ms).min().unwrap_or(i64::MAX)
        };
        let Some(last_end) = self.tokens.iter().map(end).max() else {
            return Caller::new(&self.user, WORKING_ROLES);
        };
        let has_valid = self.unrevoked().any(|token| end(token) > now_ms);
        let counts = |token: &&TokenRow| {
            if has_valid { end(token) > now_ms } else { end(token) == last_end }
        };
        Caller::new(&self.user, self.unrevoked().filter(counts).flat_map(|it| it.roles.clone()))
    }

    /// Whether a revocation has taken any role of `then`. An expiry since lets a job finish.
    pub fn has_lost_any(&self, then: &Caller, then_ms: i64, now_ms: i64) -> bool {
        if self.tokens.iter().all(|token| token.revoked_ms.is_none()) {
            return false;
        }
        let now = self.at(now_ms).roles;
        let since = self.unrevoked().filter(|it| it.expires_ms.is_none_or(|end| end > then_ms));
        let kept =
            Caller::new(&self.user, since.flat_map(|it| it.roles.clone()).chain(now.clone()));
        now.is_empty() || then.roles.iter().any(|role| !kept.has(*role))
    }

    fn unrevoked(&self) -> impl Iterator<Item = &TokenRow> {
        self.tokens.iter().filter(|token| token.revoked_ms.is_none())
    }
}

#[cfg(test)]
mod tests {
    use Role::{Jobs, Read, Write};

    use super::*;

    const NOW: i64 = 100;

    fn standing(tokens: &[(Role, Option<i64>, Option<i64>)]) -> Standing {
        let token = |&(role, expires_ms, revoked_ms): &(Role, _, _)| TokenRow {
            id: String::new(),
            user: "ann".into(),
            roles: [role].into(),
            created_ms: 0,
            expires_ms,
            revoked_ms,
        };
        Standing { user: "ann".into(), tokens: tokens.iter().map(token).collect() }
    }

    #[test]
    fn an_expired_token_counts_only_while_it_is_the_last() {
        for (tokens, roles) in [
            (&[][..], &WORKING_ROLES[..]),
            (&[(Read, None, None), (Jobs, Some(101), None)], &[Read, Jobs]),
            (&[(Write, Some(50), None), (Read, None, None)], &[Read]),
            (&[(Write, Some(50), None), (Read, Some(60), None)], &[Read]),
            (&[(Write, None, Some(10)), (Read, Some(60), None)], &[Read]),
            (&[(Write, Some(50), None), (Read, None, Some(90))], &[]),
            (&[(Write, Some(50), Some(90))], &[]),
        ] {
            assert_eq!(Vec::from_iter(standing(tokens).at(NOW).roles), roles, "{tokens:?}");
        }
    }

    #[test]
    fn only_a_revocation_takes_a_running_jobs_roles() {
        let then = Caller::new("ann", [Write]);
        for (tokens, is_lost) in [
            (&[(Write, Some(50), None), (Read, None, None)][..], false),
            (&[(Write, None, Some(90)), (Write, None, None)], false),
            (&[(Write, None, Some(90)), (Read, None, None)], true),
            (&[(Write, Some(50), None), (Write, None, Some(90))], true),
            (&[(Write, Some(30), None), (Write, None, Some(90)), (Read, None, None)], true),
            (&[(Write, Some(30), None), (Write, None, Some(10))], false),
        ] {
            assert_eq!(standing(tokens).has_lost_any(&then, 40, NOW), is_lost, "{tokens:?}");
        }
    }
}
