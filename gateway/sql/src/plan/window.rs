//! Plans the functions that have `OVER`.

use datafusion::{
    common::ScalarValue,
    logical_expr::{
        Expr, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
        cast,
        expr::{NullTreatment, WindowFunction},
    },
};
use howdah_common::{Error, Kind, Result};

use super::expression::{Binder, aggregate};
use crate::{
    error::{Lift, unsupported},
    functions::{self, Aggregation, RANKINGS, Typed},
    syntax::ast::{Call, Frame, SortKey, Window},
    types::Type,
};

const MAX_BASES: usize = 50;
const FIRST_ROW: WindowFrameBound = WindowFrameBound::Preceding(ScalarValue::UInt64(None));
const LAST_ROW: WindowFrameBound = WindowFrameBound::Following(ScalarValue::UInt64(None));

/// The window with all that it takes from those that it names.
fn resolve(window: &Window, named: &[(String, Window)], depth: usize) -> Result<Window> {
    let Some(name) = &window.base else { return Ok(window.clone()) };
    if depth == MAX_BASES {
        let message = format!("a window may build on {MAX_BASES} others");
        return Err(Error::new(Kind::LimitExceeded, message).hint("write it out in full"));
    }
    let at = named.iter().position(|(other, _)| other == name);
    let at = at.ok_or_else(|| Error::invalid(format!("there is no window `{name}`")))?;
    let base = resolve(&named[at].1, &named[..at], depth + 1)?;
    let own = window.clone();
    Ok(Window {
        base: None,
        partition_by: if own.partition_by.is_empty() {
            base.partition_by
        } else {
            own.partition_by
        },
        order_by: if own.order_by.is_empty() { base.order_by } else { own.order_by },
        frame: own.frame.or(base.frame),
    })
}

struct FrameBound {
    partition_by: Vec<Expr>,
    order_by: Vec<SortExpr>,
    frame: WindowFrame,
}

impl Binder<'_> {
    pub(super) fn windowed(&mut self, call: &Call, window: &Window) -> Result<Typed> {
        let misplaced = || Error::invalid(format!("`{}` with OVER cannot be used here", call.name));
        // Taken while the arguments are bound, since windows do not nest.
        let mut windows = self.windows.take().ok_or_else(misplaced)?;
        let window = resolve(window, windows.named, 0)?;
        check_takes_frame(&call.name, window.frame)?;
        let bound = self.window(&window)?;
        let mut arguments = self.aggregate_arguments(call)?;
        let mut add = |function: WindowFunctionDefinition, arguments, skips_nulls: bool, ty| {
            let mut function = WindowFunction::new(function, arguments);
            function.params.partition_by = bound.partition_by.clone();
            function.params.order_by = bound.order_by.clone();
            function.params.window_frame = bound.frame.clone();
            function.params.distinct = call.distinct;
            function.params.null_treatment = skips_nulls.then_some(NullTreatment::IgnoreNulls);
            let name = self.planner.fresh_name()?;
            windows.add(function, name.clone());
            Ok(Typed::column(&name, ty))
        };
        let mut ranking = |arguments: &[Typed], skips_nulls: bool| {
            let (function, arguments, ty) = functions::ranking(&call.name, arguments)?;
            let Typed { expr, ty } = add(function.into(), arguments, skips_nulls, ty)?;
            Ok::<_, Error>(Typed::new(
                if ty == Type::Int { cast(expr, ty.arrow()) } else { expr },
                ty,
            ))
        };
        let result = match (call.name.as_str(), arguments.len()) {
            ("first_value" | "last_value", 1 | 2) => {
                let flag = arguments.get(1).map_or(Some(false), Typed::constant);
                let flag =
                    flag.ok_or_else(|| Error::invalid("skipping NULLs takes TRUE or FALSE"))?;
                ranking(&arguments[..1], flag || call.ignore_nulls)?
            }
            _ if call.ignore_nulls => {
                return Err(unsupported(format!("IGNORE NULLS in `{}`", call.name)));
            }
            // The default may differ from row to row, and stands only for rows that are not there.
            ("lag" | "lead", 3) => {
                let default = arguments.remove(2).cast(&arguments[0].ty)?;
                let found = ranking(&arguments, false)?;
                let marker = ranking(&[Typed::int(1), arguments[1].clone()], false)?;
                functions::case(vec![Typed::boolean(marker.expr.is_null()), default, found])?
            }
            (name, _) if RANKINGS.contains(&name) => ranking(&arguments, false)?,
            (name, _) => {
                let mut compute = |Aggregation { function, arguments, result }| {
                    let arguments = arguments.into_iter().map(|value| value.expr).collect();
                    add(function.into(), arguments, false, result)
                };
                if call.distinct {
                    aggregate(call, &arguments, &mut compute)?
                } else {
                    functions::moving_aggregate(name, &arguments, &mut compute)?
                }
            }
        };
        self.windows = Some(windows);
        Ok(result)
    }

    fn window(&mut self, window: &Window) -> Result<FrameBound> {
        let partition_by =
            self.all(&window.partition_by)?.into_iter().map(|key| key.expr).collect();
        let to_here = Some(0).filter(|_| !window.order_by.is_empty());
        let whole = Frame { by_rows: to_here.is_none(), start: None, end: to_here };
        let frame = window.frame.unwrap_or(whole);
        check_edges(frame)?;
        let mut order_by = Vec::new();
        let mut types = Vec::new();
        for key in &window.order_by {
            let mut value = self.bind(&key.expr)?;
            if self.misplaces_nulls(frame, key) {
                value = functions::refusing_null_keys(value);
            }
            types.push(value.ty.clone());
            order_by.push(self.sorted(value, key));
        }
        let frame = match frame {
            Frame { by_rows: true, start, end } => rows_between(start, end),
            Frame { start, end, .. } => WindowFrame::new_bounds(
                WindowFrameUnits::Range,
                start.map_or(Ok(FIRST_ROW), |distance| range_edge(distance, &types))?,
                end.map_or(Ok(LAST_ROW), |distance| range_edge(distance, &types))?,
            ),
        };
        frame.regularize_order_bys(&mut order_by).lift()?;
        Ok(FrameBound { partition_by, order_by, frame })
    }

    /// Whether Hive would look for this key's NULLs at the wrong end. It goes by the session's
    /// default, whatever the key says, and then takes rows that are out of range.
    fn misplaces_nulls(&self, frame: Frame, key: &SortKey) -> bool {
        let nulls_last = self.planner.options.nulls_last;
        let are_first = key.nulls_first.unwrap_or(key.descending == nulls_last);
        let are_sought_first = !nulls_last && !key.descending;
        let edge = if are_first { frame.end } else { frame.start };
        !frame.by_rows
            && are_first != are_sought_first
            && edge.is_some_and(|distance| distance != 0)
    }
}

