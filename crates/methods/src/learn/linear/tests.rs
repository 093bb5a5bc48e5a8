use serde::Deserialize;

use super::*;
use crate::learn::dataset::{Dataset, Input};
use crate::learn::reference::{assert_close, dataset, entry, without_blanks};
use effortlab_numeric::random::Random;

fn fit(fit: impl Fn(&Regression) -> Result<Network, FitError>) -> Vec<f64> {
    let (layout, dataset) = dataset(false);
    let model = fit(&Regression::new(&layout, &dataset).unwrap());
    without_blanks(model.unwrap().parameters(), 1)
}

fn unpenalised(layout: &Layout, dataset: &Dataset) -> Result<Vec<f64>, FitError> {
    let model = Regression::new(layout, dataset)?.ridge(0.0)?;
    Ok(model.parameters().to_vec())
}

fn least_squares(rows: &[Vec<f64>], labels: &[f64]) -> Result<Vec<f64>, FitError> {
    let (layout, dataset) = Dataset::from_rows(rows, labels);
    unpenalised(&layout, &dataset)
}

#[test]
fn penalised_fits_agree_with_scikit_learn() {
    let agrees =
        |found: &[f64], name, tolerance| assert_close(found, &entry::<Vec<f64>>(name), tolerance);
    let net = |alpha, l1_ratio| fit(|rows| rows.elastic_net(alpha, l1_ratio));
    agrees(&fit(|rows| rows.ridge(0.0)), "least_squares", 1e-12);
    agrees(&fit(|rows| rows.ridge(7.0)), "ridge", 1e-12);
    agrees(&net(7.0 / 90.0, 0.0), "ridge", 1e-12);
    agrees(&net(0.2, 0.3), "elastic_net", 1e-9);
    let lasso = net(0.15, 1.0);
    agrees(&lasso, "lasso", 1e-9);
    assert!(lasso.contains(&0.0));
}

#[test]
fn collinear_columns_get_scikit_learns_least_norm() {
    let (_, Dataset { inputs, labels, .. }) = dataset(false);
    let layout = Layout::new(&[[Input::Number; 4].as_slice(), &[Input::Category(4)]].concat());
    let column = |number, person| inputs.numbers[(number, person)];
    let inputs = Inputs {
        numbers: Matrix::from_fn(4, labels.len(), |number, person| match number {
            3 => column(0, person) - 2.0 * column(1, person),
            _ => column(number, person),
        }),
        codes: inputs.codes.iter().map(|code| code + 2).collect(),
    };
    let dataset = Dataset {
        inputs,
        labels,
        ..Dataset::default()
    };
    let mut parameters = unpenalised(&layout, &dataset).unwrap();
    assert_eq!(parameters.remove(4), 0.0);
    assert_close(&parameters, &entry::<Vec<f64>>("collinear"), 1e-12);
}

#[test]
fn welfare_fits_agree_with_a_convex_solver() {
    #[derive(Deserialize)]
    struct Case {
        alpha: f64,
        tau: f64,
        of_residual: bool,
        parameters: Vec<f64>,
    }
    for case in entry::<Vec<Case>>("welfare") {
        let welfare = Welfare {
            alpha: case.alpha,
            tau: case.tau,
            of_residual: case.of_residual,
        };
        assert_close(&fit(|rows| rows.welfare(welfare)), &case.parameters, 1e-5);
    }
}

#[test]
fn a_welfare_floor_out_of_reach_is_an_error() {
    let (layout, dataset) = dataset(false);
    let welfare = Welfare {
        alpha: 0.001,
        tau: 12.0,
        of_residual: false,
    };
    let error = Regression::new(&layout, &dataset).unwrap().welfare(welfare);
    assert!(error.unwrap_err().to_string().contains("lower `model.tau`"));
}

#[test]
fn badly_scaled_and_nearly_collinear_columns_keep_their_digits() {
    let mut random = Random::stream(1, 0);
    let row = |_| {
        let year = 2000.0 + 20.0 * random.uniform();
        vec![
            year,
            year * year,
            1e9 * random.uniform(),
            1e-9 * random.uniform(),
        ]
    };
    let rows: Vec<Vec<f64>> = (0..200).map(row).collect();
    let truth = [-3.0, 0.002, 1e-9, 1e9];
    let labels: Vec<f64> = rows.iter().map(|row| dot(row, &truth)).collect();
    let ratios: Vec<f64> = least_squares(&rows, &labels)
        .unwrap()
        .iter()
        .zip(truth)
        .map(|(found, truth)| found / truth)
        .collect();
    assert_close(&ratios, &[1.0; 4], 1e-9);
}

#[test]
fn degenerate_rows_still_fit() {
    assert_eq!(
        least_squares(&[vec![3.0, 4.0]], &[5.0]),
        Ok(vec![0.0, 0.0, 5.0])
    );
    assert_eq!(least_squares(&[vec![], vec![]], &[1.0, 2.0]), Ok(vec![1.5]));
    let constant = [vec![0.1, 0.0], vec![0.1, 1.0], vec![0.1, 2.0]];
    assert_close(
        &least_squares(&constant, &[1.0, 3.0, 5.0]).unwrap(),
        &[0.0, 2.0, 1.0],
        1e-14,
    );
    let wide = [vec![0.0, 0.0, 0.0], vec![1.0, 2.0, 2.0]];
    assert_close(
        &least_squares(&wide, &[0.0, 9.0]).unwrap(),
        &[1.0, 2.0, 2.0, 0.0],
        1e-14,
    );
    assert_eq!(
        least_squares(&[vec![1e200], vec![-1e200]], &[0.0, 1.0]),
        Err(FitError::Overflow)
    );
}

#[test]
fn a_column_for_every_level_stays_collinear_under_weights() {
    let random = &mut Random::stream(0, 0);
    let layout = Layout::new(&[Input::Category(3)]);
    // Nearly everybody has the first level, so its variance is a small difference of large numbers.
    let levels = Vec::from_iter((0..3000_u32).map(|row| if row < 3 { row } else { 0 }));
    let weight = |level: &u32| libm::exp(random.normal()) * if *level == 0 { 1.0 } else { 1e-3 };
    let dataset = Dataset {
        inputs: Inputs {
            numbers: Matrix::zeros(0, levels.len()),
            codes: levels.iter().map(|level| 1 + level).collect(),
        },
        labels: levels.iter().map(|level| f64::from(*level)).collect(),
        weights: Weights::sampling(&Vec::from_iter(levels.iter().map(weight))),
        ..Dataset::default()
    };
    let parameters = unpenalised(&layout, &dataset).unwrap();
    assert_close(&parameters, &[0.0, -1.0, 0.0, 1.0, 1.0], 1e-8);
}
