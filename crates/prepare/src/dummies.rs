//! Finds the flags that are one category, as pandas' `get_dummies` writes them.

use effortlab_pipeline::kind::StageError;
use effortlab_table::population::{Dummies, Population};

/// Starts of names that say that a column is a flag, and nothing of a category.
const OF_ANY_FLAG: [&str; 2] = ["has", "is"];

/// Whether a feature holds only 0 and 1.
pub fn is_flag(people: &Population, feature: usize) -> bool {
    let is_plain = |value: &f64| [0.0, 1.0].contains(value) || value.is_nan();
    people.roles().features[feature].levels().is_none()
        && people.feature(feature).iter().all(is_plain)
}

/// Each set of flags with an improvable one: those with one `stated` category; else neighbours of which everybody has
/// exactly one; else those that exclude one another and share the start of their names, as `home_own` and `home_rent`.
pub fn find(people: &Population, stated: &[Option<&String>]) -> Result<Vec<Dummies>, StageError> {
    let (features, mut found) = (&people.roles().features, Vec::<Dummies>::new());
    let exclusive = |members: Vec<usize>| {
        let mut totals = (0..people.len()).map(|row| {
            members
                .iter()
                .map(|at| people.feature(*at)[row])
                .sum::<f64>()
        });
        let has_baseline = totals.clone().any(|total| total == 0.0);
        (!totals.any(|total| total > 1.0)).then_some(Dummies {
            features: members,
            has_baseline,
        })
    };
    let are_flags = Vec::from_iter((0..features.len()).map(|at| is_flag(people, at)));
    for (at, feature) in features
        .iter()
        .enumerate()
        .filter(|(_, feature)| feature.improvable.is_some())
    {
        let is_taken = |at: &usize| found.iter().any(|set| set.features.contains(at));
        let is_free = |at: &usize| are_flags[*at] && stated[*at].is_none() && !is_taken(at);
        let set = match stated[at] {
            Some(_) if is_taken(&at) => None,
            Some(name) => {
                let members = Vec::from_iter(
                    (0..features.len()).filter(|other| stated[*other] == Some(name)),
                );
                let set = members
                    .iter()
                    .all(|at| are_flags[*at])
                    .then(|| exclusive(members))
                    .flatten();
                Some(set.ok_or_else(|| {
                    StageError::new(format!(
                        "the dummies of `{name}` must hold 0 and 1, and nobody may have two"
                    ))
                    .at(format!("features.{}.dummy_of", feature.name))
                })?)
            }
            None if is_free(&at) => {
                let ends = itertools::iproduct!(
                    (0..=at).rev().take_while(is_free),
                    (at..features.len()).take_while(is_free)
                );
                let mut neighbours =
                    ends.filter_map(|(first, last)| exclusive((first..=last).collect()));
                let separators = feature.name.match_indices(['_', '=', ':', '.']);
                let starts = separators.filter(|(end, _)| {
                    !OF_ANY_FLAG.contains(&&*feature.name[..*end].to_lowercase())
                });
                let named = starts.filter_map(|(end, _)| {
                    let is_named =
                        |other: &usize| features[*other].name.starts_with(&feature.name[..=end]);
                    exclusive(
                        (0..features.len())
                            .filter(is_named)
                            .filter(is_free)
                            .collect(),
                    )
                });
                let whole = neighbours.find(|set| !set.has_baseline);
                whole
                    .into_iter()
                    .chain(named)
                    .find(|set| set.features.len() > 1)
            }
            None => None,
        };
        found.extend(set.filter(|set| set.features.len() > 1));
    }
    Ok(found)
}
