//! Finds the flags that are one category, as pandas' `get_dummies` writes them: `home_own`, `home_rent`.

use effortlab_table::population::{Dummies, Population};

/// Each set of flags that share the start of their names and exclude one another, if one of them is improvable.
pub fn find(people: &Population) -> Vec<Dummies> {
    let (features, mut found) = (&people.roles().features, Vec::<Dummies>::new());
    let is_flag = |at: usize| {
        features[at].levels().is_none()
            && people
                .feature(at)
                .iter()
                .all(|value| [0.0, 1.0].contains(value) || value.is_nan())
    };
    for (at, feature) in features
        .iter()
        .enumerate()
        .filter(|(_, feature)| feature.improvable.is_some())
    {
        let is_free =
            |at: &usize| found.iter().all(|set| !set.features.contains(at)) && is_flag(*at);
        if !is_free(&at) {
            continue;
        }
        let mut prefixes = feature
            .name
            .match_indices(['_', '=', ':', '.'])
            .map(|(end, _)| &feature.name[..=end]);
        let set = prefixes.find_map(|prefix| {
            let named =
                (0..features.len()).filter(|other| features[*other].name.starts_with(prefix));
            let members = Vec::from_iter(named.filter(is_free));
            let mut totals = (0..people.len()).map(|row| {
                members
                    .iter()
                    .map(|at| people.feature(*at)[row])
                    .sum::<f64>()
            });
            let has_baseline = totals.clone().any(|total| total == 0.0);
            (members.len() > 1 && !totals.any(|total| total > 1.0)).then(|| Dummies {
                features: members.clone(),
                has_baseline,
            })
        });
        found.extend(set);
    }
    found
}
