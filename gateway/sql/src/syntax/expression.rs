//! The grammar of expressions.

use howdah_common::Result;

use super::{
    ast::{Call, Expr, Frame, SortKey, Window},
    lexer::{Grammar, SqlToken},
    parser::Parser,
};
use crate::types::Type;

/// The operators that bind tighter than comparisons, from the loosest.
const ARITHMETIC: &[&[&str]] =
    &[&["|"], &["&"], &["||"], &["+", "-"], &["*", "/", "%", "div"], &["^"]];
const COMPARISONS: &[&str] = &["=", "==", "<>", "!=", "<=>", "<=", ">=", "<", ">"];
const UNITS: &[&str] = &[
    "year", "years", "month", "months", "day", "days", "hour", "hours", "minute", "minutes",
    "second", "seconds",
];

/// What `extract` takes besides the units.
const OTHER_PARTS: &[&str] = &["quarter", "week", "weeks", "dayofweek"];
/// The reserved words that are also functions.
const RESERVED_FUNCTIONS: &[&str] = &[
    "array",
    "bigint",
    "binary",
    "boolean",
    "current_date",
    "current_timestamp",
    "date",
    "double",
    "float",
    "floor",
    "grouping",
    "if",
    "int",
    "integer",
    "map",
    "real",
    "smallint",
    "timestamp",
];

