//! Drafts the features, and the columns that are carried along.

use itertools::Itertools;

use super::columns::{Guess, follows};
use super::yaml::{Block, flow, list, quoted};
use super::{Request, Settings, recodes::Recodes};
use effortlab_table::distinct::{Distinct, finite_numbers};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, Table, Value};

/// The columns that have no role, as `prepare` gets them.
#[derive(Default)]
pub struct Features {
    pub block: Block,
    pub count: usize,
    /// The columns to carry along.
    pub kept: Vec<Value>,
    /// Whether no cell stays missing.
    pub is_complete: bool,
    pub is_improvable: bool,
    /// Whether the user has said which changes cost effort.
    pub has_effort: bool,
}

/// What bears on the choice of features.
pub struct Roles<'a> {
    pub taken: &'a [&'a str],
    /// The columns that later stages or the user want carried along.
    pub wanted: &'a [&'a str],
    pub label: Option<&'a Column>,
    /// Without this or a model, one is trained on the features, so that they bear on the verdict.
    pub score: Option<&'a Column>,
    pub request: &'a Request,
}

impl Roles<'_> {
    /// The settings that `--feature` gives a column.
    fn stated(&self, name: &str) -> Option<&Settings> {
        let mut stated = self.request.feature.iter();
        Some(&stated.find(|(own, _)| own == name)?.1)
    }

    fn check_stated(&self, table: &Table) -> Result<(), String> {
        let mut names = self.request.feature.iter().map(|(name, _)| name);
        if let Some(name) = names.clone().duplicates().next() {
            return Err(format!("--feature names `{name}` twice"));
        }
        names.try_for_each(|name| {
            table.column(name).map_err(|error| error.to_string())?;
            match self.taken.contains(&name.as_str())
                && !self.request.group_columns().contains(&name.as_str())
            {
                true => Err(format!(
                    "`{name}` cannot be a feature beside its other role"
                )),
                false => Ok(()),
            }
        })
    }
}

impl Features {
    /// The user's model must get its columns as they are, so with one nothing is recoded, filled or dropped.
    pub fn draft(table: &Table, roles: &Roles, recodes: &mut Recodes) -> Result<Self, String> {
        roles.check_stated(table)?;
        let (request, has_model) = (roles.request, !roles.request.model.is_empty());
        let (mut this, mut listed) = (Self::default(), Block::default());
        let (mut gaps, mut weights) = (0, Vec::new());
        // Once the user names what can change, nothing else can. If they name only what cannot, the rest can.
        let efforts = Vec::from_iter(
            request
                .feature
                .iter()
                .filter_map(|(_, stated)| stated.get("effort")),
        );
        let names_changes = efforts.iter().any(|effort| *effort != "fixed");
        this.has_effort = names_changes
            || !efforts.is_empty()
                && !request
                    .feature
                    .iter()
                    .any(|(_, stated)| is_improvable(stated));
        let no_settings = Settings::new();
        let label = roles.label.map(Distinct::of);
        let has_header = table.names().any(|name| !name.starts_with("column_"));
        for (name, column) in table.columns() {
            let stated = roles.stated(name);
            let may_be_read = has_model && (stated.is_some() || request.feature.is_empty());
            let has_settings = stated.is_some_and(|settings| !settings.is_empty());
            let is_group = request.group_columns().contains(&name);
            // A model may read a group's column, but nobody changes that unless its settings say how.
            if roles.taken.contains(&name) && !has_settings && (has_model || stated.is_none()) {
                this.kept
                    .extend((is_group && may_be_read).then(|| name.into()));
                continue;
            }
            let is_wanted = roles.wanted.contains(&name);
            // Scores need no features, so a stated `missing` is about the controls and the segments alone.
            let has_policy = request.prepare.contains_key("missing");
            let is_filled = has_policy
                && ["by", "adjust"].iter().any(|setting| {
                    super::stated::columns(&request.evaluate, setting).contains(&name)
                });
            if stated.is_none() && !is_filled {
                if is_wanted && (has_model || roles.score.is_some() || !request.feature.is_empty())
                {
                    this.kept.push(name.into());
                    continue;
                } else if has_policy && roles.score.is_some() {
                    continue;
                }
            }
            let stated = stated.or(is_filled.then_some(&no_settings));
            let is_unnamed = has_header && name.starts_with("column_");
            let guess = match stated {
                Some(_) => Guess::of_feature(column),
                None => Guess::of(name, column, is_unnamed, label.as_ref()),
            };
            let is_second_score = || roles.score.is_some_and(|score| follows(column, score));
            let used = if matches!(guess, Guess::Numeric(_)) {
                Use::Number
            } else {
                Use::Category
            };
            // Text that is mostly numbers is no category, though it could serve as one.
            let doubt = column.doubt(used).or_else(|| column.doubt(Use::Number));
            let guessed = match &guess {
                Guess::Id if !has_settings => Err("it looks like an id or a row index".into()),
                Guess::Weight(flag) => {
                    weights.push((name, *flag));
                    Err(format!("it looks like a {flag}"))
                }
                _ if stated.is_none() && !request.feature.is_empty() => continue,
                // The doubt quotes a cell, and the pipeline is passed on.
                _ if stated.is_none() && doubt.is_some() => {
                    let told = doubt.map(|doubt| format!("{}; {}", doubt.message, doubt.cure));
                    (this.block.remarks)
                        .extend(told.map(|why| format!("`{name}` is no feature: {why}")));
                    Err("some of its cells are in doubt; list it here, and a run says which".into())
                }
                Guess::Numeric(_) if stated.is_none() && is_second_score() => {
                    Err("it follows the score so closely that it looks like another".into())
                }
                Guess::Numeric(codes) => {
                    if !has_model {
                        gaps += recodes.blank(name, column, codes, roles.score.is_none());
                    }
                    Ok(stated.and_then(|stated| moves(column, stated)))
                }
                Guess::TwoLevels(levels) => Ok(Some(format!("levels: [{}]", list(levels)))),
                Guess::Categorical => Ok(Some("categorical: true".to_owned())),
                Guess::Score => {
                    if roles.score.is_none() && !has_model {
                        this.block.remark(format!("`{name}` looks like a score or a decision, and is no feature; --score audits it"));
                    }
                    Err("it looks like another score or decision".into())
                }
                Guess::Unusable(reason) if !has_settings => Err(reason.to_string()),
                Guess::Id | Guess::Unusable(_) => Ok(None),
            };
            match guessed {
                Ok(guessed) => {
                    let can_change = stated.is_some_and(|stated| {
                        stated.contains_key("effort") || is_improvable(stated)
                    });
                    let fixed = (names_changes && !can_change).then(|| "effort: fixed".to_owned());
                    listed.line(format!(
                        "  {}:{}",
                        quoted(name),
                        settings([guessed, fixed], stated)
                    ));
                    this.is_improvable |= stated.is_some_and(is_improvable);
                    (this.count, gaps) = (this.count + 1, gaps + column.missing());
                }
                Err(reason) => {
                    listed.comment("  ", &format!("{} is left out: {reason}.", quoted(name)));
                    if stated.is_some() && !has_model {
                        this.block
                            .remark(format!("`{name}` is no feature: {reason}"));
                    }
                    this.kept.extend(
                        (may_be_read || is_wanted || guess == Guess::Id).then(|| name.into()),
                    );
                }
            }
        }
        // Replicate weights have the main one's name, and a number.
        let main = weights.iter().min_by_key(|(name, _)| name.len());
        if let Some((name, flag)) =
            main.filter(|_| request.weight.is_none() && request.count.is_none())
        {
            this.block.guess(format!("every row counts once, although `{name}` looks like a {flag}; --{flag} or `{flag}:` uses it"));
        }
        this.write(listed, gaps, request);
        Ok(this)
    }

