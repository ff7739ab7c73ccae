//! What can be said about a sync without writing anything.

pub mod diff;
