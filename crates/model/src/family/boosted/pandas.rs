//! Which of LightGBM's lists of pandas' categories goes with which input. The file gives only their order.

/// Each input's list in the first and in the last way to deal them out; `None` if there is no way.
/// `fits(input, list)` says whether an input may have that list, or none.
pub fn assignments(
    inputs: usize,
    lists: usize,
    fits: impl Fn(usize, Option<usize>) -> bool,
) -> Option<[Vec<Option<usize>>; 2]> {
    // Whether the inputs from one on can take the lists from one on.
    let mut can = vec![vec![false; lists + 2]; inputs + 1];
    can[inputs][lists] = true;
    let ways = |can: &[Vec<bool>], input: usize, list: usize| {
        [
            can[input + 1][list + 1] && fits(input, Some(list)),
            can[input + 1][list] && fits(input, None),
        ]
    };
    for (input, list) in itertools::iproduct!((0..inputs).rev(), 0..=lists) {
        can[input][list] = ways(&can, input, list).contains(&true);
    }
    let dealt = |is_eager: bool| {
        let mut next = 0;
        let deal = |input: usize| {
            let [may_take, may_pass] = ways(&can, input, next);
            let takes = may_take && (is_eager || !may_pass);
            next += usize::from(takes);
            takes.then(|| next - 1)
        };
        (0..inputs).map(deal).collect()
    };
    can[0][0].then(|| [true, false].map(dealt))
}
