//! Signs that a model's rule or label is not the one that was meant.

use crate::Model;
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::population::Population;
use effortlab_text::number::significant;

/// A score without merit falls this many standard errors short of chance once in 30,000 times.
const BEYOND_DOUBT: f64 = -4.0;

impl Model {
    /// The doubt if the rule's threshold lies outside these scores. A sweep over chances may accept all or none.
    pub(super) fn cut_off_outside(&self, scores: &[f64]) -> Option<Doubt> {
        let (threshold, first) = (self.rule?.threshold(), *scores.first()?);
        let widen = |(least, most): (f64, f64), x: &f64| (least.min(*x), most.max(*x));
        let (least, most) = scores.iter().fold((first, first), widen);
        let are_chances = [threshold, least, most]
            .iter()
            .all(|number| (0.0..=1.0).contains(number));
        let is_outside =
            !(least..=most).contains(&threshold) && self.accepts(least) == self.accepts(most);
        let ([least, most], who) = (
            [least, most].map(|end| significant(end, 4)),
            if self.accepts(least) {
                "everybody"
            } else {
                "nobody"
            },
        );
        (is_outside && !are_chances).then(|| {
            DoubtName::CutOffOutsideScores.doubt(
                format!("the scores run from {least} to {most}, so the cut-off {threshold} accepts {who}"),
                "give `model.accept` on the scale of the scores",
            )
        })
    }

    /// The doubt if the accepted among these people have the favourable label less often than the rest, beyond chance.
    pub fn contradiction(&self, people: &Population, scores: &[f64]) -> Option<Doubt> {
        let rule = self.rule.filter(|_| people.roles().is_classification())?;
        // By decision, and then by label, of which the last is a missing one.
        let mut counts = [[0; 3]; 2];
        for (row, (label, score)) in people.labels().iter().zip(scores).enumerate() {
            let label = usize::from(*label == 1.0) + 2 * usize::from(label.is_nan());
            counts[usize::from(rule.accepts(*score))][label] += people.weights().size_of(row);
        }
        let [[a, b, _], [c, d, _]] = counts.map(|counts| counts.map(|people| people as f64));
        let correlation = (a * d - b * c) / ((a + b) * (c + d) * (a + c) * (b + d)).sqrt();
        let [accepted, rejected] =
            [d / (c + d), b / (a + b)].map(|share| significant(100.0 * share, 3));
        (correlation * (a + b + c + d).sqrt() < BEYOND_DOUBT).then(|| {
            DoubtName::WorseThanChance.doubt(
                format!("{accepted}% of those whom the model accepts have the favourable label, and {rejected}% of the others"),
                "check `favourable` in `prepare`, and `model.accept`: a risk score needs `below`, `at_most` or `lowest_share`",
            )
        })
    }

    /// The doubt if the label that the model learned to favour is the other one among these people.
    pub(super) fn flipped_label(&self, people: &Population) -> Option<Doubt> {
        let (ours, theirs) = (
            self.favourable.as_ref()?,
            people.roles().label.as_ref()?.classes.as_ref()?,
        );
        ours.matches(theirs.other.as_ref()?).then(|| {
            DoubtName::FlippedLabel.doubt(
                format!("the model was trained with `{ours}` as the favourable label, but here that is `{}`", theirs.favourable),
                format!("write `favourable: {ours}` in both `prepare` stages"),
            )
        })
    }
}
