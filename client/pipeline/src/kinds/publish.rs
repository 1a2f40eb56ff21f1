//! The `publish` step: where a verified result goes.

use howdah_common::StorePath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Destination, Field, KeyProblem, KindFacts, List, Literal, Placement, StepKind, Task, Usage,
    destination::{MAX_NAME, is_word},
    is_template,
};

/// Loads a result into every sink, and then switches readers to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["data", "to"]))]
pub struct Publish {
    /// The step whose result is published, or a store path.
    pub data: String,
    pub to: List<Destination>,
    /// Keeps a separate result for each value, such as `"{{ run.date }}"`. A `file` is always
    /// partitioned by its path, and `hive` by its own `partition`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<Literal>,
    /// How many versions to keep in each partition, the live one included.
    #[serde(default = "default_keep")]
    pub keep: u32,
    /// Publishes a result with no rows, which is otherwise refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_empty: bool,
}

fn default_keep() -> u32 {
    3
}

impl StepKind for Publish {
    fn about() -> KindFacts {
        KindFacts {
            summary: "Switch readers to a result",
            leaves_result: false,
            data_key: Some("data"),
        }
    }

    fn task(&self) -> Task<'_> {
        Task::Publish
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut found = vec![Field::new("data", Usage::Data, &mut self.data)];
        if let Some(partition) = &mut self.partition {
            found.push(Field::new("partition", Usage::Text, &mut partition.0));
        }
        for (position, destination) in self.to.0.iter_mut().enumerate() {
            let parents = format!("to.{position}.{}", destination.kind());
            let fields = destination.keys_mut().fields();
            found.extend(fields.into_iter().map(|text| text.under(&parents)));
        }
        found
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if self.to.is_empty() {
            let hint = "add one, such as `- kv: { name: words, key: word }`";
            problems.push(KeyProblem::new("to", "`to` lists no sink").hint(hint));
        }
        if self.keep == 0 {
            problems.push(
                KeyProblem::new("keep", "`keep` counts the live version").hint("make it 1 or more"),
            );
        }
        if let Some(partition) = self.partition.as_deref()
            && !is_template(partition)
            && !is_word(&partition.to_ascii_lowercase())
        {
            let message = format!("`{partition}` cannot name a partition");
            let hint = format!(
                "use up to {MAX_NAME} letters, digits, `-` and `_`; `strftime` can reshape a time"
            );
            problems.push(KeyProblem::new("partition", message).hint(hint));
        }
        let mut names = std::collections::HashSet::new();
        for (position, destination) in self.to.iter().enumerate() {
            let mut own = destination.problems();
            let name = destination.name();
            if !names.insert(name) {
                let message = format!("two sinks are named `{name}`");
                own.push(KeyProblem::new("name", message).hint("give each sink a name of its own"));
            }
            let parents = format!("to.{position}.{}", destination.kind());
            problems.extend(own.into_iter().map(|problem| problem.under(&parents)));
        }
        problems
    }
}

impl Publish {
    /// The partition that `destination` fills, which is empty when there is only one.
    pub fn partition_of(&self, destination: &Destination) -> String {
        match destination.keys().placement() {
            Placement::ByName => self.partition.as_deref().unwrap_or_default().to_owned(),
            Placement::AtPath(path) => {
                StorePath::parse(path).map_or_else(|_| path.into(), String::from)
            }
            Placement::InPartition { values, .. } => {
                let mut parts: Vec<_> = values.iter().collect();
                parts.sort_by_key(|(column, _)| column.to_lowercase());
                let parts = parts
                    .iter()
                    .map(|(column, value)| format!("{}={}", column.to_lowercase(), value.0));
                parts.collect::<Vec<_>>().join("/")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::export::{FileCompression, FileFormat};

    use super::*;

    fn parse(sinks: &str) -> Publish {
        serde_saphyr::from_str(&format!("{{data: a, to: [{sinks}]}}")).unwrap()
    }

    #[test]
    fn every_kind_survives_storage() {
        let publish = parse(
            "{kv: {name: a, key: [x, z], type: zset, score: s}},
             {index: {name: b, id: x, mappings: {dynamic: false}}},
             {file: {name: c, path: /c.TSV.gz, spreadsheet_safe: true}},
             {hive: {name: d, table: db.t, partition: {Hour: 07, day: 2024-01-02}}},
             {table: {name: e, key: x, indexes: [x, [x, z]]}}",
        );
        assert_eq!(publish.problems(), []);
        let stored = serde_json::to_string(&publish).unwrap();
        assert_eq!(serde_json::from_str::<Publish>(&stored).unwrap(), publish);
        let partitions: Vec<_> = publish.to.iter().map(|to| publish.partition_of(to)).collect();
        assert_eq!(partitions, ["", "", "/c.TSV.gz", "day=2024-01-02/hour=07", ""]);
        let Destination::File(file) = &publish.to[2] else { panic!("not a file") };
        assert_eq!(
            (file.format(), file.compression()),
            (Some(FileFormat::Tsv), FileCompression::Gzip)
        );
    }

    #[test]
    fn the_schema_describes_every_kind() {
        let schema = crate::json_schema();
        let kinds = schema["$defs"]["Destination"]["oneOf"].as_array().unwrap();
        let names: Vec<_> =
            kinds.iter().map(|kind| kind["required"][0].as_str().unwrap()).collect();
        assert_eq!(names, Destination::KINDS);
        assert_eq!(kinds[0]["description"], "Rows by key: embedded, or in Redis or Valkey.");
    }

    #[test]
    fn each_problem_points_at_its_key() {
        for (sinks, key) in [
            ("", "to"),
            ("{kv: {name: ../x, key: k}}", "to.0.kv.name"),
            ("{kv: {name: a, key: k}}, {index: {name: a}}", "to.1.index.name"),
            ("{kv: {name: a, key: k, type: zset}}", "to.0.kv.type"),
            ("{kv: {name: a, key: k, score: s}}", "to.0.kv.score"),
            ("{file: {name: a, path: out.csv}}", "to.0.file.path"),
            ("{file: {name: a, path: /out.xlsx}}", "to.0.file.path"),
            ("{file: {name: a, path: /a.jsonl, header: true}}", "to.0.file.header"),
            ("{hive: {name: a, table: 'a; drop', partition: {d: 1}}}", "to.0.hive.table"),
            ("{hive: {name: a, table: t, partition: {}}}", "to.0.hive.partition"),
        ] {
            let keys: Vec<_> =
                parse(sinks).problems().iter().map(|problem| problem.key.clone()).collect();
            assert_eq!(keys, [key], "{sinks}");
        }
    }
}
