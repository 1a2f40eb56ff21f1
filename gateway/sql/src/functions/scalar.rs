//! Turns a function of one row's values into one that DataFusion can call.

use std::hash::{Hash, Hasher};

use arrow::{array::ArrayRef, datatypes::DataType};
use chrono::{NaiveDate, NaiveDateTime};
use datafusion::{
    common::{self, ScalarValue},
    logical_expr::{
        ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
    },
};
use howdah_common::{Error, Kind, Result};

use super::typed::Typed;
use crate::{
    error::into_datafusion,
    types::Type,
    value::{Builder, ColumnValues, Value, time},
};

/// Of a value that a function makes from a count, such as `repeat`.
const MAX_MADE_BYTES: usize = 16 << 20;

pub type Evaluate = for<'a> fn(&Arguments<'a>) -> Result<Value<'a>>;

/// Gives the result's type and may convert the arguments. `None` means that they do not fit.
pub type Resolve = fn(&mut [Typed]) -> Result<Option<Type>>;

/// One call's arguments. A signature has settled their types, so the accessors do not fail.
pub struct Arguments<'a> {
    pub values: Vec<Value<'a>>,
    pub types: &'a [Type],
    pub result: &'a Type,
}

impl<'a> Arguments<'a> {
    pub fn text(&self, at: usize) -> &'a str {
        self.text_or(at, "")
    }

    pub fn text_or(&self, at: usize, absent: &'a str) -> &'a str {
        self.values.get(at).and_then(Value::borrowed_text).unwrap_or(absent)
    }

    pub fn bytes(&self, at: usize) -> &[u8] {
        match &self.values[at] {
            Value::Binary(bytes) => bytes,
            _ => self.text(at).as_bytes(),
        }
    }

    pub fn int(&self, at: usize) -> i64 {
        self.int_or(at, 0)
    }

    pub fn int_or(&self, at: usize, absent: i64) -> i64 {
        if let Some(Value::Int(number)) = self.values.get(at) { *number } else { absent }
    }

    pub fn double(&self, at: usize) -> f64 {
        if let Value::Double(number) = self.values[at] { number } else { f64::NAN }
    }

    pub fn moment(&self, at: usize) -> NaiveDateTime {
        match self.values[at] {
            Value::Date(days) => time::to_date(days).into(),
            Value::Timestamp(micros) => time::to_datetime(micros),
            _ => NaiveDateTime::default(),
        }
    }

    pub fn date(&self, at: usize) -> NaiveDate {
        self.moment(at).date()
    }

    pub fn items(&self, at: usize) -> &[Value<'a>] {
        if let Value::Array(items) = &self.values[at] { items } else { &[] }
    }

    pub fn entries(&self, at: usize) -> &[(Value<'a>, Value<'a>)] {
        if let Value::Map(entries) = &self.values[at] { entries } else { &[] }
    }
}

/// A count of copies of `unit` bytes, which is refused if they would not fit in memory.
pub fn copies(count: i64, unit: usize) -> Result<usize> {
    let count = usize::try_from(count).unwrap_or(0);
    if count.saturating_mul(unit) > MAX_MADE_BYTES {
        let message = format!("a function would make a value of over {} MiB", MAX_MADE_BYTES >> 20);
        return Err(Error::new(Kind::LimitExceeded, message));
    }
    Ok(count)
}

/// An entry of the library.
#[derive(Clone, Copy)]
pub struct Function {
    /// As in `substr|substring(string, int, int?) string`. `?` marks what may be left out, and `*`
    /// what may be repeated, and `!` what cannot be a bare NULL. `library::convert` has the words
    /// for parameters. The result is a type, or `same` for that of the first argument.
    pub signature: &'static str,
    evaluate: Evaluate,
    pub resolve: Option<Resolve>,
    sees_nulls: bool,
    volatility: Volatility,
}

/// A function that is NULL when any of its arguments is.
pub const fn function(signature: &'static str, evaluate: Evaluate) -> Function {
    let volatility = Volatility::Immutable;
    Function { signature, evaluate, resolve: None, sees_nulls: false, volatility }
}

/// Applies a function that is in no library, and is NULL when any of its arguments is.
pub fn apply(name: &'static str, arguments: Vec<Typed>, result: Type, evaluate: Evaluate) -> Typed {
    function(name, evaluate).apply(arguments, result)
}

impl Function {
    pub const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    pub const fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    pub const fn resolved_by(self, resolve: Resolve) -> Self {
        Self { resolve: Some(resolve), ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.signature.split('(').next().unwrap_or_default().split('|')
    }

    pub fn apply(&self, arguments: Vec<Typed>, result: Type) -> Typed {
        let call = BoundFunction {
            name: format!("{}:{result}", self.names().next().unwrap_or_default()),
            function: *self,
            types: arguments.iter().map(|argument| argument.ty.clone()).collect(),
            result,
            signature: Signature::any(arguments.len(), self.volatility),
        };
        let ty = call.result.plain();
        match call.fold(&arguments) {
            Some(constant) => Typed::new(lit(constant), ty),
            None if arguments.is_empty() => {
                let call = BoundFunction { signature: Signature::nullary(self.volatility), ..call };
                Typed::new(ScalarUDF::new_from_impl(call).call(Vec::new()), ty)
            }
            None => {
                let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
                Typed::new(ScalarUDF::new_from_impl(call).call(arguments), ty)
            }
        }
    }
}

struct BoundFunction {
    name: String,
    function: Function,
    types: Vec<Type>,
    result: Type,
    signature: Signature,
}

impl BoundFunction {
    fn identity(&self) -> (&str, &[Type], &Type) {
        (self.function.signature, &self.types, &self.result)
    }

    /// An error is left until a row reaches the call, since none may.
    fn fold(&self, arguments: &[Typed]) -> Option<ScalarValue> {
        let arrays = arguments.iter().map(|argument| argument.scalar()?.to_array().ok());
        let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
        if self.function.volatility != Volatility::Immutable {
            return None;
        }
        ScalarValue::try_from_array(&self.run(&arrays, 1).ok()?, 0).ok()
    }

    /// An array of one value stands for a constant.
    fn run(&self, arrays: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let columns = ColumnValues::all(arrays)?;
        let mut builder = Builder::new(&self.result, rows);
        let values = vec![Value::Null; arrays.len()];
        let mut row = Arguments { values, types: &self.types, result: &self.result };
        for at in 0..rows {
            for ((value, cells), array) in row.values.iter_mut().zip(&columns).zip(arrays) {
                if at < array.len() {
                    *value = cells.get(at);
                }
            }
            if !self.function.sees_nulls && row.values.iter().any(Value::is_null) {
                builder.push(&Value::Null);
            } else {
                builder.push(&(self.function.evaluate)(&row)?);
            }
        }
        builder.finish(&self.result)
    }
}

impl std::fmt::Debug for BoundFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for BoundFunction {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for BoundFunction {}

impl Hash for BoundFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state)
    }
}

impl ScalarUDFImpl for BoundFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> common::Result<DataType> {
        Ok(self.result.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> common::Result<ColumnarValue> {
        let arrays = call.args.into_iter().map(|argument| match argument {
            ColumnarValue::Array(array) => Ok(array),
            ColumnarValue::Scalar(constant) => constant.to_array(),
        });
        let arrays = arrays.collect::<common::Result<Vec<_>>>()?;
        self.run(&arrays, call.number_rows).map(ColumnarValue::Array).map_err(into_datafusion)
    }
}
