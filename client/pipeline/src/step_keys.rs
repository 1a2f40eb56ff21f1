//! The keys that every step has, whatever its kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Makes `StepKeys` from the list of kinds. They are plain fields, so that the YAML reader knows
/// every key, and says where an unknown one is.
macro_rules! step_keys {
    ($($(#[$only:meta])? $kind:ident: $keys:ty,)*) => {
        /// One step: a name, exactly one kind, and any of the other keys.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(rename = "Step", extend("x-kinds" = StepKeys::kinds()))]
        pub struct StepKeys {
            /// Lower-case letters, digits and `_`, starting with a letter.
            pub name: String,
            pub description: Option<String>,
            /// The steps that come first. The default is the step above.
            pub needs: Option<$crate::List<String>>,
            /// An expression. The step is skipped when it is false.
            pub when: Option<$crate::Literal>,
            pub run_if: Option<$crate::RunIf>,
            /// Its failure is shown and alerted, but does not fail the run.
            #[serde(default)]
            pub optional: bool,
            /// A list, or an expression that gives one. The step runs once for each `item`.
            pub for_each: Option<std::sync::Arc<serde_json::Value>>,
            pub repeat: Option<$crate::Repeat>,
            /// How many more attempts follow a failure. The default is 0.
            pub retries: Option<u32>,
            /// The pause before the first retry, which doubles for each later one. The default is 1s.
            pub retry_delay: Option<$crate::Duration>,
            /// The longest pause between attempts. The default is 10m.
            pub max_retry_delay: Option<$crate::Duration>,
            /// For each attempt, or `none`. The default is 24h for `wait`, and none for other kinds.
            pub timeout: Option<$crate::Timeout>,
            /// A pool in `howdah.toml`, which limits how many of its steps run at once.
            pub pool: Option<String>,
            pub engine: Option<howdah_common::EngineChoice>,
            /// Variables for the step's programs. The values are templates.
            #[serde(default)]
            pub env: indexmap::IndexMap<String, $crate::Literal>,
            /// A store path that also gets the result, replacing what is there.
            pub output: Option<String>,

            $($(#[$only])? $kind: Option<$keys>,)*
        }

        impl StepKeys {
            /// Every kind of step, by its key.
            pub(crate) fn kinds() -> indexmap::IndexMap<&'static str, $crate::KindFacts> {
                [$($(#[$only])? (stringify!($kind), <$keys as $crate::StepKind>::about()),)*].into()
            }

            /// Takes out those that this step was given.
            pub(crate) fn take_kinds(&mut self) -> Vec<$crate::AnyStepKind> {
                let mut given = Vec::new();
                $($(#[$only])? if let Some(keys) = self.$kind.take() {
                    given.push($crate::AnyStepKind::new(stringify!($kind), keys));
                })*
                given
            }
        }
    };
}
pub(crate) use step_keys;

/// How the steps before this one must have gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunIf {
    #[default]
    Success,
    Failure,
    Always,
}

/// Runs the step in rounds. Each reads the round before as `previous`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The step or store path that is `previous` in the first round.
    pub from: Option<String>,
    /// The most rounds to run.
    pub max: u32,
    /// A query over `previous` and this step's own name. The rounds end when it returns a row
    /// whose first value is not false, 0 or NULL.
    pub until: Option<String>,
    /// Fail, and not succeed, when `max` is reached before `until` holds.
    #[serde(default)]
    pub fail_at_max: bool,
}

/// What a repeated step calls the result of the round before.
pub const PREVIOUS: &str = "previous";
