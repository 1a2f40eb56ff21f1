//! The one list of file formats.
//!
//! A new format takes an entry here, and its file in `gateway/sql/src/formats`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Calls the macro `$callback` with the list. An entry reads `Variant in module { facts }`, where
/// the gateway's `module` has a type that is named like the variant.
#[doc(hidden)]
#[macro_export]
macro_rules! with_formats {
    ($callback:ident) => {
        $callback! {
            /// Lines, read as one column named `line`.
            Text in text {
                code: 1,
                suffixes: &["txt"],
                rare_suffixes: &["text", "log"],
                magic: b"",
                is_binary: false,
                // No line holds a line break, so each is one whole value and never NULL.
                in_hive: Some(
                    r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\n' NULL DEFINED AS '\n'"
                ),
            }
            /// Tab-separated with no header and `\N` for NULL, as MapReduce and Hive write it.
            Tsv in tsv {
                code: 2,
                suffixes: &["tsv"],
                rare_suffixes: &["tab"],
                magic: b"",
                is_binary: false,
                in_hive: Some(r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'"),
            }
            /// RFC 4180, with a header.
            Csv in csv {
                code: 3,
                suffixes: &["csv"],
                rare_suffixes: &[],
                magic: b"",
                is_binary: false,
                in_hive: None,
            }
            Jsonl in json {
                code: 4,
                suffixes: &["jsonl", "ndjson"],
                rare_suffixes: &["json"],
                magic: b"",
                is_binary: false,
                in_hive: None,
            }
            Parquet in parquet {
                code: 5,
                suffixes: &["parquet"],
                rare_suffixes: &["parq"],
                magic: b"PAR1",
                is_binary: true,
                in_hive: Some("STORED AS PARQUET"),
            }
            Orc in orc {
                code: 6,
                suffixes: &["orc"],
                rare_suffixes: &[],
                magic: b"ORC",
                is_binary: true,
                in_hive: Some("STORED AS ORC"),
            }
            /// A sheet of an Excel workbook.
            Xlsx in xlsx {
                code: 7,
                suffixes: &["xlsx"],
                rare_suffixes: &["xlsm"],
                magic: b"",
                is_binary: true,
                in_hive: None,
            }
        }
    };
}

// Never compiled: `cargo fmt` cannot see modules that a macro declares, so it finds them here.
#[cfg(false)]
#[path = "../../gateway/sql/src/formats"]
mod for_rustfmt {
    mod csv;
    mod json;
    mod orc;
    mod parquet;
    mod text;
    mod tsv;
    mod xlsx;
}

/// A format of rows that is not on the list, and is known so that a refusal can name it.
pub(crate) struct UnreadFormat {
    pub name: &'static str,
    pub suffixes: &'static [&'static str],
    pub magic: &'static [u8],
}

pub(crate) const UNREAD_FORMATS: &[UnreadFormat] = &[
    UnreadFormat { name: "an Avro file", suffixes: &["avro"], magic: b"Obj\x01" },
    UnreadFormat { name: "a SequenceFile", suffixes: &[], magic: b"SEQ\x06" },
    UnreadFormat { name: "an RCFile", suffixes: &[], magic: b"RCF\x01" },
    UnreadFormat { name: "an Arrow file", suffixes: &["feather"], magic: b"ARROW1" },
];

/// What is known of a format without reading it.
#[derive(Clone, Copy, Debug)]
pub struct FormatFacts {
    /// Its number in the Thrift IDL.
    pub code: i32,
    /// In lower case. They name the format both of a file to read and of one to write.
    pub suffixes: &'static [&'static str],
    /// Those that name it only for a file to read.
    pub rare_suffixes: &'static [&'static str],
    /// What every file starts with. Empty if that is not fixed.
    pub magic: &'static [u8],
    pub is_binary: bool,
    /// The clause by which a cluster's Hive reads such files where they lie. Without one, it is
    /// given a copy in Parquet.
    pub in_hive: Option<&'static str>,
}

const AUTO: FormatFacts = FormatFacts {
    code: 8,
    suffixes: &[],
    rare_suffixes: &[],
    magic: b"",
    is_binary: false,
    in_hive: None,
};

macro_rules! define_format {
    ($($(#[$doc:meta])* $name:ident in $module:ident { $($facts:tt)* })*) => {
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display,
            EnumString,
        )]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum Format {
            $($(#[$doc])* $name,)*
            /// Whatever the files' first bytes and suffixes say. A `.tsv` file then has a header.
            Auto,
        }

        impl Format {
            /// All but `Auto`.
            pub const LISTED: &[Self] = &[$(Self::$name),*];

            pub fn facts(self) -> FormatFacts {
                match self {
                    $(Self::$name => FormatFacts { $($facts)* },)*
                    Self::Auto => AUTO,
                }
            }
        }

        #[cfg(test)]
        const MODULES: &[&str] = &[$(stringify!($module)),*];
    };
}

with_formats!(define_format);

impl Format {
    pub fn is_binary(self) -> bool {
        self.facts().is_binary
    }

    /// The format that has this number in the Thrift IDL.
    pub fn with_code(code: i32) -> Option<Self> {
        let mut all = Self::LISTED.iter().copied().chain([Self::Auto]);
        all.find(|format| format.facts().code == code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_has_a_code_of_its_own() {
        for format in Format::LISTED.iter().copied().chain([Format::Auto]) {
            assert_eq!(Format::with_code(format.facts().code), Some(format));
        }
    }

    #[test]
    fn the_codes_are_those_of_the_idl() {
        let idl = include_str!("../../thrift/howdah.thrift");
        let (_, rest) = idl.split_once("enum Format {").unwrap();
        let (values, _) = rest.split_once('}').unwrap();
        let values: Vec<_> = values.lines().filter_map(|line| line.split_once(" = ")).collect();
        assert!(values.contains(&("  AUTO", "8")), "{values:?}");
        for (name, code) in values {
            let format: Format = name.trim().parse().unwrap();
            assert_eq!(format.facts().code.to_string(), code);
        }
    }

    #[test]
    fn the_schema_has_the_lists_names_and_descriptions() {
        let schema = serde_json::to_value(schemars::schema_for!(Format)).unwrap();
        let csv = serde_json::json!({
            "description": "RFC 4180, with a header.", "type": "string", "const": "csv",
        });
        assert!(schema["oneOf"].as_array().unwrap().contains(&csv), "{schema}");
    }

    #[test]
    fn rustfmt_is_shown_every_module() {
        for module in MODULES {
            let line = format!("    mod {module};\n");
            assert!(include_str!("format.rs").contains(&line), "add {module} to `for_rustfmt`");
        }
    }
}
