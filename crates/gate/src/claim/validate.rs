//! The errors in a claim's settings that show without data.

use super::settings::{ClaimSettings, Condition, Movement};
use effortlab_pipeline::kind::StageError;
use effortlab_table::Value;
use effortlab_table::select::{ScalarOr, display_value};

impl ClaimSettings {
    /// The errors that can be found without data.
    pub fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        let mut require = |is_valid: bool, place: &str, message: &str, hint: &str| {
            if !is_valid {
                faults.push(StageError::new(message).hint(hint).at(place));
            }
        };
        for (place, selection, keys) in self.selections() {
            for fault in selection.check(&keys) {
                require(false, &place, &fault.message, &fault.hint);
            }
            for column in self.some.iter().filter(|_| place != "when") {
                require(
                    !selection.every.contains(column),
                    "some",
                    &format!("`{column}` is in both `every` and `some`"),
                    "keep `every` if the test must hold for all its values, or `some` if one is enough",
                );
            }
        }
        let compares = !self.comparisons().is_empty();
        let tests = [compares, self.order.is_some(), self.trend.is_some()]
            .into_iter()
            .filter(|&is_set| is_set)
            .count();
        require(
            tests > 0,
            "name",
            "the claim tests nothing",
            "add `near`, `above`, `below`, `at_least`, `at_most`, `order` or `trend`",
        );
        require(
            tests < 2,
            "name",
            "the claim makes more than one kind of test",
            "give `order` and `trend` claims of their own",
        );
        require(
            self.near.is_none() || self.within.is_some(),
            "near",
            "`near` needs a tolerance",
            "add `within`",
        );
        require(
            !compares || self.near.is_some() || self.within.is_none(),
            "within",
            "`within` belongs to `near`",
            "to loosen a bound, use `plus`",
        );
        require(
            self.within
                .is_none_or(|within| within.is_finite() && within >= 0.0),
            "within",
            "`within` must be a number from 0 up",
            "give the tolerance",
        );
        for (place, setting) in [("times", self.times), ("plus", self.plus)] {
            let is_valid = setting.is_none_or(|number| compares && number.is_finite());
            require(
                is_valid,
                place,
                &format!("`{place}` needs a finite number and a comparison to apply to"),
                "correct or remove it",
            );
        }
        for (relation, reference) in self.comparisons() {
            if let ScalarOr::Scalar(value) = reference {
                require(
                    is_number(value) && value.number().is_some_and(f64::is_finite),
                    relation.key(),
                    &format!("`{value}` is not a number"),
                    "give a number or a selection",
                );
            }
        }
        if let Some(order) = &self.order {
            let set = [
                order.is.is_some(),
                order.changes_with.is_some(),
                order.same_across.is_some(),
            ];
            let hint = "set exactly one of `is`, `changes_with` and `same_across`";
            require(
                set.iter().filter(|&&is_set| is_set).count() == 1,
                "order",
                "`order` needs one test",
                hint,
            );
            require(
                order.is.as_ref().is_none_or(|levels| levels.len() > 1),
                "order.is",
                "an order needs two values at least",
                "list them",
            );
        }
        if let Some(trend) = &self.trend {
            let is_valid = trend.across.is_empty() || trend.is == Movement::BothWays;
            require(
                is_valid,
                "trend.across",
                "`across` belongs to `both-ways`",
                "list the columns in the selection's `every`",
            );
        }
        if let Some(alpha) = self.significant {
            require(
                alpha > 0.0 && alpha <= 0.5,
                "significant",
                "`significant` must lie above 0 and at most at 0.5",
                "the usual level is 0.05",
            );
            let is_bound =
                matches!(self.comparisons()[..], [(_, ScalarOr::Scalar(_))]) && self.near.is_none();
            require(
                is_bound
                    && self.test.is_none()
                    && self.some.is_empty()
                    && self.value.column == "value",
                "significant",
                "`significant` tests each row's `value` against one number",
                "give one of `at_least`, `at_most`, `above` and `below`, with no `test`, `some` or `column`",
            );
        }
        if let Some(test) = &self.test {
            require(
                self.order.is_none() && self.trend.is_none(),
                "test",
                "`test` applies to comparisons, not to `order` or `trend`",
                "compare two of the values with `above` or `below`, or remove `test`",
            );
            require(
                test.alpha > 0.0 && test.alpha <= 0.5,
                "test.alpha",
                "`alpha` must lie above 0 and at most at 0.5",
                "the usual level is 0.05",
            );
            require(
                self.near.is_none() || self.within != Some(0.0),
                "within",
                "a test of equivalence needs a margin above 0",
                "give the largest difference that does not matter",
            );
            let over = test.over.column();
            let selections = self.selections();
            let compared = selections.iter().filter(|(place, ..)| place != "when");
            let lists = compared.flat_map(|(_, one, _)| [&one.every, &one.max_over, &one.min_over]);
            require(
                !lists
                    .chain([&self.some])
                    .any(|columns| columns.iter().any(|column| column == over)),
                "test",
                &format!("the test needs each `{over}` as one of its pairs"),
                "take it out of `every`, `some`, `max_over` and `min_over`",
            );
        }
        for column in self.pattern_columns() {
            let is_valid = !self.value.every.contains(&column) && !self.some.contains(&column);
            require(
                is_valid,
                "value",
                &format!("the test looks across `{column}`"),
                "take it out of `every` and `some`",
            );
        }

        for (message, hint) in self.conditions().iter().filter_map(Condition::fault) {
            require(false, "when", &message, hint);
        }
        faults
    }
}

impl Condition {
    /// What would leave the condition unmet whatever the results, and so switch its claim off: a message and a hint.
    fn fault(&self) -> Option<(String, &'static str)> {
        let is_bounded = self.at_least.is_some() || self.at_most.is_some();
        let bounds = self.at_least.zip(self.at_most);
        match (&self.value, &self.is) {
            (ScalarOr::Scalar(Value::Bool(_)), None) if !is_bounded => None,
            (_, None) if !is_bounded => Some((
                "the condition's `value` is not true or false".to_owned(),
                "add `is`, `at_least` or `at_most`",
            )),
            (ScalarOr::Scalar(value), _) if is_bounded && !is_number(value) => Some((
                format!(
                    "the condition's `value` is `{}`, which is not a number",
                    display_value(value)
                ),
                "`at_least` and `at_most` test a number, written with digits alone, such as 10000",
            )),
            (ScalarOr::Map(_), Some(Value::Text(text))) if text.parse::<f64>().is_err() => Some((
                format!("a selection gives numbers, so it never is `{text}`"),
                "give `is` a number",
            )),
            _ if bounds.is_some_and(|(least, most)| least > most) => Some((
                "the condition can never be met, since `at_least` is above `at_most`".to_owned(),
                "swap them",
            )),
            _ => None,
        }
    }
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_))
}
