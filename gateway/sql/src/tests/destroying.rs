//! What statements may destroy.
