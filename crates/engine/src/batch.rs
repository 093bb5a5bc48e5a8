//! Spreads many small pieces of bookkeeping over a few threads.
//!
//! They are not rayon's: its pool is sized only once a task runs, and may be busy with tasks.

use std::thread;

/// Fewer items than this do not repay a thread.
pub(super) const MIN_ITEMS: usize = 256;
const MIN_FILES: usize = 4;
const MAX_THREADS: usize = 4;

/// The result for each item, in their order.
pub(super) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    map_files(items, threads.min(items.len() / MIN_ITEMS), work)
}

/// The same where each item reads a file, so that a few repay a thread.
pub(super) fn map_files<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.len() / MIN_FILES).clamp(1, MAX_THREADS);
    let mut chunks = items.chunks(items.len().div_ceil(threads).max(1));
    let each = |chunk: &[T]| Vec::from_iter(chunk.iter().map(&work));
    thread::scope(|scope| {
        let first = chunks.next().unwrap_or_default();
        let builder = || thread::Builder::new().stack_size(super::STACK_BYTES);
        let others = Vec::from_iter(
            chunks.map(|chunk| (chunk, builder().spawn_scoped(scope, || each(chunk)))),
        );
        let mut results = each(first);
        for (chunk, thread) in others {
            let done = thread.ok().and_then(|thread| thread.join().ok());
            results.extend(done.unwrap_or_else(|| each(chunk)));
        }
        results
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_kept_on_any_number_of_threads() {
        for (count, threads) in [(0, 2), (10, 2), (1025, 3), (5000, 64)] {
            let items = Vec::from_iter(0..count);
            assert_eq!(super::map(&items, threads, |item| *item), items);
        }
    }
}
