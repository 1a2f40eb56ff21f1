//! The keys of a `hive` sink.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::{DestinationKind, Placement, ReadAccess};
use crate::{Field, KeyProblem, Literal, Usage, is_template};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HiveDestination {
    pub name: String,
    /// `TABLE` or `DATABASE.TABLE`, which must exist and be external.
    pub table: String,
    /// A value for each of the table's partition columns.
    pub partition: IndexMap<String, Literal>,
}

impl DestinationKind for HiveDestination {
    fn name(&self) -> &str {
        &self.name
    }

    fn connection(&self) -> Option<&str> {
        None
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = vec![Field::new("name", Usage::ResultName, &mut self.name)];
        for (column, value) in &mut self.partition {
            fields.push(Field::new(format!("partition.{column}"), Usage::Text, &mut value.0));
        }
        fields.push(Field::new("table", Usage::Text, &mut self.table));
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        let table = &self.table;
        let is_table_name = table.split('.').count() <= 2 && table.split('.').all(is_identifier);
        if !is_table_name && !is_template(table) {
            let message = format!("`{table}` is not a table's name");
            problems
                .push(KeyProblem::new("table", message).hint("write `TABLE` or `DATABASE.TABLE`"));
        }
        let has_every_value =
            self.partition.iter().all(|(column, value)| is_identifier(column) && !value.is_empty());
        if self.partition.is_empty() || !has_every_value {
            let message = "`partition` needs a value for each partition column";
            let hint = "write it as in `partition: { day: \"{{ run.date }}\" }`";
            problems.push(KeyProblem::new("partition", message).hint(hint));
        }
        problems
    }

    fn placement(&self) -> Placement<'_> {
        Placement::InPartition { table: &self.table, values: &self.partition }
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.table)
    }

    fn read_access(&self) -> ReadAccess<'_> {
        ReadAccess::Elsewhere
    }
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
