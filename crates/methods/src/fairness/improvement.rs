//! What becomes of a person's label when they change their features.

use effortlab_numeric::random::Random;

/// Changes as few labels as it takes for them to keep agreeing with the chances.
///
/// If a label was 1 with chance `before`, it is then 1 with chance `after`. A rise never takes a
/// favourable label away, a fall never gives one, and a missing label (NaN) stays missing.
pub fn follow_labels(
    labels: &[f64],
    before: &[f64],
    after: &[f64],
    random: &mut Random,
) -> Vec<f64> {
    let follow = |((&label, &before), &after): ((&f64, &f64), &f64)| {
        // Drawn for everyone, so that a person has the same luck under every policy compared.
        let luck = random.uniform();
        if label == 0.0 && luck * (1.0 - before) < after - before {
            1.0
        } else if label == 1.0 && luck * before < before - after {
            0.0
        } else {
            label
        }
    };
    labels.iter().zip(before).zip(after).map(follow).collect()
}

/// The same for a row of `count` people with one label: how many of them then have the favourable one.
pub fn favourable_after(
    label: f64,
    count: f64,
    [before, after]: [f64; 2],
    random: &mut Random,
) -> f64 {
    if label == 0.0 && after > before {
        random.binomial(count, (after - before) / (1.0 - before))
    } else if label == 1.0 && after < before {
        random.binomial(count, after / before)
    } else {
        label * count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_agreed_with_the_old_chance_agree_with_the_new_one() {
        let labels = [1.0, 0.0, 0.0, 0.0].repeat(5000);
        let all = |chance: f64| vec![chance; labels.len()];
        for after in [0.0, 0.1, 0.25, 0.6, 1.0] {
            let moved = follow_labels(&labels, &all(0.25), &all(after), &mut Random::stream(0, 0));
            let share = moved.iter().sum::<f64>() / labels.len() as f64;
            assert!((share - after).abs() < 0.01, "{share} for {after}");
            assert!(
                moved
                    .iter()
                    .zip(&labels)
                    .all(|(new, old)| new == old || (new > old) == (after > 0.25))
            );
        }
        assert!(follow_labels(&[f64::NAN], &[0.0], &[1.0], &mut Random::stream(0, 0))[0].is_nan());
    }
}
