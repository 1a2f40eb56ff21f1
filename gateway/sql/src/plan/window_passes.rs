//! Groups a query's window functions into passes over its rows.

use datafusion::logical_expr::{Expr, expr::WindowFunction};

use crate::syntax::ast::Window;

/// Gathers a query's window functions while its expressions are bound.
pub struct Windows<'a> {
    pub named: &'a [(String, Window)],
    /// Each with the name of its result. Those of one pass have the same partitions and order.
    passes: Vec<Vec<(WindowFunction, String)>>,
}

impl<'a> Windows<'a> {
    pub fn new(named: &'a [(String, Window)]) -> Self {
        Self { named, passes: Vec::new() }
    }

    /// The optimizer's time grows steeply with the number of passes, so functions share them.
    pub fn add(&mut self, function: WindowFunction, name: String) {
        let fits = |pass: &&mut Vec<(WindowFunction, String)>| {
            let ours = &function.params;
            let theirs = &pass[0].0.params;
            ours.partition_by == theirs.partition_by && ours.order_by == theirs.order_by
        };
        match self.passes.iter_mut().find(fits) {
            Some(pass) => pass.push((function, name)),
            None => self.passes.push(vec![(function, name)]),
        }
    }

    pub fn into_passes(self) -> impl Iterator<Item = Vec<Expr>> {
        let named = |(function, name): (WindowFunction, String)| Expr::from(function).alias(name);
        self.passes.into_iter().map(move |pass| pass.into_iter().map(named).collect())
    }
}
