//! Runs a template once with a check after each instruction that makes a value.
//!
//! MiniJinja's fuel pays for what is allocated, and a list that holds another twice costs almost
//! none. So a few steps build a value that is too large to print or compare, or too deep to drop.
//! Templates are pure, so one that passes here does the same when it is run as it was written.

use std::{
    collections::BTreeMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use howdah_common::{Error, Result};
use minijinja::{
    AutoEscape, Environment, ErrorKind, State, Value,
    machinery::{self, Instruction, Instructions},
    value::ObjectRepr,
};

use super::environment::{FUEL, environment, out_of_fuel};
use crate::{
    budget,
    limits::{MAX_NESTING, MAX_VALUE_BYTES, exceeded, nests_too_deeply},
};

const MAX_ELEMENTS: usize = 1_000_000;
/// A filter cannot be interrupted, and many go through an argument once for each part of their input.
const MAX_FILTER_WORK: usize = 1_000_000_000;
/// These do not, or pay fuel for it.
const LINEAR_FILTERS: [&str; 5] = ["d", "default", "format", "replace", "split"];
/// Asking for the thread's time is a system call.
const BUDGET_PACE: Duration = Duration::from_millis(5);

// No template can spell these names.
const MADE: &str = "#made";
const ASSIGNED: &str = "#assigned";
const NAMED: &str = "#named";
const ARGUMENTS: &str = "#arguments";

static CHECKING: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut checking = environment();
    // The checks take fuel too.
    checking.set_fuel(Some(3 * FUEL));
    checking.add_test(MADE, |_: &State<'_, '_>, value: &Value| as_test(measure(value, 0)));
    checking.add_test(ASSIGNED, |_: &State<'_, '_>, value: &Value| as_test(measure(value, 1)));
    checking.add_test(ARGUMENTS, |_: &State<'_, '_>, all: &Value| as_test(check_arguments(all)));
    // Any other value is as it was when it was made.
    checking.add_test(NAMED, |_: &State<'_, '_>, value: &Value| {
        as_test(if has_type(value, "::Namespace") { measure(value, 0) } else { Ok(()) })
    });
    checking
});

thread_local! {
    static BUDGET_CHECKED: std::cell::Cell<Instant> = Instant::now().into();
}

pub(super) type Blocks<'a> = BTreeMap<&'a str, Instructions<'a>>;

/// Fails only for a limit. Any other fault is left to the real run, which knows where it is.
pub(super) fn try_out<'a>(code: &Instructions<'a>, blocks: &Blocks<'a>, root: Value) -> Result<()> {
    if blocks.is_empty() && !all_of(code).any(|it| makes_value(it) || is_loop(it)) {
        return Ok(());
    }
    let code = with_checks(code);
    let blocks = blocks.iter().map(|(name, block)| (*name, with_checks(block))).collect();
    let mut text = String::new();
    let output = &mut machinery::make_string_output(&mut text);
    let Err(error) = machinery::eval(&CHECKING, &code, root, &blocks, output, AutoEscape::None)
    else {
        return Ok(());
    };
    let first: &(dyn std::error::Error + 'static) = &error;
    for cause in std::iter::successors(Some(first), |cause| cause.source()) {
        if let Some(ours) = cause.downcast_ref::<Error>() {
            return Err(ours.clone());
        }
        let kind = cause.downcast_ref::<minijinja::Error>().map(minijinja::Error::kind);
        if kind == Some(ErrorKind::OutOfFuel) {
            return Err(out_of_fuel());
        }
    }
    budget::check()
}

pub(super) fn all_of<'c, 'a>(
    code: &'c Instructions<'a>,
) -> impl Iterator<Item = &'c Instruction<'a>> {
    (0..).map_while(|at| code.get(at))
}

fn makes_value(instruction: &Instruction<'_>) -> bool {
    use Instruction as I;
    matches!(
        instruction,
        I::BuildList(_)
            | I::BuildTuple(_)
            | I::BuildMap(_)
            | I::Add
            | I::Mul
            | I::Slice
            | I::ApplyFilter(..)
            | I::CallFunction(..)
            | I::CallMethod(..)
            | I::CallObject(_)
    )
}

fn is_loop(instruction: &Instruction<'_>) -> bool {
    matches!(instruction, Instruction::PushLoop(_))
}

