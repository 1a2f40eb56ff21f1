//! Whether a script has changed anything that outlives its session. One that has not may be run
//! again from its start.
//!
//! Invariant: a statement that is not known to be harmless counts as a change.

use std::collections::BTreeMap;

use crate::{
    lexer::{Lexeme, TokenKind, words},
    reader::WordReader,
    writes::SqlWrite,
};

/// How the statements start that at most change their own session. `ANALYZE` only counts.
const HARMLESS: &[&str] = &[
    "add",
    "analyze",
    "create temporary function",
    "create temporary macro",
    "desc",
    "describe",
    "drop temporary function",
    "drop temporary macro",
    "list",
    "reset",
    "set",
    "show",
];

/// Follows one script, statement by statement.
#[derive(Default)]
pub struct Footprint {
    has_changes: bool,
    /// `None` until a `USE`.
    database: Option<String>,
    /// By `DATABASE.TABLE`, or by `TABLE` alone while the database is unknown.
    temporary: BTreeMap<String, TemporaryFiles>,
}

/// Where a temporary table's rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TemporaryFiles {
    /// In a folder that ends with the session.
    Own,
    /// At a `LOCATION`, where a write would last.
    Borrowed,
}

impl Footprint {
    /// Takes in a statement that is about to run, with its variables filled in.
    pub fn add(&mut self, statement: &str) {
        self.has_changes = self.has_changes || !self.is_harmless(statement);
    }

    pub fn has_changes(&self) -> bool {
        self.has_changes
    }

    fn is_harmless(&mut self, statement: &str) -> bool {
        let words = words(statement);
        let mut reader = WordReader { rest: &words };
        if HARMLESS.iter().any(|start| reader.sees(start)) {
            true
        } else if words.iter().any(|word| word.kind != TokenKind::Text && word.text.contains('$')) {
            // The server may know a variable that we do not.
            false
        } else if reader.eat("explain") {
            !has(&words, "analyze") || !has(&words, "insert") && !has(&words, "create")
        } else if reader.eat("use") {
            let Some(name) = reader.name() else { return false };
            self.database = Some(name);
            reader.rest.is_empty()
        } else if reader.eat("create temporary") {
            self.create(reader)
        } else if reader.eat("drop table") {
            reader.eat("if exists");
            let Some(name) = reader.table_name() else { return false };
            self.temporary.remove(&self.full_name(&name)).is_some()
        } else if reader.eat("truncate") {
            reader.eat("table");
            self.files_of_next(&mut reader) == Some(TemporaryFiles::Own)
        } else if reader.eat("msck repair table") {
            self.files_of_next(&mut reader).is_some()
        } else if reader.eat("alter table") {
            let files = self.files_of_next(&mut reader);
            let stays_own = files == Some(TemporaryFiles::Own) && !has_location(&words);
            reader.sees("add") && (stays_own || files == Some(TemporaryFiles::Borrowed))
        } else if ["select", "with", "from", "insert", "("].iter().any(|word| reader.sees(word)) {
            self.writes_only_own_files(statement, &words)
        } else {
            false
        }
    }

    fn create(&mut self, mut reader: WordReader) -> bool {
        let is_external = reader.eat("external");
        if !reader.eat("table") {
            return false;
        }
        let may_be_skipped = reader.eat("if not exists");
        let Some(name) = reader.table_name() else { return false };
        let rest = reader.rest;
        // A storage handler keeps the rows in another system.
        if rest.windows(2).any(|pair| pair[0].is("stored") && pair[1].is("by")) {
            return false;
        }
        let files = if has_location(rest) { TemporaryFiles::Borrowed } else { TemporaryFiles::Own };
        if files == TemporaryFiles::Borrowed {
            // Hive deletes the folder with the session, unless the table is plainly external.
            let purges = |word: &Lexeme| word.text.to_lowercase().contains("external.table.purge");
            if !is_external || rest.iter().any(purges) || has(rest, "select") {
                return false;
            }
        }
        // If it is skipped, the name may go on meaning a lasting table.
        if !may_be_skipped {
            self.temporary.insert(self.full_name(&name), files);
        }
        true
    }

