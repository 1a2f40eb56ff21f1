//! Decides how a job ended, once its launcher is gone and none of its applications is alive.

use howdah_engine::supervisor::Exit;

use super::resource_manager::ApplicationOutcome;

pub struct LaunchFacts<'a> {
    /// `None` when its supervisor died first.
    pub launcher: Option<&'a Exit>,
    /// A user's program, which may do anything. Any other launcher only submits one application.
    pub is_driver: bool,
    /// One for each application; `None` where nobody knows.
    pub outcomes: &'a [Option<ApplicationOutcome>],
    /// The ResourceManager may have run applications that it no longer lists.
    pub may_have_forgotten: bool,
    pub was_stopped: bool,
    /// The launcher failed because it could not reach the cluster.
    pub met_an_outage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchVerdict {
    Succeeded,
    Cancelled,
    /// The application at this place failed, or someone else killed it.
    ApplicationFailed(usize),
    LauncherFailed,
    Unknown,
    /// Nothing was submitted, for certain.
    LaunchAgain,
}

pub fn decide(facts: &LaunchFacts) -> LaunchVerdict {
    let &LaunchFacts { launcher, is_driver, outcomes, may_have_forgotten, .. } = facts;
    let first = |wanted| outcomes.iter().position(|&outcome| outcome == wanted);
    let exited_well = launcher == Some(&Exit::Code(0));
    let all_succeeded =
        outcomes.iter().all(|&outcome| outcome == Some(ApplicationOutcome::Succeeded));
    let did_its_work = match outcomes {
        [] => exited_well && is_driver && !may_have_forgotten,
        _ => all_succeeded && (exited_well || launcher.is_none() && !is_driver),
    };
    if did_its_work {
        return LaunchVerdict::Succeeded;
    }
    if facts.was_stopped || launcher == Some(&Exit::Stopped) {
        return LaunchVerdict::Cancelled;
    }
    if first(None).is_some() || launcher.is_none() && is_driver {
        return LaunchVerdict::Unknown;
    }
    if let Some(place) = first(Some(ApplicationOutcome::Failed)) {
        return LaunchVerdict::ApplicationFailed(place);
    }
    let submitted_nothing = !is_driver && outcomes.is_empty() && !may_have_forgotten;
    match launcher {
        None if submitted_nothing => LaunchVerdict::LaunchAgain,
        Some(_) if submitted_nothing && facts.met_an_outage && !exited_well => {
            LaunchVerdict::LaunchAgain
        }
        Some(_) if !exited_well => LaunchVerdict::LauncherFailed,
        _ => first(Some(ApplicationOutcome::Killed))
            .map_or(LaunchVerdict::Unknown, LaunchVerdict::ApplicationFailed),
    }
}

#[cfg(test)]
mod tests {
    use super::{ApplicationOutcome::*, *};

    const STREAMING: LaunchFacts = LaunchFacts {
        launcher: Some(&Exit::Code(0)),
        is_driver: false,
        outcomes: &[Some(Succeeded)],
        may_have_forgotten: false,
        was_stopped: false,
        met_an_outage: false,
    };
    const JAR: LaunchFacts = LaunchFacts { is_driver: true, ..STREAMING };
    const FAILED: Option<&Exit> = Some(&Exit::Code(1));

    #[test]
    fn each_ending_has_its_verdict() {
        use LaunchVerdict as V;
        let cases = [
            (LaunchFacts { was_stopped: true, ..STREAMING }, V::Succeeded),
            (LaunchFacts { launcher: None, ..STREAMING }, V::Succeeded),
            (LaunchFacts { launcher: None, ..JAR }, V::Unknown),
            (LaunchFacts { launcher: FAILED, ..JAR }, V::LauncherFailed),
            (
                LaunchFacts { outcomes: &[Some(Succeeded), Some(Failed)], ..JAR },
                V::ApplicationFailed(1),
            ),
            (LaunchFacts { outcomes: &[Some(Killed)], ..STREAMING }, V::ApplicationFailed(0)),
            (LaunchFacts { outcomes: &[Some(Killed)], was_stopped: true, ..JAR }, V::Cancelled),
            (LaunchFacts { outcomes: &[None], launcher: FAILED, ..JAR }, V::Unknown),
            (LaunchFacts { outcomes: &[], ..JAR }, V::Succeeded),
            (LaunchFacts { outcomes: &[], may_have_forgotten: true, ..JAR }, V::Unknown),
            (LaunchFacts { outcomes: &[], ..STREAMING }, V::Unknown),
            (LaunchFacts { outcomes: &[], launcher: None, ..STREAMING }, V::LaunchAgain),
            (LaunchFacts { outcomes: &[], launcher: FAILED, ..STREAMING }, V::LauncherFailed),
            (
                LaunchFacts { outcomes: &[], launcher: FAILED, met_an_outage: true, ..STREAMING },
                V::LaunchAgain,
            ),
        ];
        for (place, (facts, verdict)) in cases.iter().enumerate() {
            assert_eq!(decide(facts), *verdict, "case {place}");
        }
    }

    #[test]
    fn no_combination_doubles_a_job_or_hides_a_failure() {
        let exits = [Exit::Code(0), Exit::Code(1), Exit::Signal(9), Exit::Stopped];
        let each = [None, Some(Succeeded), Some(Failed), Some(Killed)];
        let pairs = each.iter().flat_map(|&a| each.map(|b| vec![a, b]));
        let lists: Vec<_> = pairs.chain(each.map(|a| vec![a])).chain([vec![]]).collect();
        for launcher in exits.iter().map(Some).chain([None]) {
            for (outcomes, flags) in lists.iter().flat_map(|list| (0..16).map(move |n| (list, n))) {
                let [is_driver, may_have_forgotten, was_stopped, met_an_outage] =
                    [1, 2, 4, 8].map(|bit| flags & bit != 0);
                match decide(&LaunchFacts {
                    launcher,
                    is_driver,
                    outcomes,
                    may_have_forgotten,
                    was_stopped,
                    met_an_outage,
                }) {
                    LaunchVerdict::LaunchAgain => {
                        assert!(outcomes.is_empty());
                        assert!(!may_have_forgotten && !is_driver && !was_stopped);
                    }
                    LaunchVerdict::Succeeded => {
                        assert!(outcomes.iter().all(|&outcome| outcome == Some(Succeeded)));
                        assert!(matches!(launcher, None | Some(Exit::Code(0))));
                    }
                    // These are retried, so no application may be in doubt.
                    LaunchVerdict::LauncherFailed | LaunchVerdict::ApplicationFailed(_) => {
                        assert!(!outcomes.contains(&None));
                    }
                    LaunchVerdict::Cancelled => {
                        assert!(was_stopped || launcher == Some(&Exit::Stopped))
                    }
                    LaunchVerdict::Unknown => {}
                }
            }
        }
    }
}
