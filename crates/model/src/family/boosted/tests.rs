//! Damaged files.

use super::{import::Imported, *};

type Reader = fn(&[u8], Option<usize>) -> Result<Imported, ImportError>;

const FILES: [(Reader, &[u8]); 3] = [
    (
        xgboost::read,
        include_bytes!(
            "../../../../../tests/fixtures/boosted/releases/xgboost-3.5.0/categories.ubj"
        ),
    ),
    (
        xgboost::read,
        include_bytes!("../../../../../tests/fixtures/boosted/model.json"),
    ),
    (
        lightgbm::read,
        include_bytes!("../../../../../docs/examples/model.txt"),
    ),
];

#[test]
fn no_damage_causes_a_panic() {
    for (read, whole) in FILES {
        let (mut refused, mut scored) = (0, 0);
        for (place, byte) in (0..whole.len().min(4000))
            .step_by(3)
            .zip(b"09-\n e\xff".iter().cycle())
        {
            let mut content = whole.to_vec();
            content[place] = *byte;
            match read(&content, Some(2)) {
                Ok(Imported {
                    ensemble, inputs, ..
                }) => scored += ensemble.scores(&vec![1.0; inputs.len()]).len(),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 100 && scored > 100, "{refused} and {scored}");
    }
}

#[test]
fn a_file_that_is_cut_among_its_trees_is_refused() {
    for (read, whole) in FILES {
        let last_tree = whole
            .windows(5)
            .rposition(|word| word == b"Tree=" || word == b"\0\0\x02id" || word == b"\"id\":")
            .unwrap();
        for end in (0..last_tree + 200).step_by(37) {
            assert!(
                read(&whole[..end.min(whole.len() - 1)], None).is_err(),
                "cut at {end}"
            );
        }
    }
}
