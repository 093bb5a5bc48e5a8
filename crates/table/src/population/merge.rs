//! The roles of several populations as one.

use itertools::{Itertools, chain};

use super::{ChangeCost, FeatureKind, Roles};

impl Roles {
    /// The roles of both populations' rows, if they differ only in what their data showed: the groups, levels and
    /// outcomes that occur, and the ranges.
    pub fn merged(mut self, mut other: Self) -> Option<Self> {
        for (own, theirs) in self.attributes.iter_mut().zip(&mut other.attributes) {
            let groups = chain(&own.groups, &theirs.groups)
                .unique()
                .cloned()
                .collect_vec();
            for attribute in [own, theirs] {
                let moved = |at: usize| {
                    groups
                        .iter()
                        .position(|name| Some(name) == attribute.groups.get(at))
                };
                (attribute.protected, attribute.reference) = (
                    attribute.protected.and_then(moved),
                    attribute.reference.and_then(moved),
                );
                attribute.groups.clone_from(&groups);
            }
        }
        for (own, theirs) in self.features.iter_mut().zip(&mut other.features) {
            if let (
                FeatureKind::Categorical {
                    levels,
                    cost: ChangeCost::Constant(_),
                    ..
                },
                FeatureKind::Categorical { levels: more, .. },
            ) = (&mut own.kind, &mut theirs.kind)
            {
                more.retain(|level| !levels.contains(level));
                levels.append(more);
                more.clone_from(levels);
            }
        }
        let [own, theirs] =
            [&mut self, &mut other].map(|roles| roles.label.as_mut()?.classes.as_mut());
        if let Some((own, theirs)) = own.zip(theirs) {
            own.other = own.other.take().or(theirs.other.clone());
            theirs.other = theirs.other.take().or(own.other.clone());
        }
        for (name, [least, most]) in std::mem::take(&mut other.data_ranges) {
            let range = self.data_ranges.entry(name).or_insert([least, most]);
            *range = [range[0].min(least), range[1].max(most)];
        }
        other.data_ranges.clone_from(&self.data_ranges);
        (self == other).then_some(self)
    }
}
