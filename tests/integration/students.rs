//! The student data against figures that were computed independently, in NumPy.

use std::fs;

use crate::metrics::Rows;
use crate::project::{Project, repository, shared};

#[test]
#[ignore = "needs ../shared"]
fn the_student_example_matches_its_reference() {
    let copy = |path: &str| fs::read_to_string(shared(path)).unwrap();
    let (pipeline, data) = ("examples/student.yaml", "data/student-por.csv");
    let project = Project::empty()
        .with(pipeline, copy(pipeline))
        .with(data, copy(data));
    let reference = Rows::parse(&copy("reference/student-linear.csv"));
    for rows in reference.0.chunk_by(|a, b| a["stage"] == b["stage"]) {
        Rows::of_file(&project, pipeline, &rows[0]["stage"]).assert_holds(rows, 1e-9);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_heidari_pipeline_matches_its_independent_check() {
    let project =
        Project::new(&fs::read_to_string(repository("pipelines/heidari-2019.yaml")).unwrap())
            .with_variable("EFFORTLAB_MIRROR", shared("data"));
    for (inputs, errors, gaps, weight) in [
        (
            "mutable",
            [2.02780, 1.99991, 2.06796],
            [0.2958, 0.2368, 0.0478],
            1.6016,
        ),
        (
            "combined",
            [2.04587, 2.06693, 2.01556],
            [0.2282, 0.2489, 0.0215],
            0.4125,
        ),
    ] {
        let found = Rows::of(&project, "ridge_errors");
        for (who, error) in ["statistic=overall", "group=F", "group=M"]
            .iter()
            .zip(errors)
        {
            found.assert_near(&format!("inputs={inputs} {who}"), error, 1e-5);
        }
        let found = Rows::of(&project, "ridge_gaps");
        for (metric, gap) in ["positive_residual", "negative_residual", "effort_reward"]
            .iter()
            .zip(gaps)
        {
            found.assert_near(
                &format!("inputs={inputs} metric={metric} statistic=gap"),
                gap,
                1e-4,
            );
        }
        let weights = Rows::of(&project, "ridge_fit.weights");
        let found: f64 = weights.row(&format!("inputs={inputs} feature=studytime"))["weight"]
            .parse()
            .unwrap();
        assert!((found - weight).abs() < 1e-4, "{inputs}: {found}");
    }
    let constrained = Rows::of(&project, "constrained_separation");
    #[expect(clippy::approx_constant, reason = "0.318 is an index, not 1/π")]
    for (tau, indices) in [
        (11.9, [0.746, 0.993, 0.814, 0.763]),
        (12.7, [0.310, 0.972, 0.753, 0.173]),
        (13.1, [0.138, 0.966, 0.741, 0.370]),
        (14.9, [0.031, 0.758, 0.897, 0.318]),
    ] {
        let names = [
            "atkinson",
            "atkinson_printed",
            "centralization",
            "clustering",
        ];
        for (name, index) in names.iter().zip(indices) {
            constrained.assert_near(&format!("tau={tau} round=1 metric={name}"), index, 5e-4);
        }
    }
    let audit = Rows::of(&project, "audit");
    audit.assert_near(
        "model=linear seed=1 metric=effort_reward group=F",
        6.7025,
        1e-4,
    );
    audit.assert_near(
        "model=linear seed=1 metric=effort_reward group=M",
        7.1414,
        1e-4,
    );
}
