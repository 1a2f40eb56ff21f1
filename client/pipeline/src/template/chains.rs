//! Measures how deeply MiniJinja would recurse on a template, before it is parsed.
//!
//! It limits brackets and blocks itself, but not `1+1+…`, `a.b.c…`, `not not …` or `elif`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use howdah_common::{Error, Result};
use minijinja::machinery::{Token, tokenize};

use crate::limits::exceeded;

/// A chain up to this long needs no more stack than any call may take.
const SHORT_CHAIN: usize = 100;
/// Enough for the longest chain, and for the deepest value that fuel can build, in a debug build.
/// Only what is used of it takes memory.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Template,
    Expression,
}

/// A tag, or a pair of brackets in one.
#[derive(Default)]
struct BracketLevel {
    /// Tokens since the last comma, with the longest chain in each pair of brackets among them.
    chain: usize,
    longest: usize,
}

/// Gives the longest chain, which may be `most` at most.
pub(crate) fn check_chains(text: &str, syntax: Syntax, most: usize) -> Result<usize> {
    let mut longest = 0;
    let mut level = BracketLevel::default();
    let mut outer_levels: Vec<BracketLevel> = Vec::new();
    let mut outer_chains = 0;
    // The `elif`s of the `if`s that are open, and how many there were as each opened.
    let mut open_ifs = Vec::new();
    let mut branches = 0;
    let mut starts_block = false;
    // The parser stops where the lexer does, and reports the fault.
    let tokens = tokenize(text, syntax == Syntax::Expression, Default::default());
    for (token, _) in tokens.map_while(|token| token.ok()) {
        match token {
            Token::VariableStart | Token::BlockStart => level = BracketLevel::default(),
            Token::Ident("if") if starts_block => open_ifs.push(branches),
            Token::Ident("elif") if starts_block => branches += 1,
            Token::Ident("endif") if starts_block => branches = open_ifs.pop().unwrap_or(0),
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                level.chain += 1;
                outer_chains += level.chain;
                outer_levels.push(std::mem::take(&mut level));
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let inner = std::mem::replace(&mut level, outer_levels.pop().unwrap_or_default());
                outer_chains -= level.chain;
                level.chain += inner.longest;
            }
            Token::Comma => level.chain = 0,
            _ => level.chain += 1,
        }
        starts_block = matches!(token, Token::BlockStart);
        level.longest = level.longest.max(level.chain);
        let chain = outer_chains + level.chain;
        if chain > most {
            let message = format!("an expression chains over {most} names, values and operators");
            return Err(exceeded(message).hint("use a list with `in`, `join` or `sum`"));
        }
        if branches > most {
            return Err(exceeded(format!("an `if` has over {most} `elif` branches"))
                .hint("look the value up in a map"));
        }
        longest = longest.max(chain).max(branches);
    }
    Ok(longest)
}

/// Does `work` on `text` with all the stack that it can need, whatever thread this is.
pub(super) fn with_stack_for<T>(
    text: &str,
    syntax: Syntax,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let chain = check_chains(text, syntax, crate::limits::FileLimits::STORED.chain)?;
    let may_recurse = chain > SHORT_CHAIN || text.contains("{%");
    // MiniJinja panics on a few mistakes, such as `loop.cycle()`, which must fail only their step.
    let work = || catch_unwind(AssertUnwindSafe(work));
    let done = if may_recurse { stacker::grow(STACK_BYTES, work) } else { work() };
    done.unwrap_or_else(|_| {
        Err(Error::invalid("MiniJinja cannot run the template")
            .hint("check the arguments of its calls"))
    })
}