    fn write(&mut self, listed: Block, gaps: usize, request: &Request) {
        let (block, has_model) = (&mut self.block, !request.model.is_empty());
        if self.count > 0 {
            block.line("# To measure effort, say what can change: `improvable: up`, or `effort: only-up` and `effort: fixed`.");
            block.line("# Give ordered values their order, as in `levels: [low, middle, high]`.");
            block.line("# Remove whatever is not known when the decision is made.");
            block.line("features:");
        }
        block.append(listed);
        self.is_complete = gaps == 0 || !has_model;
        if let Some(policy) = request.prepare.get("missing") {
            self.is_complete = gaps == 0 || *policy != "keep";
        } else if !self.is_complete {
            let lost = if self.has_effort {
                ", so the measures that need role models are left out"
            } else {
                ""
            };
            block.remark(format!(
                "{gaps} missing cells reach the model as they are{lost}"
            ));
            block.line("missing: keep");
        } else if gaps > 0 {
            block.remark(format!(
                "{gaps} missing cells are filled with their column's median or most common value"
            ));
            block.line("missing: median # or: drop");
        }
    }
}

fn is_improvable(stated: &Settings) -> bool {
    stated.get("improvable").is_some_and(|how| *how != false)
}

/// Keeps an improvable flag or count to whole steps, unless its settings say otherwise. One
/// that could move by any fraction would get past a model's threshold at no cost.
fn moves(column: &Column, stated: &Settings) -> Option<String> {
    const MAX_STEPS: f64 = 100.0;
    let numbers = finite_numbers(column)
        .ok()
        .filter(|_| is_improvable(stated))?;
    let known = numbers.iter().copied().filter(|number| !number.is_nan());
    let (least, most) = known.clone().minmax().into_option()?;

    let is_count = most - least <= MAX_STEPS && known.clone().all(|number| number.fract() == 0.0);
    (is_count && !stated.contains_key("step")).then(|| "step: 1".to_owned())
}

/// What follows a feature's name. A stated coding replaces the guessed one.
fn settings([guessed, fixed]: [Option<String>; 2], stated: Option<&Settings>) -> String {
    let mut stated = stated.into_iter().flatten();
    let entries = stated
        .clone()
        .map(|(key, value)| format!("{}: {}", quoted(key), flow(value)));
    let has_coding = stated.any(|(key, _)| key == "levels" || key == "categorical");
    match guessed
        .filter(|_| !has_coding)
        .into_iter()
        .chain(fixed)
        .chain(entries)
        .join(", ")
    {
        entries if entries.is_empty() => entries,
        entries => format!(" {{{entries}}}"),
    }
}
