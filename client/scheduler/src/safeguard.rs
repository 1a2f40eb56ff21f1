//! Rules that the model takes out one at a time, to show that it would notice.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Safeguard {
    Fingerprints,
    CancelHoldsFollowers,
    LateDataUsesCurrentVersion,
    BackfillDropsGivenValues,
    ReadersStartLater,
    PreviousSeesHoles,
    StalePlansAreRefused,
    FreshStartLooksAgain,
    FailureKeepsAnswers,
}

#[cfg(test)]
thread_local! {
    pub(crate) static TAKEN_OUT: std::cell::Cell<Option<Safeguard>> =
        const { std::cell::Cell::new(None) };
}

impl Safeguard {
    #[cfg(not(test))]
    pub const fn holds(self) -> bool {
        true
    }

    #[cfg(test)]
    pub fn holds(self) -> bool {
        TAKEN_OUT.get() != Some(self)
    }
}
