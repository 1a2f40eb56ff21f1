//! What people see. Everything here is limited to what the caller owns.

mod page;
mod pipelines;
mod queries;
mod runs;

pub use page::{Page, page_size};
pub use pipelines::{
    PipelineSummary, PipelineView, StepOutline, VersionView, coming_slots, outline,
};
pub use queries::{ActionQuery, PageQuery, PipelineQuery, RunQuery, SlotQuery};
pub use runs::{RunSummary, RunView, StepView};
