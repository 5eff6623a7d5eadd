//! A thread's jobs, and the handle by which others steal them.
//!
//! A deque that grows frees its old buffer through a collector that is a static, and a dynamic
//! library has statics of its own. So each call that may touch the collector goes through a pointer
//! to the code of whoever made the deque.

use super::region::Job;
use crate::sync::{Stealer, Worker};

pub(super) struct Deque {
    worker: Worker<Job>,
    push: fn(&Worker<Job>, Job),
    pop: fn(&Worker<Job>) -> Option<Job>,
}

pub(super) struct Thief {
    stealer: Stealer<Job>,
    steal: fn(&Stealer<Job>) -> Option<Job>,
}

impl Deque {
    pub fn new() -> Self {
        Self { worker: Worker::new_lifo(), push: Worker::push, pop: Worker::pop }
    }

    pub fn thief(&self) -> Thief {
        Thief { stealer: self.worker.stealer(), steal: |stealer| stealer.steal().success() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.worker.len()
    }

    #[inline]
    pub fn push(&self, job: Job) {
        (self.push)(&self.worker, job);
    }

    /// The newest job.
    #[inline]
    pub fn pop(&self) -> Option<Job> {
        (self.pop)(&self.worker)
    }
}

impl Thief {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.stealer.is_empty()
    }

    /// The oldest job, unless another thread is after it too.
    #[inline]
    pub fn steal(&self) -> Option<Job> {
        (self.steal)(&self.stealer)
    }
}
