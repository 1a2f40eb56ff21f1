//! Finds what a statement would change, for engines that are sent SQL as text.

use std::ops::Range;

use crate::{Kind, Token, lexer::words, limits::MAX_NAME_BYTES, unescape};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Table(TableWrite),
    /// A database is dropped, with its folder and any tables.
    DropsDatabase(String),
    /// A folder is overwritten. Its name is written at this place in the statement.
    Directory(String, Range<usize>),
    /// What matches this glob is deleted or moved away.
    Files(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableWrite {
    /// `TABLE` or `DATABASE.TABLE`, in lower case.
    pub table: String,
    /// The partition columns that are given one value, and that value as it is written.
    pub partition: Vec<(String, String)>,
    /// False if the statement takes only some of what `partition` matches, as with `day < '2024'`.
    pub is_exact: bool,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Defines,
    Appends,
    Overwrites,
    /// Its files go, if they are the table's own.
    Truncates,
    /// The same.
    DropsPartitions,
    /// The same.
    DropsTable,
}

impl Write {
    /// `statement` has its variables filled in.
    pub fn all_in(statement: &str) -> Vec<Self> {
        let found = words(statement);
        let mut reader = Reader(&found);
        let mut writes = Vec::new();
        if reader.eat("dfs") {
            return files_of_command(statement);
        } else if reader.eat("drop table") {
            reader.eat("if exists");
            writes.extend(reader.table(Effect::DropsTable));
        } else if reader.eat("drop database") || reader.eat("drop schema") {
            reader.eat("if exists");
            writes.extend(reader.name().map(Self::DropsDatabase));
        } else if reader.eat("truncate") {
            reader.eat("table");
            writes.extend(reader.table(Effect::Truncates));
        } else if reader.eat("alter table") {
            writes.extend(reader.alteration());
        } else if reader.eat("create table") || reader.eat("create external table") {
            reader.eat("if not exists");
            writes.extend(reader.table(Effect::Defines));
        } else if reader.eat("load data") {
            let is_local = reader.eat("local");
            reader.eat("inpath");
            writes.extend(reader.string().filter(|_| !is_local).map(Self::Files));
            let effect = if reader.eat("overwrite") { Effect::Overwrites } else { Effect::Appends };
            reader.eat("into table");
            writes.extend(reader.table(effect));
        } else if ["insert", "with", "from"].iter().any(|word| reader.sees(word)) {
            writes.extend(reader.inserts());
        }
        writes
    }
}

/// The operands of `dfs -rm`, and the sources of `dfs -mv`.
fn files_of_command(command: &str) -> Vec<Write> {
    let mut words = command.split_whitespace().skip(1).map(|word| word.trim_matches(['\'', '"']));
    let verb = words.next();
    let mut operands: Vec<_> = words.filter(|word| !word.starts_with('-')).collect();
    match verb {
        Some("-rm" | "-rmr") => {}
        Some("-mv") => _ = operands.pop(),
        _ => operands.clear(),
    }
    operands.into_iter().map(|operand| Write::Files(operand.into())).collect()
}

/// Holds the tokens that are still to be read.
pub(crate) struct Reader<'a>(pub &'a [Token<'a>]);

impl Reader<'_> {
    pub fn sees(&self, phrase: &str) -> bool {
        let mut ahead = self.0.iter();
        phrase.split(' ').all(|word| ahead.next().is_some_and(|token| token.is(word)))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let is_seen = self.sees(phrase);
        if is_seen {
            self.skip(phrase.split(' ').count());
        }
        is_seen
    }

    fn skip(&mut self, count: usize) {
        self.0 = self.0.get(count..).unwrap_or_default();
    }

    pub fn name(&mut self) -> Option<String> {
        let name = self.0.first()?.name().filter(|name| name.len() <= MAX_NAME_BYTES);
        name.inspect(|_| self.skip(1))
    }

    /// Strings side by side are one.
    fn string(&mut self) -> Option<String> {
        let count = self.0.iter().take_while(|token| token.kind == Kind::Text).count();
        let strings = self.0[..count].iter().map(|it| unescape(&it.text[1..it.text.len() - 1]));
        let whole = strings.collect::<Option<String>>().filter(|_| count > 0);
        self.skip(count);
        whole
    }

    pub fn table_name(&mut self) -> Option<String> {
        let first = self.name()?;
        if self.eat(".") { Some(format!("{first}.{}", self.name()?)) } else { Some(first) }
    }

    fn table(&mut self, effect: Effect) -> Option<Write> {
        let table = self.table_name()?;
        Some(self.part_of(table, effect))
    }

    /// Reads the `PARTITION (…)` that may follow a table's name.
    fn part_of(&mut self, table: String, effect: Effect) -> Write {
        let conditions = if self.eat("partition (") { self.conditions() } else { Vec::new() };
        let is_exact = conditions.iter().all(Option::is_some) && !self.sees("columns");
        let partition = conditions.into_iter().flatten().collect();
        Write::Table(TableWrite { table, partition, is_exact, effect })
    }

    /// `None` for each that is not `COLUMN = VALUE`.
    fn conditions(&mut self) -> Vec<Option<(String, String)>> {
        let length = self.0.iter().take_while(|token| !token.is(")")).count();
        let fixed = |condition: &[Token]| match condition {
            [column, sign, value @ ..] if sign.is("=") && !value.is_empty() => {
                Some((column.name()?, value.iter().map(|token| token.text).collect()))
            }
            _ => None,
        };
        let conditions = self.0[..length].split(|token| token.is(",")).map(fixed).collect();
        self.skip(length + 1);
        conditions
    }

    fn alteration(&mut self) -> Vec<Write> {
        let Some(table) = self.table_name() else { return Vec::new() };
        let defined = TableWrite {
            table: table.clone(),
            partition: Vec::new(),
            is_exact: true,
            effect: Effect::Defines,
        };
        let mut writes = vec![Write::Table(defined)];
        if self.eat("drop") {
            self.eat("if exists");
            while self.sees("partition (") {
                writes.push(self.part_of(table.clone(), Effect::DropsPartitions));
                self.eat(",");
            }
        }
        writes
    }

    fn inserts(&mut self) -> Vec<Write> {
        let mut writes = Vec::new();
        while !self.0.is_empty() {
            if self.eat("insert overwrite directory") {
                let (before, name) = (self.0, self.string());
                if let (Some(name), Some(last)) =
                    (name, before[..before.len() - self.0.len()].last())
                {
                    writes.push(Write::Directory(name, before[0].span.start..last.span.end));
                }
            } else if self.eat("insert overwrite table") {
                writes.extend(self.table(Effect::Overwrites));
            } else if self.eat("insert into") {
                self.eat("table");
                writes.extend(self.table(Effect::Appends));
            } else {
                self.skip(1);
            }
        }
        writes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(statement: &str) -> String {
        let show = |write: Write| match write {
            Write::Table(TableWrite { table, partition, is_exact, effect }) => {
                let fixed = partition.iter().map(|(name, value)| format!(" {name}={value}"));
                let some = if is_exact { "" } else { "some of " };
                format!("{effect:?} {some}{table}{}", fixed.collect::<String>())
            }
            other => format!("{other:?}"),
        };
        Write::all_in(statement).into_iter().map(show).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn writing_is_told_from_reading() {
        for (statement, expected) in [
            (
                "FROM x INSERT OVERWRITE TABLE `Db`.T PARTITION (a='1', b) SELECT 1 \
                 INSERT INTO u SELECT 'insert into v' FROM w \
                 INSERT OVERWRITE DIRECTORY '/a/' 'b' SELECT 1",
                "Overwrites some of db.t a='1'; Appends u; Directory(\"/a/b\", 138..147)",
            ),
            ("INSERT OVERWRITE LOCAL DIRECTORY '/a' SELECT 1", ""),
            ("truncate t partition (n = -1)", "Truncates t n=-1"),
            ("DROP TABLE IF EXISTS t PURGE", "DropsTable t"),
            ("drop schema d cascade", "DropsDatabase(\"d\")"),
            (
                "ALTER TABLE t DROP IF EXISTS PARTITION (a=1), PARTITION (a<0)",
                "Defines t; DropsPartitions t a=1; DropsPartitions some of t",
            ),
            ("ALTER TABLE t DROP PARTITION a=1", "Defines t"),
            ("LOAD DATA INPATH '/in' OVERWRITE INTO TABLE t", "Files(\"/in\"); Overwrites t"),
            ("dfs -rm -r /a/* '/b'", "Files(\"/a/*\"); Files(\"/b\")"),
            ("create table t like counts", "Defines t"),
            ("EXPLAIN INSERT INTO t SELECT 1", ""),
        ] {
            assert_eq!(found(statement), expected);
        }
    }
}
