//! The task manager: a work-stealing pool that needs nothing else of the engine.
//!
//! Every parallel construct opens a [`region::Region`] on its caller's stack, offers jobs of that
//! region on the caller's deque and waits until they are all accounted for. `region` holds the
//! argument for why the borrowed data outlives the jobs, and `sleep` the one against lost wake-ups.
#![allow(unsafe_code)]

mod cost;
mod dag;
mod dedicated;
mod deque;
mod disjoint;
mod graph;
mod join;
mod loan;
mod loops;
mod manager;
mod meter;
mod pool;
mod rayon;
mod region;
mod scaling;
mod scope;
mod sleep;
mod yielding;

pub(crate) use dag::Dag;
pub(crate) use dedicated::DedicatedThread;
pub use graph::{Node, TaskGraph};
pub(crate) use loan::Terms;
pub use manager::TaskManager;
pub(crate) use manager::cores;
pub(crate) use meter::{Effort, Nanos, Shift, metered, nanos};
pub(crate) use pool::{Priority, spawn_thread};
pub use scope::Scope;