    fn writes_only_own_files(&self, statement: &str, words: &[Lexeme]) -> bool {
        let is_own = |write: &&SqlWrite| match write {
            SqlWrite::Table(write) => self.files_of(&write.table) == Some(TemporaryFiles::Own),
            SqlWrite::DropsDatabase(_) | SqlWrite::Directory(..) | SqlWrite::Files(_) => false,
        };
        // Counted, since not every write is one that `Write` knows.
        let is_verb = |word: &&Lexeme| ["insert", "update", "delete"].iter().any(|it| word.is(it));
        words.iter().filter(is_verb).count()
            == SqlWrite::all_in(statement).iter().filter(is_own).count()
    }

    fn files_of_next(&self, reader: &mut WordReader) -> Option<TemporaryFiles> {
        self.files_of(&reader.table_name()?)
    }

    fn files_of(&self, table: &str) -> Option<TemporaryFiles> {
        self.temporary.get(&self.full_name(table)).copied()
    }

    fn full_name(&self, table: &str) -> String {
        match &self.database {
            Some(database) if !table.contains('.') => format!("{database}.{table}"),
            _ => table.into(),
        }
    }
}

fn has(words: &[Lexeme], word: &str) -> bool {
    words.iter().any(|token| token.is(word))
}

fn has_location(words: &[Lexeme]) -> bool {
    words.windows(2).any(|pair| pair[0].is("location") && pair[1].kind == TokenKind::Text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "CREATE TEMPORARY TABLE t (location STRING)";
    const BORROWED: &str = "CREATE TEMPORARY EXTERNAL TABLE t (s STRING) LOCATION '/n'";

    fn has_changes(script: &str) -> bool {
        let mut footprint = Footprint::default();
        for statement in crate::split(script).unwrap() {
            footprint.add(&statement.text);
        }
        footprint.has_changes()
    }

    #[test]
    fn what_ends_with_the_session_leaves_no_footprint() {
        for script in [
            "SET a=${b}; USE d; SHOW TABLES; DESCRIBE t; (SELECT 'insert', '$1'); FROM t SELECT 1",
            "ADD JAR hdfs:///a.jar; CREATE TEMPORARY FUNCTION f AS 'F'; EXPLAIN DROP TABLE t",
            "CREATE TEMPORARY TABLE t STORED AS ORC AS SELECT 1; INSERT INTO `T` VALUES (2)",
            &format!("{OWN}; FROM u INSERT OVERWRITE TABLE t SELECT 1; TRUNCATE t; DROP TABLE t"),
            &format!("USE d; {OWN}; USE e; INSERT INTO d.t SELECT 1"),
            &format!("{BORROWED}; ALTER TABLE t ADD PARTITION (p=1) LOCATION '/p'; DROP TABLE t"),
            &format!("{BORROWED}; MSCK REPAIR TABLE t; WITH u AS (SELECT 1) SELECT * FROM u, t"),
        ] {
            assert!(!has_changes(script), "{script}");
        }
    }

    #[test]
    fn anything_else_leaves_a_footprint() {
        for script in [
            "INSERT INTO t VALUES (1); SELECT 1",
            "WITH u AS (SELECT 1) INSERT OVERWRITE LOCAL DIRECTORY '/a' SELECT * FROM u",
            "UPDATE t SET a = 1",
            "dfs -touchz /a",
            "CREATE FUNCTION f AS 'F'",
            "EXPLAIN ANALYZE INSERT INTO t VALUES (1)",
            "CREATE TEMPORARY TABLE t (s STRING) LOCATION '/n'",
            "CREATE TEMPORARY TABLE t (s STRING) STORED BY 'Handler'",
            "CREATE TEMPORARY EXTERNAL TABLE t LOCATION '/n' AS SELECT 1",
            "CREATE TEMPORARY TABLE IF NOT EXISTS t (s STRING); INSERT INTO t VALUES (1)",
            &format!("{BORROWED} TBLPROPERTIES ('external.table.purge'='true')"),
            &format!("{BORROWED}; INSERT INTO t VALUES (1)"),
            &format!("{OWN}; FROM u INSERT INTO t SELECT 1 INSERT INTO v SELECT 1"),
            &format!("{OWN}; USE d; INSERT INTO t VALUES (1)"),
            &format!("{OWN}; DROP TABLE t; DROP TABLE t"),
            &format!("{OWN}; INSERT INTO t${{env:N}} VALUES (1)"),
            &format!("{OWN}; LOAD DATA INPATH '/in' INTO TABLE t"),
            &format!("{OWN}; ALTER TABLE t SET LOCATION '/n'"),
            &format!("{OWN}; ALTER TABLE t ADD PARTITION (p=1) LOCATION '/p'"),
        ] {
            assert!(has_changes(script), "{script}");
        }
    }
}
