//! Carries a tree's files to a worker, as git objects.

mod object_store;
mod shipper;

pub use object_store::ObjectStore;
pub use shipper::{Shipment, Shipper};
