//! effortlab with two more kinds of stage.

mod flip_rate;
mod quantile;

use std::process::ExitCode;

use effortlab::stage::Registry;

fn registry() -> Registry {
    Registry::builtin()
        .with::<quantile::Quantile>()
        .with::<flip_rate::FlipRate>()
}

fn main() -> ExitCode {
    effortlab::main(&registry(), std::env::args_os())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pipeline's claims hold what scikit-learn and NumPy give, for quantiles with `method="inverted_cdf"`.
    #[test]
    fn the_new_kinds_are_checked_run_and_judged_like_any_other() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().to_str().unwrap();
        let pipeline = concat!(env!("CARGO_MANIFEST_DIR"), "/pipeline.yaml");
        let check = |registry: &Registry, set: &str| {
            let places = ["--cache", folder, "--out", folder, "--remote", "none"];
            let command = ["effortlab", "check", pipeline, "--quiet", "--set", set];
            effortlab::main(registry, command.into_iter().chain(places))
        };
        assert_eq!(check(&registry(), "tail=0.9"), ExitCode::SUCCESS);
        assert!(scratch.path().join("figures/loans-by-age.svg").exists());
        assert_eq!(check(&registry(), "tail=0.8"), ExitCode::from(3));
        assert_eq!(check(&registry(), "tail=2"), ExitCode::from(2));
        assert_eq!(check(&Registry::builtin(), "tail=0.9"), ExitCode::from(2));
    }
}
