//! What a key decides: which reducer gets a record, and in what order.

mod fields;
mod order;
mod partition;

pub use fields::KeyFields;
pub use order::KeyOrder;
pub use partition::Partitioner;
