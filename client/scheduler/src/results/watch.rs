//! The daemon's safety net, for upkeep that no publisher is left to finish.
//!
//! Each result is seen to apart, so a sink that hangs holds up no other.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use howdah_common::{Error, Kind};

use super::handle::Results;
use crate::{
    Time,
    db::results::{self, ResultRecord},
    fairness::{Chores, Turns},
};

const PACE: Duration = Duration::from_secs(10);
/// For one owner's results of one kind.
const AT_ONCE: usize = 8;
/// A switch may copy a large file. After this long, it is started afresh.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

impl Results {
    pub async fn tidy_forever(self) {
        let chores = Chores::default();
        let turns = Turns::new(AT_ONCE);
        let mut under_way = FuturesUnordered::new();
        // By result, so that a lasting failure is logged once.
        let mut reported: HashMap<String, Vec<Error>> = HashMap::new();
        let mut looks = std::pin::pin!(self.looks());
        loop {
            tokio::select! {
                Some(untidy) = looks.next() => {
                    for result in untidy {
                        let Some(chore) = chores.start(&result.name) else { continue };
                        let results = &self;
                        let turns = &turns;
                        under_way.push(async move {
                            let failures = results.tidy_in_turn(&result, turns).await;
                            drop(chore);
                            (result.name, failures)
                        });
                    }
                }
                Some((name, failures)) = under_way.next() => {
                    let known = reported.remove(&name).unwrap_or_default();
                    for error in failures.iter().filter(|error| !known.contains(*error)) {
                        tracing::warn!(%error, "a sink needs upkeep; trying again");
                    }
                    if !failures.is_empty() {
                        reported.insert(name, failures);
                    }
                }
            }
        }
    }

    /// The results that need upkeep, at each look.
    fn looks(&self) -> impl futures::Stream<Item = Vec<ResultRecord>> {
        async_stream::stream! {
            loop {
                match results::needing_upkeep(self.database.pool(), Time::now()).await {
                    Ok(untidy) => yield untidy,
                    Err(error) => tracing::debug!(%error, "cannot look for upkeep"),
                }
                tokio::time::sleep(PACE).await;
            }
        }
    }

    async fn tidy_in_turn(&self, result: &ResultRecord, turns: &Turns) -> Vec<Error> {
        let _turn = turns.take(&format!("{} {}", result.kind, result.owner)).await;
        match tokio::time::timeout(PATIENCE, self.tidy(&result.name)).await {
            Ok(tidied) => tidied.unwrap_or_else(|error| vec![error]),
            Err(_) => vec![Error::new(
                Kind::TimedOut,
                format!("the sink of `{}` does not answer", result.name),
            )],
        }
    }
}