fn negated_if(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::call("not", [expr]) } else { expr }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain(&["or"], |parser| parser.chain(&["and"], Self::negation)))
    }

    pub fn expressions(&mut self) -> Result<Vec<Expr>> {
        self.list(Self::expression)
    }

    fn chain(
        &mut self,
        operators: &[&'static str],
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut left = operand(self)?;
        while let Some(operator) = self.eat_any(operators) {
            self.deepen()?;
            left = Expr::call(operator, [left, operand(self)?]);
        }
        Ok(left)
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat_any(&["not", "!"]).is_some() {
            return Ok(negated_if(true, self.nested(Self::negation)?));
        }
        let mut value = self.predicate().and_then(|left| self.equality(left))?;
        while self.eat("is") {
            let negated = self.eat("not");
            let tested = match self.eat_any(&["null", "unknown", "true", "false"]) {
                Some("null" | "unknown") => Expr::call("isnull", [value]),
                Some(truth) => Expr::call("<=>", [value, Expr::Boolean(truth == "true")]),
                None => return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM")),
            };
            self.refuse_further(&COMPARISONS[..5])?;
            self.refuse_further(&["is"])?;
            self.deepen()?;
            value = self.equality(negated_if(negated, tested))?;
        }
        Ok(value)
    }

    fn equality(&mut self, mut left: Expr) -> Result<Expr> {
        loop {
            left = if let Some(operator) = self.eat_any(&COMPARISONS[..5]) {
                Expr::call(operator, [left, self.predicate()?])
            } else if self.eat("is not distinct from") {
                Expr::call("<=>", [left, self.predicate()?])
            } else if self.eat("is distinct from") {
                negated_if(true, Expr::call("<=>", [left, self.predicate()?]))
            } else {
                return Ok(left);
            };
            self.deepen()?;
        }
    }

    fn predicate(&mut self) -> Result<Expr> {
        if self.sees("exists (") && self.eat("exists") {
            return Ok(Expr::Exists(self.bracketed(Self::inner_query)?.into()));
        }
        self.arithmetic(0).and_then(|left| self.tests_of(left))
    }

    fn tests_of(&mut self, left: Expr) -> Result<Expr> {
        const WORDS: &[&str] = &["in", "between", "like", "rlike", "regexp"];
        let negated = WORDS.iter().any(|word| self.sees(&format!("not {word}")));
        self.position += usize::from(negated);
        let tested = match self.eat_any(WORDS).or_else(|| self.eat_any(&COMPARISONS[5..])) {
            None => return Ok(left),
            Some("in") if self.sees_subquery() => {
                Expr::InQuery(left.into(), self.bracketed(Self::inner_query)?.into())
            }
            Some("in") => {
                let list = self.bracketed(Self::expressions)?;
                Expr::call("in", std::iter::once(left).chain(list).collect::<Vec<_>>())
            }
            Some("between") => {
                let low = self.arithmetic(0)?;
                self.expect("and")?;
                Expr::call("between", [left, low, self.arithmetic(0)?])
            }
            Some(operator) => Expr::call(operator, [left, self.arithmetic(0)?]),
        };
        self.refuse_further(WORDS)?;
        self.refuse_further(&COMPARISONS[5..])?;
        self.deepen()?;
        self.tests_of(negated_if(negated, tested))
    }

    /// Of Hive's tests, only those of equality can be chained.
    fn refuse_further(&self, operators: &[&str]) -> Result<()> {
        match operators.iter().find(|operator| self.sees(operator)) {
            Some(operator) => self.only_if_stored(
                &format!("`{}` straight after this test", operator.to_uppercase()),
                "put the first test in brackets",
            ),
            None => Ok(()),
        }
    }

    fn arithmetic(&mut self, level: usize) -> Result<Expr> {
        match ARITHMETIC.get(level) {
            Some(operators) => self.chain(operators, |parser| parser.arithmetic(level + 1)),
            None => self.signed(),
        }
    }

    pub fn signed(&mut self) -> Result<Expr> {
        let name = match self.eat_any(&["-", "+", "~"]) {
            Some("-") => "negative",
            Some("+") => "positive",
            Some(other) => other,
            None => return self.nested(Self::selection),
        };
        Ok(Expr::call(name, [self.nested(Self::signed)?]))
    }

    fn selection(&mut self) -> Result<Expr> {
        let mut value = self.atom()?;
        loop {
            value = match (self.eat_any(&[". *", ".", "["]), value) {
                (None, value) => return Ok(value),
                (Some(". *"), Expr::Name(table)) => return Ok(Expr::Star(Some(table))),
                (Some("."), value) => Expr::Field(value.into(), self.name()?),
                (Some("["), value) => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    Expr::call("[]", [value, index])
                }
                _ => return Err(self.expected("a table's name before `.*`")),
            };
            self.deepen()?;
        }
    }

    fn sees_subquery(&self) -> bool {
        self.sees("( select") || self.sees("( with")
    }

    fn atom(&mut self) -> Result<Expr> {
        if self.sees_subquery() {
            return Ok(Expr::Subquery(self.bracketed(Self::inner_query)?.into()));
        }
        if let Some(interval) = self.interval()? {
            return Ok(interval);
        }
        if self.sees("(") {
            let mut items = self.bracketed(Self::expressions)?;
            return Ok(if items.len() == 1 {
                items.remove(0)
            } else {
                Expr::call("struct", items)
            });
        }
        match (self.peek(0).clone(), self.peek(1)) {
            (SqlToken::Text(_), _) => return self.strings().map(Expr::Text),
            (SqlToken::Number(number), _) => {
                self.position += 1;
                return Ok(Expr::Number(number));
            }
            (SqlToken::Word(word), SqlToken::Text(_)) if word == "date" || word == "timestamp" => {
                let ty = self.data_type()?;
                return self.calendar_literal(ty);
            }
            _ => {}
        }
        self.refuse(&["transform (", "any (", "all (", "some ("])?;
        let keywords = ["null", "true", "false", "*", "case", "cast (", "trim (", "extract ("];
        match self.eat_any(&keywords) {
            Some("null") => Ok(Expr::Null),
            Some(truth @ ("true" | "false")) => Ok(Expr::Boolean(truth == "true")),
            Some("*") => Ok(Expr::Star(None)),
            Some("case") => self.case(),
            Some("cast (") => {
                let value = self.expression()?;
                self.expect("as")?;
                let ty = self.data_type()?;
                self.expect(")").map(|()| Expr::Cast(value.into(), ty))
            }
            Some("trim (") => self.trim(),
            Some(_) => self.extract(),
            None if *self.peek(1) == SqlToken::Mark("(".into()) => {
                Ok(Expr::Call(self.call()?.into()))
            }
            None => match self.eat_any(&["current_date", "current_timestamp"]) {
                Some(name) => Ok(Expr::call(name, [])),
                None if self.sees_name() => self.name().map(Expr::Name),
                None => Err(self.expected("an expression")),
            },
        }
    }

    /// In an expression, strings side by side are one.
    fn strings(&mut self) -> Result<String> {
        let mut whole = self.string()?;
        while matches!(self.peek(0), SqlToken::Text(_)) {
            whole.push_str(&self.string()?);
        }
        Ok(whole)
    }

    /// An interval, if one comes next. A constant needs no `INTERVAL` before it: `2 days` is one.
    fn interval(&mut self) -> Result<Option<Expr>> {
        let is_mark =
            |ahead, mark: &str| matches!(self.peek(ahead), SqlToken::Mark(it) if it == mark);
        let is_unit =
            |ahead| matches!(self.peek(ahead), SqlToken::Word(it) if UNITS.contains(&it.as_str()));
        let constant = |ahead| match self.peek(ahead) {
            SqlToken::Text(text) => Some(Expr::Text(text.clone())),
            SqlToken::Number(number) if !number.ends_with(char::is_alphabetic) => {
                Some(Expr::Number(number.clone()))
            }
            _ => None,
        };
        let (amount, length) = match (constant(0), constant(1)) {
            (Some(amount), _) if is_unit(1) => (amount, 1),
            (_, Some(amount)) if self.sees("interval") => (amount, 2),
            (_, Some(amount)) if is_mark(0, "(") && is_mark(2, ")") && is_unit(3) => (amount, 3),
            _ if self.eat("interval (") => {
                let amount = self.expression()?;
                self.expect(")")?;
                (amount, 0)
            }
            _ if self.grammar == Grammar::StoredView && self.eat("interval") => (self.atom()?, 0),
            _ if self.sees("interval") => {
                return Err(self.expected("a constant after INTERVAL, or a value in brackets"));
            }
            _ => return Ok(None),
        };
        self.position += length;
        let unit = self.eat_any(UNITS).ok_or_else(|| self.expected("a unit of time"))?;
        self.refuse(&["to month", "to second"])?;
        Ok(Some(Expr::Interval(amount.into(), unit.trim_end_matches('s').into())))
    }

    /// What follows `extract(`.
    fn extract(&mut self) -> Result<Expr> {
        let part = self.eat_any(UNITS).or_else(|| self.eat_any(OTHER_PARTS));
        let name = match part.ok_or_else(|| self.expected("a unit of time"))? {
            "week" | "weeks" => "weekofyear",
            part => part.trim_end_matches('s'),
        };
        self.expect("from")?;
        let value = self.expression()?;
        self.expect(")").map(|()| Expr::call(name, [value]))
    }

    /// What follows `trim(`, which may be `LEADING 'x' FROM text`.
    fn trim(&mut self) -> Result<Expr> {
        let side = self.eat_any(&["both", "leading", "trailing"]);
        let name = match side {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "trim",
        };
        let mut arguments = if self.sees("from") { Vec::new() } else { self.expressions()? };
        if side.is_some() || self.sees("from") {
            self.expect("from")?;
            arguments.insert(0, self.expression()?);
        }
        self.expect(")").map(|()| Expr::call(name, arguments))
    }

    fn calendar_literal(&mut self, ty: Type) -> Result<Expr> {
        let start = self.position;
        let text = self.string()?;
        if crate::value::cast(text.as_str().into(), &ty)?.is_null() {
            self.position = start;
            return Err(self.expected(&format!("a {ty} that exists")));
        }
        if ty == Type::Timestamp && !text.contains(':') {
            self.position = start;
            return Err(self.expected("a date and a time of day"));
        }
        Ok(Expr::Cast(Expr::Text(text).into(), ty))
    }

    fn case(&mut self) -> Result<Expr> {
        let start = self.size();
        let operand = (!self.sees("when")).then(|| self.expression()).transpose()?;
        let operand_size = self.size() - start;
        let mut parts = Vec::new();
        while parts.is_empty() || self.sees("when") {
            self.expect("when")?;
            self.repeat(operand_size)?;
            parts.push(match (&operand, self.expression()?) {
                (Some(operand), value) => Expr::call("=", [operand.clone(), value]),
                (None, condition) => condition,
            });
            self.expect("then")?;
            parts.push(self.expression()?);
        }
        parts.extend(self.after("else", Self::expression)?);
        self.expect("end").map(|()| Expr::Case(parts))
    }

    pub fn call(&mut self) -> Result<Call> {
        let name = match self.eat_any(RESERVED_FUNCTIONS) {
            Some(name) => name.into(),
            None => self.name()?,
        };
        let mut call = Call { name, ..Call::default() };
        self.expect("(")?;
        call.distinct = self.eat_any(&["distinct", "all"]) == Some("distinct");
        if !self.sees(")") {
            call.arguments = self.expressions()?;
        }
        let mut treatment = self.eat_any(&["ignore nulls", "respect nulls"]);
        self.expect(")")?;
        treatment = treatment.or_else(|| self.eat_any(&["ignore nulls", "respect nulls"]));
        call.ignore_nulls = treatment == Some("ignore nulls");
        self.refuse(&["within group"])?;
        call.over = self.after("over", Self::window)?;
        if treatment.is_some() && call.over.is_none() {
            return Err(self.expected("`OVER`"));
        }
        Ok(call)
    }

    pub fn window(&mut self) -> Result<Window> {
        if !self.eat("(") {
            return Ok(Window { base: Some(self.name()?), ..Window::default() });
        }
        let mut window = Window::default();
        if self.sees_name()
            && !["distribute by", "sort by", "rows", "range"].iter().any(|it| self.sees(it))
        {
            window.base = Some(self.name()?);
        }
        // Hive has two spellings, and does not mix them.
        let (partition, order) = if self.sees("distribute by") || self.sees("sort by") {
            ("distribute by", "sort by")
        } else {
            ("partition by", "order by")
        };
        window.partition_by = self.after(partition, Self::expressions)?.unwrap_or_default();
        let is_mixed = self.grammar == Grammar::StoredView && !self.sees(order);
        let order = ["order by", "sort by"]
            .into_iter()
            .find(|it| is_mixed && self.sees(it))
            .unwrap_or(order);
        window.order_by = self.after(order, |it| it.list(Self::sort_key))?.unwrap_or_default();
        if let Some(unit) = self.eat_any(&["rows", "range"]) {
            let has_end = self.eat("between");
            let start = self.frame_edge("unbounded preceding")?;
            let end = if has_end {
                self.expect("and")?;
                self.frame_edge("unbounded following")?
            } else {
                Some(0)
            };
            window.frame = Some(Frame { by_rows: unit == "rows", start, end });
        }
        self.expect(")").map(|()| window)
    }

    fn frame_edge(&mut self, unbounded: &str) -> Result<Option<i64>> {
        if self.eat(unbounded) {
            return Ok(None);
        }
        if self.eat("current row") {
            return Ok(Some(0));
        }
        let distance = i64::from(self.count::<i32>()?);
        if self.eat("preceding") {
            return Ok(Some(-distance));
        }
        self.expect("following").map(|()| Some(distance))
    }

    pub fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expression()?;
        let descending = self.eat_any(&["asc", "desc"]) == Some("desc");
        let nulls = self.eat_any(&["nulls first", "nulls last"]);
        Ok(SortKey { expr, descending, nulls_first: nulls.map(|nulls| nulls == "nulls first") })
    }
}