fn check_takes_frame(name: &str, frame: Option<Frame>) -> Result<()> {
    let takes_none = RANKINGS.contains(&name) && !matches!(name, "first_value" | "last_value");
    if takes_none && frame.is_some_and(|frame| frame.start.is_some() || frame.end.is_some()) {
        return Err(Error::invalid(format!("`{name}` takes no ROWS or RANGE in Hive"))
            .hint("leave the frame out, as it changes nothing"));
    }
    // Vectorised, Hive may give the partition's first value.
    if name == "first_value"
        && matches!(frame, Some(Frame { by_rows: false, start: Some(..0), end: Some(0) }))
    {
        return Err(unsupported("`first_value` over a RANGE from n PRECEDING to the current row"));
    }
    Ok(())
}

fn check_edges(Frame { by_rows, start, end }: Frame) -> Result<()> {
    if start.zip(end).is_some_and(|(start, end)| start > end) {
        return Err(Error::invalid("the window's frame ends before it starts"));
    }
    // Hive leaves out the rows on such a frame's near edge, and has its own rules for NULL keys.
    if !by_rows && (start.is_some_and(|start| start > 0) || end.is_some_and(|end| end < 0)) {
        return Err(unsupported("a RANGE that lies wholly before or after the current row"));
    }
    Ok(())
}

fn edge(distance: i64, size: ScalarValue) -> WindowFrameBound {
    match distance {
        ..0 => WindowFrameBound::Preceding(size),
        0 => WindowFrameBound::CurrentRow,
        1.. => WindowFrameBound::Following(size),
    }
}

fn range_edge(distance: i64, keys: &[Type]) -> Result<WindowFrameBound> {
    let size = match keys {
        _ if distance == 0 => String::new(),
        // Hive drops the fraction of the distance between two decimals.
        [Type::Decimal(_, scale @ 1..)] => {
            format!("{}.{}", distance.abs(), "9".repeat((*scale).into()))
        }
        [ty] if ty.is_numeric() => distance.abs().to_string(),
        [Type::Date] => format!("{} days", distance.abs()),
        _ => return Err(unsupported("a RANGE over anything but one number or date")),
    };
    Ok(edge(distance, size.into()))
}

fn rows_between(start: Option<i64>, end: Option<i64>) -> WindowFrame {
    let at = |distance: i64| edge(distance, distance.unsigned_abs().into());
    let start = start.map_or(FIRST_ROW, at);
    let end = end.map_or(LAST_ROW, at);
    WindowFrame::new_bounds(WindowFrameUnits::Rows, start, end)
}
