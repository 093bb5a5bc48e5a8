//! Finds the numbers that surveys and credit bureaus write in place of an answer, such as -9 or 99999.

use effortlab_table::{Value, distinct::number};

/// With fewer different values, a code must lie far outside their range.
const MIN_VALUES: usize = 10;

/// The likely codes among a column's different `values`, which are sorted.
pub fn special(values: &[Value]) -> Vec<Value> {
    let Some(numbers) = values.iter().map(number).collect::<Option<Vec<f64>>>() else {
        return Vec::new();
    };
    let low = numbers
        .iter()
        .take_while(|&&x| x < 0.0 && looks_special(x))
        .count();
    let high = numbers
        .iter()
        .rev()
        .take_while(|&&x| x > 0.0 && looks_special(x))
        .count();
    let ordinary = &numbers[low..numbers.len() - high];
    let [least, .., most] = *ordinary else {
        return Vec::new();
    };
    // -3, -2, -1, 0, 1 is a scale.
    let is_scale = low > 1 && numbers[low - 1] == -1.0 && least == 0.0 && most < 10.0 * low as f64;
    let is_code = |x: f64| match x < 0.0 {
        true if ordinary.len() < MIN_VALUES => least - numbers[low - 1] > most - least,
        false if ordinary.len() < MIN_VALUES => x - most > 2.0 * (most - least),
        true if least >= 0.0 => !is_scale,
        true => least - x > most - least,
        false => x - most > (most - least) / 4.0,
    };
    let candidates = (0..low).chain(numbers.len() - high..numbers.len());
    candidates
        .filter(|&at| is_code(numbers[at]))
        .map(|at| values[at].clone())
        .collect()
}

/// -1 to -9, or a run of one digit whose last may differ, as in 98, 9997 and -666666666.
fn looks_special(x: f64) -> bool {
    let digits = format!("{}", x.abs()).replace('.', "").into_bytes();
    match &digits[..] {
        [_] => x < 0.0,
        [run @ .., last] => {
            let is_run = run.iter().all(|digit| *digit == run[0]);
            is_run
                && (run[0] == b'9' && *last >= b'5'
                    || *last == run[0] && (x < 0.0 || *last >= b'6'))
        }
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_stand_apart_from_the_amounts_and_a_scale_has_none() {
        let found = |amounts: std::ops::Range<i64>, more: &[i64]| {
            let mut all = Vec::from_iter(amounts.chain(more.iter().copied()));
            all.sort();
            let codes = special(&Vec::from_iter(all.into_iter().map(Value::Int)));
            Vec::from_iter(codes.iter().map(|code| code.number().unwrap() as i64))
        };
        assert_eq!(found(0..80, &[-9, -8, -7]), [-9, -8, -7]);
        assert_eq!(found(0..80, &[-2, -1]), [-2, -1]);
        assert_eq!(found(-50..80, &[-666666666]), [-666666666]);
        assert_eq!(found(18..90, &[99, 998, 999]), [998, 999]);
        assert_eq!(found(0..21, &[77, 98]), [77, 98]);
        assert_eq!(found(1..3, &[-9, 99]), [-9, 99]);
        assert!(found(0..1, &[-5, 5]).is_empty() && found(0..1, &[33, 66, 99]).is_empty());
        for amounts in [0..100, -3..12, -40..40, 0..1000, -2..2, -1..2] {
            assert!(found(amounts, &[]).is_empty());
        }
    }
}
