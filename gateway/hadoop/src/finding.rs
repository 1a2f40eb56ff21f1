//! The outcome of one of `howdah doctor`'s checks.

use howdah_common::{Error, Result};
use serde::Serialize;

/// What one check found.
#[derive(Clone, Debug, Serialize)]
pub struct DoctorFinding {
    pub check: String,
    pub level: FindingLevel,
    pub message: String,
    /// How to fix it.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingLevel {
    Ok,
    /// Howdah works, with a weaker promise or less to show.
    Warning,
    Failed,
}

impl DoctorFinding {
    pub fn of(check: impl Into<String>, found: Result<String>) -> Self {
        let check = check.into();
        let Error { mut message, mut hint, details, .. } = match found {
            Ok(message) => return Self { check, level: FindingLevel::Ok, message, hint: None },
            Err(error) => error,
        };
        if let Some(cause) = details.as_deref().and_then(|details| details.trim().lines().next()) {
            message = format!("{message}: {cause}");
        }
        // An outage's usual advice is to run these very checks.
        if hint.as_ref().is_some_and(|hint| hint.contains("howdah doctor")) {
            let advice = "check that it is running, and that this machine can reach that address";
            hint = Some(advice.into());
        }
        Self { check, level: FindingLevel::Failed, message, hint }
    }

    pub fn warning(check: &str, message: impl Into<String>, hint: &str) -> Self {
        Self {
            check: check.into(),
            level: FindingLevel::Warning,
            message: message.into(),
            hint: Some(hint.into()),
        }
    }
}
