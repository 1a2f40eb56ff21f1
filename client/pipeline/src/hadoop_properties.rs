//! Keys that stand for Hadoop's settings.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::Literal;

pub(crate) const QUEUE: &str = "mapreduce.job.queuename";

/// The `named` settings that are given, overlaid with the step's own `properties`.
pub(crate) fn with_properties(
    named: &[(&str, Option<&str>)],
    properties: &IndexMap<String, Literal>,
) -> BTreeMap<String, String> {
    let named = named.iter().filter_map(|&(name, value)| Some((name.into(), value?.into())));
    named.chain(properties.iter().map(|(name, value)| (name.clone(), value.0.clone()))).collect()
}
