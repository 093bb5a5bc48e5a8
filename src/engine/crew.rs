//! Threads that are started only as work arrives, so a run with nothing to do starts none.

use std::{
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread::{self, Scope},
};

/// Room for planning the longest chain of stages, or recomputing its lost artifacts, both of which recurse.
pub const STACK_BYTES: usize = 32 << 20;

pub(super) struct Crew<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    work: Arc<dyn Fn(T) + Send + Sync + 'scope>,
    queue: mpsc::Sender<T>,
    waiting: Arc<Mutex<mpsc::Receiver<T>>>,
    started: usize,
    limit: usize,
}

impl<'scope, 'env, T: Send + 'scope> Crew<'scope, 'env, T> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        limit: usize,
        work: impl Fn(T) + Send + Sync + 'scope,
    ) -> Self {
        let (queue, waiting) = mpsc::channel();
        Self {
            scope,
            work: Arc::new(work),
            queue,
            waiting: Arc::new(Mutex::new(waiting)),
            started: 0,
            limit,
        }
    }

    /// Queues an item. The threads end once the crew is dropped and the queue is empty.
    pub fn give(&mut self, item: T) {
        if self.started < self.limit {
            let (work, waiting) = (Arc::clone(&self.work), Arc::clone(&self.waiting));
            let next = move || {
                waiting
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .recv()
                    .ok()
            };
            let serve = move || std::iter::from_fn(next).for_each(&*work);
            let spawned = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(self.scope, serve);
            self.started += usize::from(spawned.is_ok());
        }
        match self.started {
            // The system has no thread to spare.
            0 => (self.work)(item),
            _ => drop(self.queue.send(item)),
        }
    }
}