/// An instruction that needs a check becomes a jump to a detour, so that no other has to move.
fn with_checks<'a>(code: &Instructions<'a>) -> Instructions<'a> {
    use Instruction as I;
    let check = |name| [I::DupTop, I::PerformTest(name, Some(1), !0), I::DiscardTop];
    let mut checked = Instructions::new(code.name(), code.source());
    let first_detour = all_of(code).count() as u32 + 1;
    let mut detours = Vec::new();
    for (at, instruction) in (0..).zip(all_of(code).cloned()) {
        let detour = I::Jump(first_detour + detours.len() as u32);
        match instruction {
            // The value lies below the namespace.
            I::SetAttr(_) => {
                detours.push(I::Swap);
                detours.extend(check(ASSIGNED));
                detours.extend([I::Swap, instruction]);
            }
            I::ApplyFilter(name, count, _)
                if count != Some(1) && !LINEAR_FILTERS.contains(&name) =>
            {
                detours.push(I::BuildList(count.map(usize::from)));
                detours.extend(check(ARGUMENTS));
                // This leaves their count on top, which only a call with `*list` reads.
                detours.push(I::UnpackLists(1));
                detours.extend(count.map(|_| I::DiscardTop));
                detours.extend([instruction].into_iter().chain(check(MADE)));
            }
            I::Lookup(_) => detours.extend([instruction].into_iter().chain(check(NAMED))),
            _ if makes_value(&instruction) => {
                detours.extend([instruction].into_iter().chain(check(MADE)));
            }
            _ => {
                checked.add(instruction);
                continue;
            }
        }
        detours.push(I::Jump(at + 1));
        checked.add(detour);
    }
    checked.add(I::Jump(first_detour + detours.len() as u32));
    for instruction in detours {
        checked.add(instruction);
    }
    checked
}

fn as_test(checked: Result<()>) -> Result<bool, minijinja::Error> {
    let checked = checked.and_then(|()| check_budget());
    checked.map(|()| true).map_err(|error| {
        minijinja::Error::new(ErrorKind::InvalidOperation, "a limit was passed").with_source(error)
    })
}

fn check_budget() -> Result<()> {
    if BUDGET_CHECKED.get().elapsed() < BUDGET_PACE {
        return Ok(());
    }
    BUDGET_CHECKED.set(Instant::now());
    budget::check()
}

/// MiniJinja does not export these types.
fn has_type(value: &Value, name: &str) -> bool {
    value.as_object().is_some_and(|object| object.type_name().ends_with(name))
}

/// What a value comes to when it is written out, with each shared part counted each time.
#[derive(Default)]
struct Size {
    elements: usize,
    bytes: usize,
}

fn measure(value: &Value, depth: usize) -> Result<()> {
    Size::default().add(value, depth)
}

/// The first is the filter's input.
fn check_arguments(all: &Value) -> Result<()> {
    let mut arguments = all.try_iter().into_iter().flatten();
    let mut input = Size::default();
    let mut others = Size::default();
    input.add(&arguments.next().unwrap_or_default(), 0)?;
    arguments.try_for_each(|argument| others.add(&argument, 0))?;
    if (input.elements + input.bytes) * others.bytes > MAX_FILTER_WORK {
        return Err(exceeded("a filter's arguments are too long for so large an input")
            .hint("leave work on data to a step"));
    }
    Ok(())
}

impl Size {
    fn add(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.elements += 1;
        self.bytes += value.as_str().map_or(0, str::len);
        if self.elements > MAX_ELEMENTS || self.bytes > MAX_VALUE_BYTES {
            let message = format!(
                "a template makes a value of over {MAX_ELEMENTS} elements or {} MiB",
                MAX_VALUE_BYTES >> 20
            );
            return Err(exceeded(message).hint("leave work on data to a step"));
        }
        if depth > MAX_NESTING {
            return Err(nests_too_deeply());
        }
        if self.elements.is_multiple_of(64) {
            check_budget()?;
        }
        let Some(object) = value.as_object() else { return Ok(()) };
        // Slices and joins of lists are worked out each time that they are read.
        check_budget()?;
        // These change after they have been measured, and could come to hold themselves.
        if depth > 0 && (has_type(value, "::Namespace") || has_type(value, "::Loop")) {
            return Err(exceeded("a namespace, or `loop`, cannot be put inside another value")
                .hint("put in the attributes that are needed, or use a plain map"));
        }
        if object.repr() == ObjectRepr::Map {
            for (key, item) in object.try_iter_pairs().into_iter().flatten() {
                self.add(&key, depth + 1)?;
                self.add(&item, depth + 1)?;
            }
            return Ok(());
        }
        object.try_iter().into_iter().flatten().try_for_each(|item| self.add(&item, depth + 1))
    }
}
