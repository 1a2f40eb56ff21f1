//! Sums and variances of doubles over a window, rounded as Hive rounds them.
//!
//! Hive takes the rows one by one. DataFusion adds several at a time, which can put
//! `round(avg(…), 2)` a cent off.

use std::{collections::VecDeque, fmt::Debug, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray},
    datatypes::{DataType, Float64Type},
};
use datafusion::{
    common::{self, ScalarValue, internal_err},
    logical_expr::{Accumulator, AggregateUDF, Volatility, create_udaf},
};
use howdah_common::Result;

use super::{
    aggregates::{Aggregation, aggregate},
    calls::call,
    typed::Typed,
};
use crate::types::Type;

/// Of a frame whose variance is worked out afresh for each row, as Hive does at any size.
const MAX_RECOUNTED_VALUES: usize = 1024;

/// As [`aggregate`], over a window.
pub fn moving_aggregate(
    name: &str,
    arguments: &[Typed],
    compute: &mut dyn FnMut(Aggregation) -> Result<Typed>,
) -> Result<Typed> {
    let is_variance = name.starts_with("var") || name.starts_with("std");
    match arguments {
        [value] if is_variance && (value.ty.is_numeric() || value.ty == Type::String) => {
            let arguments = vec![value.clone().cast(&Type::Double)?];
            let count = aggregate("count", &arguments, compute)?;
            let count = call("-", vec![count, Typed::int(name.ends_with("_samp").into())])?;
            let function = over_frames::<Spread>("moving_spread");
            let spread = compute(Aggregation { function, arguments, result: Type::Double })?;
            let variance = call("/", vec![spread, count])?;
            if name.starts_with("std") { call("sqrt", vec![variance]) } else { Ok(variance) }
        }
        _ => aggregate(name, arguments, &mut |mut aggregation| {
            if aggregation.function.name() == "sum" && aggregation.result == Type::Double {
                aggregation.function = over_frames::<Sum>("moving_sum");
            }
            compute(aggregation)
        }),
    }
}

/// A statistic of a frame's values, which enter at its end and leave at its start.
trait FrameStatistic: Debug + Default + Send + Sync + 'static {
    fn enter(&mut self, value: f64);
    fn leave(&mut self, value: f64);
    fn value(&mut self) -> Option<f64>;
}

/// The running total at the frame's end, less the one before its start.
#[derive(Debug, Default)]
struct Sum {
    to_end: f64,
    before_start: f64,
    count: u64,
}

impl FrameStatistic for Sum {
    fn enter(&mut self, value: f64) {
        self.to_end += value;
        self.count += 1;
    }

    fn leave(&mut self, value: f64) {
        self.before_start += value;
        self.count -= 1;
    }

    fn value(&mut self) -> Option<f64> {
        (self.count > 0).then_some(self.to_end - self.before_start)
    }
}

/// The sum of the squared distances from the mean.
#[derive(Debug, Default)]
struct Spread {
    values: VecDeque<f64>,
    /// How many of them `sum` and `spread` cover.
    covered: usize,
    sum: f64,
    spread: f64,
}

impl Spread {
    /// What one of the covered values adds to the spread of the others.
    fn share_of(&self, value: f64) -> f64 {
        let count = self.covered as f64;
        (count * value - self.sum).powi(2) / (count * (count - 1.0))
    }
}

impl FrameStatistic for Spread {
    fn enter(&mut self, value: f64) {
        self.values.push_back(value);
    }

    fn leave(&mut self, value: f64) {
        self.values.pop_front();
        if self.covered > MAX_RECOUNTED_VALUES {
            self.spread = (self.spread - self.share_of(value)).clamp(0.0, f64::INFINITY);
            self.sum -= value;
            self.covered -= 1;
        } else {
            self.covered = 0;
            self.sum = 0.0;
            self.spread = 0.0;
        }
    }

    fn value(&mut self) -> Option<f64> {
        for value in self.values.range(self.covered..) {
            self.covered += 1;
            self.sum += value;
            if self.covered > 1 {
                self.spread += self.share_of(*value);
            }
        }
        (self.covered > 0).then_some(self.spread)
    }
}

fn over_frames<F: FrameStatistic>(name: &str) -> Arc<AggregateUDF> {
    Arc::new(create_udaf(
        name,
        vec![DataType::Float64],
        Arc::new(DataType::Float64),
        Volatility::Immutable,
        Arc::new(|_| Ok(Box::new(FrameAccumulator(F::default())))),
        Arc::default(),
    ))
}

#[derive(Debug)]
struct FrameAccumulator<F>(F);

fn known(values: &[ArrayRef]) -> impl Iterator<Item = f64> {
    values[0].as_primitive::<Float64Type>().iter().flatten()
}

impl<F: FrameStatistic> Accumulator for FrameAccumulator<F> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> common::Result<()> {
        known(values).for_each(|value| self.0.enter(value));
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> common::Result<()> {
        known(values).for_each(|value| self.0.leave(value));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> common::Result<ScalarValue> {
        Ok(ScalarValue::Float64(self.0.value()))
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn state(&mut self) -> common::Result<Vec<ScalarValue>> {
        internal_err!("a window's figure is not made in parts")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> common::Result<()> {
        internal_err!("a window's figure is not made in parts")
    }
}
