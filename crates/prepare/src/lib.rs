//! From a table to a population: recoding, filters, missing values, and the roles of columns.

mod dates;
mod dummies;
mod features;
mod filter;
mod groups;
mod imputed;
mod label;
mod limit;
mod listed;
mod missing;
mod rows;
mod shorthand;
#[cfg(test)]
mod tests;
mod unit;
mod weights;

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::missing::{Missing, Rule};
use self::shorthand::OrDefault;
use self::{features::FeatureSettings, filter::Filter, groups::GroupSettings};
pub use self::{groups::interval_names, imputed::Imputed};
use self::{label::LabelSpec, rows::Rows, weights::WeightColumn};
use effortlab_numeric::weights::Weights;

use effortlab_pipeline::kind::{ColumnUse, Context, Input, Ordered, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::population::Weighting;
use effortlab_table::population::{Attribute, Population, Roles};
use effortlab_table::{Column, Table, Value, select::Either};
use effortlab_text::listing::listing;
use itertools::Itertools;

/// Declares a table's label, protected attributes and features. It recodes, then filters, then handles missing values, and
/// records how many rows each step kept and dropped. Other columns are dropped unless listed in `keep`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preparation {
    /// The table.
    data: Input,
    /// Values to replace, as `{COLUMN: {OLD: NEW}}`; a new value of `null` makes the cell missing.
    #[serde(default)]
    recode: BTreeMap<String, BTreeMap<String, Value>>,
    /// The format of each column whose dates are not ISO 8601, as for `strftime`: `{issued: "%d/%m/%Y"}`, or `{born: {format: "%d/%m/%y", from: 1925}}`. They are read after `recode`.
    #[serde(default)]
    dates: BTreeMap<String, dates::DateFormat>,
    /// Row filters, applied in order.
    #[serde(default)]
    filter: Vec<Filter>,
    /// The target variable: a numeric column's name, or its settings in full.
    label: Option<LabelSpec>,
    /// The protected attributes by name. Effort uses ranks within the groups of the first, unless a stage names another.
    #[serde(default)]
    groups: Ordered<OrDefault<GroupSettings>>,
    /// The features by column. They keep the data's column order.
    #[serde(default)]
    features: BTreeMap<String, OrDefault<FeatureSettings>>,
    /// Columns to pass through unchanged, such as an id, an external model's score or an area.
    #[serde(default)]
    keep: Vec<String>,
    /// How to handle missing feature values: `error`, `drop`, `keep`, `mean`, `median`, `mode` or
    /// `{fill: VALUE}`. Features with levels use the mode in place of the mean or median. A later `split` takes each statistic from its training rows. `drop` also applies to protected attributes.
    #[serde(default = "default_missing")]
    missing: Missing,
    /// The column of sampling (survey) weights: each row is one person, who stands for that many. `n` counts rows.
    #[serde(default)]
    weight: Option<String>,
    /// The column of counts (frequency weights): each row is that many identical people. `n` counts people.
    #[serde(default)]
    count: Option<String>,
}

fn default_missing() -> Missing {
    Either::Short(Rule::Error)
}

