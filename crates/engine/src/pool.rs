//! A thread pool that starts its threads lazily, so a run with nothing to do starts none.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, Scope};

/// Stack size for planning the longest chain of stages and for recomputing lost artifacts, both of which recurse.
pub const STACK_BYTES: usize = 32 << 20;

pub(super) struct WorkerPool<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    work: Arc<dyn Fn(T) + Send + Sync + 'scope>,
    sender: mpsc::Sender<T>,
    receiver: Arc<Mutex<mpsc::Receiver<T>>>,
    started: usize,
    limit: usize,
}

impl<'scope, 'env, T: Send + 'scope> WorkerPool<'scope, 'env, T> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        limit: usize,
        work: impl Fn(T) + Send + Sync + 'scope,
    ) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            scope,
            work: Arc::new(work),
            sender,
            receiver: Arc::new(Mutex::new(receiver)),
            started: 0,
            limit,
        }
    }

    /// Queues an item. The threads exit once the pool is dropped and the queue is empty.
    pub fn submit(&mut self, item: T) {
        if self.started < self.limit {
            let (work, receiver) = (Arc::clone(&self.work), Arc::clone(&self.receiver));
            let next = move || {
                receiver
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
            // No thread could be spawned, so the caller does the work.
            0 => (self.work)(item),
            _ => drop(self.sender.send(item)),
        }
    }
}
