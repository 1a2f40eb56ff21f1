//! The one grammar of column types.
//!
//! It reads a type that stands alone, as in a pipeline file or in `DESCRIBE`'s answer, and one
//! within a statement, whose parser brings its own tokens and its own words for errors.

use std::str::FromStr;

use crate::{
    data::{Column, ColumnType, is_word_char},
    error::{Error, Result},
};

/// Of a type that stands alone.
const MAX_NESTING: usize = 32;
/// The most digits of a decimal.
pub const MAX_PRECISION: u8 = 38;

const SIMPLE_TYPES: &[(&str, ColumnType)] = &[
    ("string", ColumnType::String),
    ("boolean", ColumnType::Boolean),
    ("tinyint", ColumnType::TinyInt),
    ("smallint", ColumnType::SmallInt),
    ("int", ColumnType::Int),
    ("integer", ColumnType::Int),
    ("bigint", ColumnType::BigInt),
    ("float", ColumnType::Float),
    ("double", ColumnType::Double),
    ("binary", ColumnType::Binary),
    ("date", ColumnType::Date),
    ("timestamp", ColumnType::Timestamp),
];

/// A [`ColumnType`] that still knows the lengths of its strings.
pub enum ParsedType {
    /// Never one that is nested.
    Simple(ColumnType),
    Varchar(usize),
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<(String, Self)>),
}

impl ParsedType {
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TypeDialect {
    /// Describes data that exists, so it takes `char(n)` for a string.
    Standalone,
    /// Also has Hive's `DOUBLE PRECISION` and `DEC`.
    Statement,
}

/// The text that a type is read from.
pub trait TypeTokens: Sized {
    const DIALECT: TypeDialect;

    /// Passes these words and marks if they come next. They are in lower case, between spaces.
    fn eat(&mut self, phrase: &str) -> bool;

    /// In the case that it is written in.
    fn field_name(&mut self) -> Result<String>;

    fn number<T: FromStr>(&mut self) -> Result<T>;

    /// Reads the length in brackets that follows `varchar`, and gives the type.
    fn text_length(&mut self) -> Result<ParsedType>;

    fn expected(&self, what: &str) -> Error;

    /// Calls `read` one level deeper, unless that is too deep.
    fn nested(&mut self, read: fn(&mut Self) -> Result<ParsedType>) -> Result<ParsedType>;

    /// May refuse the type that comes next.
    fn before_type(&self) -> Result<()> {
        Ok(())
    }

    /// May refuse the key.
    fn after_map_key(&self, _key: &ParsedType) -> Result<()> {
        Ok(())
    }

    /// May pass what follows a field's type.
    fn after_field(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn read_type<T: TypeTokens>(tokens: &mut T) -> Result<ParsedType> {
    tokens.before_type()?;
    let in_statement = T::DIALECT == TypeDialect::Statement;
    if in_statement && tokens.eat("double precision") {
        return Ok(ParsedType::Simple(ColumnType::Double));
    }
    if let Some((_, simple)) = SIMPLE_TYPES.iter().find(|(name, _)| tokens.eat(name)) {
        return Ok(ParsedType::Simple(simple.clone()));
    }
    if tokens.eat("decimal") || tokens.eat("numeric") || in_statement && tokens.eat("dec") {
        return decimal(tokens).map(ParsedType::Simple);
    }
    if tokens.eat("varchar") || !in_statement && tokens.eat("char") {
        return tokens.text_length();
    }
    let parsed = if tokens.eat("array <") {
        ParsedType::Array(tokens.nested(read_type)?.into())
    } else if tokens.eat("map <") {
        tokens.nested(key_and_value)?
    } else if tokens.eat("struct <") {
        tokens.nested(fields)?
    } else {
        return Err(tokens.expected("a type"));
    };
    expect(tokens, ">")?;
    Ok(parsed)
}

fn decimal<T: TypeTokens>(tokens: &mut T) -> Result<ColumnType> {
    if !tokens.eat("(") {
        return Ok(ColumnType::Decimal { precision: 10, scale: 0 });
    }
    let sizes: Vec<u8> = list(tokens, T::number)?;
    expect(tokens, ")")?;
    match sizes[..] {
        [precision @ 1..=MAX_PRECISION] => Ok(ColumnType::Decimal { precision, scale: 0 }),
        [precision @ 1..=MAX_PRECISION, scale] if scale <= precision => {
            Ok(ColumnType::Decimal { precision, scale })
        }
        _ => Err(Error::invalid("a decimal has 1 to 38 digits, and a scale no larger")),
    }
}

fn key_and_value<T: TypeTokens>(tokens: &mut T) -> Result<ParsedType> {
    let key = read_type(tokens)?;
    tokens.after_map_key(&key)?;
    expect(tokens, ",")?;
    Ok(ParsedType::Map(key.into(), read_type(tokens)?.into()))
}

fn fields<T: TypeTokens>(tokens: &mut T) -> Result<ParsedType> {
    let field = |tokens: &mut T| {
        let name = tokens.field_name()?;
        expect(tokens, ":")?;
        let parsed = read_type(tokens)?;
        tokens.after_field()?;
        Ok((name, parsed))
    };
    list(tokens, field).map(ParsedType::Struct)
}

fn list<T: TypeTokens, Item>(
    tokens: &mut T,
    item: impl Fn(&mut T) -> Result<Item>,
) -> Result<Vec<Item>> {
    let mut items = vec![item(tokens)?];
    while tokens.eat(",") {
        items.push(item(tokens)?);
    }
    Ok(items)
}

fn expect(tokens: &mut impl TypeTokens, mark: &str) -> Result<()> {
    if tokens.eat(mark) { Ok(()) } else { Err(tokens.expected(&format!("`{mark}`"))) }
}

impl From<ParsedType> for ColumnType {
    fn from(parsed: ParsedType) -> Self {
        let boxed = |inner: Box<ParsedType>| Box::new(Self::from(*inner));
        match parsed {
            ParsedType::Simple(simple) => simple,
            ParsedType::Varchar(_) => Self::String,
            ParsedType::Array(item) => Self::Array(boxed(item)),
            ParsedType::Map(key, value) => Self::Map(boxed(key), boxed(value)),
            ParsedType::Struct(fields) => {
                let column =
                    |(name, parsed): (String, ParsedType)| Column::new(name, parsed.into());
                Self::Struct(fields.into_iter().map(column).collect())
            }
        }
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut tokens = StandaloneType { rest: text, depth: 0 };
        match read_type(&mut tokens) {
            Ok(parsed) if tokens.rest.trim().is_empty() => Ok(parsed.into()),
            _ => Err(Error::invalid(format!("`{text}` is not a column type")).hint(
                "use string, int, bigint, double, boolean, date, timestamp, decimal(12,2), \
                 array<…>, map<…,…> or struct<name:…>",
            )),
        }
    }
}

/// A type on its own. It has no comments and no reserved words.
struct StandaloneType<'a> {
    rest: &'a str,
    depth: usize,
}

/// The word or the one mark that `text` starts with, and what follows it.
fn next_token(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let word_length = text.find(|c| !is_word_char(c)).unwrap_or(text.len());
    let mark_length = text.chars().next().map_or(0, char::len_utf8);
    text.split_at(word_length.max(mark_length))
}

impl<'a> StandaloneType<'a> {
    fn word(&mut self) -> Result<&'a str> {
        let (token, rest) = next_token(self.rest);
        if !token.starts_with(is_word_char) {
            return Err(self.expected("a word"));
        }
        self.rest = rest;
        Ok(token)
    }
}

impl TypeTokens for StandaloneType<'_> {
    const DIALECT: TypeDialect = TypeDialect::Standalone;

    fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = self.rest;
        for wanted in phrase.split(' ') {
            let (token, rest) = next_token(ahead);
            if !token.eq_ignore_ascii_case(wanted) {
                return false;
            }
            ahead = rest;
        }
        self.rest = ahead;
        true
    }

    fn field_name(&mut self) -> Result<String> {
        if !self.eat("`") {
            return self.word().map(Into::into);
        }
        let mut name = String::new();
        loop {
            let (piece, rest) = self.rest.split_once('`').ok_or_else(|| self.expected("`"))?;
            name.push_str(piece);
            self.rest = rest;
            let Some(after_doubled) = rest.strip_prefix('`') else { return Ok(name) };
            name.push('`');
            self.rest = after_doubled;
        }
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        self.word()?.parse().map_err(|_| self.expected("a whole number"))
    }

    /// The length changes nothing here, so it may be spelt as any database does: `varchar(max)`.
    fn text_length(&mut self) -> Result<ParsedType> {
        expect(self, "(")?;
        list(self, Self::word)?;
        expect(self, ")")?;
        Ok(ParsedType::Simple(ColumnType::String))
    }

    fn expected(&self, what: &str) -> Error {
        Error::invalid(format!("expected {what}"))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<ParsedType>) -> Result<ParsedType> {
        if self.depth == MAX_NESTING {
            return Err(self.expected("a simple type"));
        }
        self.depth += 1;
        let parsed = read(self);
        self.depth -= 1;
        parsed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn types_are_read_in_any_case_and_spacing() {
        let parsed: ColumnType = " MAP< VarChar(9) , Array<DECIMAL( 5 )> >".parse().unwrap();
        assert_eq!(parsed.to_string(), "map<string,array<decimal(5,0)>>");
        for bad in ["", "text", "decimal(3,4)", "array<int,int>", "int x", &"array<".repeat(9999)] {
            assert!(bad.parse::<ColumnType>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_type_may_nest_up_to_the_limit() {
        let nested = |depth| format!("{}int{}", "array<".repeat(depth), ">".repeat(depth));
        assert!(nested(32).parse::<ColumnType>().is_ok());
        assert!(nested(33).parse::<ColumnType>().is_err());
    }

    fn any_type() -> impl Strategy<Value = ColumnType> {
        let decimal = (1..39u8).prop_map(|p| ColumnType::Decimal { precision: p, scale: p / 2 });
        prop_oneof![Just(ColumnType::Date), decimal].prop_recursive(4, 16, 3, |inner| {
            let field = ("[a`:,> é]{1,4}", inner.clone()).prop_map(|(n, t)| Column::new(n, t));
            prop_oneof![
                inner.prop_map(|item| ColumnType::Array(item.into())),
                prop::collection::vec(field, 1..3).prop_map(ColumnType::Struct),
            ]
        })
    }

    proptest! {
        #[test]
        fn a_printed_type_reads_back(column_type in any_type()) {
            prop_assert_eq!(column_type.to_string().parse::<ColumnType>().unwrap(), column_type);
        }
    }
}