impl Preparation {
    /// Every error in the settings that their types do not rule out.
    pub fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        for (index, filter) in self.filter.iter().enumerate() {
            faults.extend(filter.check(&format!("filter.{index}")));
        }
        for (name, format) in &self.dates {
            faults.extend(dates::check(name, format));
        }
        if let Some(LabelSpec(label)) = &self.label {
            faults.extend(label.check());
            if self.features.contains_key(&label.column) {
                faults.push(
                    StageError::new("the label cannot be a feature too")
                        .at(format!("features.{}", label.column)),
                );
            }
        }
        faults.extend(self.check_weights());
        let mut earlier = Vec::new();
        for (name, OrDefault(group)) in self.groups.iter() {
            faults.extend(group.check(&earlier).map(|(setting, reason)| {
                StageError::new(reason).at(format!("groups.{name}{setting}"))
            }));
            earlier.push(name.as_str());
        }
        for (name, OrDefault(feature)) in &self.features {
            let fault = |(setting, reason)| {
                StageError::new(reason).at(format!("features.{name}.{setting}"))
            };
            faults.extend(feature.check().into_iter().map(fault));
        }
        faults
    }

    /// The columns that the settings name.
    pub fn columns(&self) -> Vec<ColumnUse> {
        let mut uses = Vec::new();
        let mut add = |place: String, column: &str| {
            let column = column.to_owned();
            uses.push(ColumnUse { place, column });
        };
        for name in self.recode.keys() {
            add(format!("recode.{name}"), name);
        }
        for name in self.dates.keys() {
            add(format!("dates.{name}"), name);
        }
        for (index, filter) in self.filter.iter().enumerate() {
            add(format!("filter.{index}.column"), &filter.column);
        }
        if let Some(by) = self.weighting() {
            add(<&str>::from(by.kind).into(), &by.column);
        }
        for (place, column, _) in self.policies() {
            add(place, column);
        }
        for (index, name) in self.keep.iter().enumerate() {
            add(format!("keep.{index}"), name);
        }
        uses
    }

    /// The people in `table`. `context` receives the notes and doubts.
    pub fn population(&self, table: &Table, context: &Context) -> Result<Population, StageError> {
        let (rows, weighted) = self.rows(table, context)?;
        let weights = weighted.as_ref().map_or(&Weights::Equal, |by| &by.weights);
        let mut roles = Roles::default();
        let (mut columns, mut imputed) = (Vec::new(), Imputed::default());
        let earlier = Imputed::of(table);
        let earlier = match earlier.0.is_empty() {
            true => earlier,
            false => earlier.among(&rows.indices()),
        };
        for name in table.names() {
            let column = if let Some(OrDefault(settings)) = self.features.get(name) {
                let place = format!("features.{name}");
                let (column, policy) = (rows.column(name, &place)?, settings.policy(&self.missing));
                if let Either::Short(rule @ (Rule::Mean | Rule::Median | Rule::Mode)) = policy
                    && let gaps @ [_, ..] = &rows::present(&column)
                        .iter()
                        .positions(|is_there| !is_there)
                        .collect_vec()[..]
                {
                    imputed.0.push((name.to_owned(), rule, gaps.to_vec()));
                }
                let filled_before = earlier
                    .0
                    .iter()
                    .filter(|(own, ..)| own == name && !self.recode.contains_key(name));
                imputed.0.extend(filled_before.cloned());
                if settings.moves_within_data() {
                    roles.data_ranges.insert(name.to_owned(), [0.0; 2]);
                }
                let is_protected = self
                    .groups
                    .iter()
                    .any(|(own, OrDefault(group))| group.source(own) == Some(name));
                let filled = missing::impute(name, column, &policy, weights, context)
                    .map_err(|fault| fault.at(place))?;
                let (feature, column) =
                    settings.build((name, is_protected), &filled, &rows, context)?;
                roles.features.push(feature);
                column
            } else if let Some(LabelSpec(settings)) =
                self.label.as_ref().filter(|label| label.0.column == name)
            {
                let (label, column) = settings.build(&rows, context)?;
                roles.label = Some(label);
                column
            } else if let Some(by) = weighted.as_ref().filter(|by| by.weighting.column == name) {
                roles.weighting = Some(by.weighting.clone());
                by.column.clone()
            } else if self.keep.iter().any(|kept| kept == name) {
                roles.kept.push(name.to_owned());
                rows.column(name, "keep")?
            } else {
                continue;
            };
            columns.push((name.to_owned(), column));
        }
        roles.attributes = self.attributes(&rows, &mut columns, context)?;
        for (name, OrDefault(feature)) in &self.features {
            let units = feature.unit.of_groups(name, &roles.attributes, context)?;
            roles.group_units.extend(units);
        }
        let mut people = Population::new(roles, imputed.mark(Table::new(columns)?))?;
        if people
            .roles()
            .features
            .iter()
            .any(|feature| feature.improvable.is_some())
        {
            people.set_data_ranges(None);
            let mut roles = people.roles().clone();
            let stated = Vec::from_iter(
                roles
                    .features
                    .iter()
                    .map(|feature| self.features[&feature.name].0.dummy_of.as_ref()),
            );
            roles.dummies = dummies::find(&people, &stated)?;
            for (at, feature) in roles.features.iter_mut().enumerate() {
                if roles.data_ranges.contains_key(&feature.name) && dummies::is_flag(&people, at) {
                    feature.step.get_or_insert(1.0);
                }
            }
            for set in &roles.dummies {
                context.note(
                    "flags that move as one category",
                    listing(set.features.iter().map(|at| &roles.features[*at].name)),
                );
            }
            people = Population::new(roles, people.into_table())?;
        }
        context.note("rows", format!("kept {} of {}", people.len(), table.rows()));
        Ok(people)
    }

    /// Each column with a role: the setting that names it, and its policy for missing cells.
    fn policies(&self) -> Vec<(String, &str, Missing)> {
        let mut policies = Vec::new();
        if let Some(LabelSpec(label)) = &self.label {
            let policy = Either::Short(label.missing);
            policies.push(("label".to_owned(), label.column.as_str(), policy));
        }
        for (name, OrDefault(group)) in self.groups.iter() {
            if let Some(column) = group.source(name) {
                let policy = group.policy(&self.missing);
                policies.push((format!("groups.{name}"), column, policy));
            }
        }
        for (name, OrDefault(feature)) in &self.features {
            let policy = feature.policy(&self.missing);
            policies.push((format!("features.{name}"), name, policy));
        }
        policies
    }

    /// Each use of a column: the setting, the column, and what it is used as.
    fn uses(&self, table: &Table) -> Vec<(String, String, Use)> {
        let is_unweighted = self.weighting().is_none() && Weighting::of(table).is_none();
        let of_rows = [Use::Rows, Use::People]
            .into_iter()
            .chain(is_unweighted.then_some(Use::Unweighted));
        let of_rows = of_rows.flat_map(|used| {
            table
                .names()
                .map(move |name| ("data".to_owned(), name.to_owned(), used))
        });
        let mut uses = Vec::from_iter(of_rows);
        if let Some(LabelSpec(label)) = &self.label {
            uses.push(("label".to_owned(), label.column.clone(), label.used_as()));
        }
        for (name, OrDefault(group)) in self.groups.iter() {
            uses.extend(
                group
                    .source(name)
                    .map(|column| (format!("groups.{name}"), column.to_owned(), group.used_as())),
            );
        }
        for (name, OrDefault(feature)) in &self.features {
            uses.extend(
                feature
                    .used_as()
                    .iter()
                    .map(|used| (format!("features.{name}"), name.clone(), *used)),
            );
        }
        uses.extend(
            self.weighting()
                .map(|by| (<&str>::from(by.kind).to_owned(), by.column, Use::Number)),
        );
        uses
    }

    /// The rows left after recoding, filtering and dropping missing values, with their weights. Fails on a missing value whose policy is `error`.
    fn rows(
        &self,
        table: &Table,
        context: &Context,
    ) -> Result<(Rows, Option<WeightColumn>), StageError> {
        for used in self.columns() {
            table
                .column(&used.column)
                .map_err(|error| StageError::from(error).at(used.place))?;
        }
        let used = HashSet::<_>::from_iter(self.columns().into_iter().map(|used| used.column));
        table.decode(|name| used.contains(name))?;
        if table.rows() == 0 {
            return Err(StageError::new("the table has no rows").at("data"));
        }
        let rewritten = table.columns().map(|(name, column)| {
            let mut column = column.clone();
            if let Some(replacements) = self.recode.get(name) {
                column = filter::recode(name, &column, replacements, context)?;
            }
            if let Some(format) = self.dates.get(name) {
                column = dates::to_iso(name, &column, format, context)?;
            }
            Ok((name, column))
        });
        let mut rows = Rows::all(Table::new(
            rewritten.collect::<Result<Vec<_>, StageError>>()?,
        )?);
        for (index, filter) in self.filter.iter().enumerate() {
            filter.apply(&mut rows, &format!("filter.{index}"), context)?;
        }
        // What the filters have dropped is in no doubt, but what is dropped for being missing may not be missing.
        for (place, column, used) in self.uses(table) {
            rows.raise_doubts(&column, used, &place, context)?;
        }
        let policies = self.policies();
        let under = |rule: Rule| {
            policies
                .iter()
                .filter(move |(.., policy)| *policy == Either::Short(rule))
        };
        for (place, column, _) in under(Rule::Drop) {
            let present = rows::present(&rows.column(column, place)?);
            if present.contains(&false) {
                rows.retain(&present, &format!("a value for {column}"), place, context)?;
            }
        }
        let weighted = self.weigh(table, &mut rows, context)?;
        for (place, column, _) in under(Rule::Error) {
            let fix = match place.split('.').next() {
                Some("groups") => {
                    "set `missing: drop`, or `missing: {fill: NAME}` to give those rows a group"
                }
                Some("features") => {
                    "set `missing` to `drop`, `mean`, `median`, `mode`, `keep` or `{fill: VALUE}`"
                }
                _ => "set `missing` to `keep` or `drop`",
            };
            rows.require_present(column, place, fix)?;
        }
        Ok((rows, weighted))
    }

    /// Adds a column of group names for each attribute: under its name, or as `NAME_group` if that is taken.
    fn attributes(
        &self,
        rows: &Rows,
        columns: &mut Vec<(String, Column)>,
        context: &Context,
    ) -> Result<Vec<Attribute>, StageError> {
        let mut groupings = BTreeMap::new();
        let mut attributes = Vec::<Attribute>::new();
        for (name, OrDefault(settings)) in self.groups.iter() {
            let grouping = settings.build(name, rows, &groupings, context)?;
            let mut column = name.clone();
            while columns.iter().any(|(taken, _)| *taken == column) {
                column.push_str("_group");
            }
            columns.push((column.clone(), grouping.column()));
            let earlier = attributes
                .iter()
                .map(|known| (known.clone(), &groupings[known.name.as_str()]));
            attributes.push(settings.attribute(
                [name, &column],
                &grouping,
                &Vec::from_iter(earlier),
                context,
            )?);
            groupings.insert(name.as_str(), grouping);
        }
        Ok(attributes)
    }
}
