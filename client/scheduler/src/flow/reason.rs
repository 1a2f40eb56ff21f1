//! Every reason for which a step runs again, each as a sentence.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Failed,
    Cancelled,
    Asked,
    New,
    /// A step before it runs again, or has been marked.
    Follows(String),
    /// Another run, as `NAME@SLOT`.
    ReadsRedone(String),
    Edited,
    ValueChanged(String),
    FileChanged(String),
    InputsChanged,
    RendersOtherwise,
    ItemsChanged,
    PartsRun,
    NowWanted,
    NoLongerWanted,
    LooksUpMore,
    ResultRemoved,
    Unrecorded,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed => f.write_str("it failed"),
            Self::Cancelled => f.write_str("it was cancelled"),
            Self::Asked => f.write_str("it was asked for"),
            Self::New => f.write_str("it is new in this version"),
            Self::Follows(step) => write!(f, "it follows `{step}`"),
            Self::ReadsRedone(run) => write!(f, "it comes after {run}, which is redone"),
            Self::Edited => f.write_str("it has been edited"),
            Self::ValueChanged(name) => write!(f, "`{name}` has changed"),
            Self::FileChanged(path) => write!(f, "the file `{path}` has changed"),
            Self::InputsChanged => f.write_str("the steps before it have changed"),
            Self::RendersOtherwise => {
                f.write_str("what it is given, or must make for others, has changed")
            }
            Self::ItemsChanged => f.write_str("its items have changed"),
            Self::PartsRun => f.write_str("some of its items or rounds run again"),
            Self::NowWanted => f.write_str("what had it skipped no longer holds"),
            Self::NoLongerWanted => f.write_str("its conditions no longer hold"),
            Self::LooksUpMore => {
                f.write_str("it names a file or a value that has not been looked up")
            }
            Self::ResultRemoved => f.write_str("retention has removed its result"),
            Self::Unrecorded => f.write_str("nothing records what its result was made from"),
        }
    }
}
