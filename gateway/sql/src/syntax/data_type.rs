//! Lets the parser of column types read a statement's tokens.

use std::str::FromStr;

use howdah_common::{
    Error, Result,
    type_parser::{ParsedType, TypeDialect, TypeTokens, read_type},
};

use super::parser::Parser;
use crate::types::Type;

const MAX_VARCHAR_LENGTH: usize = 65_535;

impl Parser<'_> {
    pub fn data_type(&mut self) -> Result<Type> {
        read_type(self).map(Type::from)
    }
}

impl TypeTokens for Parser<'_> {
    const DIALECT: TypeDialect = TypeDialect::Statement;

    fn eat(&mut self, phrase: &str) -> bool {
        Parser::eat(self, phrase)
    }

    fn field_name(&mut self) -> Result<String> {
        self.name_as_written()
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        self.count()
    }

    fn text_length(&mut self) -> Result<ParsedType> {
        match self.bracketed(Self::count)? {
            length @ 1..=MAX_VARCHAR_LENGTH => Ok(ParsedType::Varchar(length)),
            _ => Err(Error::invalid("a varchar has 1 to 65535 characters")
                .hint("use STRING, which has no limit")),
        }
    }

    fn expected(&self, what: &str) -> Error {
        Parser::expected(self, what)
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<ParsedType>) -> Result<ParsedType> {
        Parser::nested(self, read)
    }

    fn before_type(&self) -> Result<()> {
        self.refuse(&["char", "uniontype", "interval", "timestamp with", "timestamplocaltz"])
    }

    fn after_map_key(&self, key: &ParsedType) -> Result<()> {
        if key.is_nested() {
            return Err(self.not_in_hive("map with nested keys", "use a simple type"));
        }
        Ok(())
    }

    fn after_field(&mut self) -> Result<()> {
        self.after("comment", Self::string)?;
        Ok(())
    }
}
