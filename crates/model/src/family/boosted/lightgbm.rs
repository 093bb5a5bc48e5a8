//! LightGBM's text models.
//!
//! LightGBM compares 64-bit floats, and goes left at or below the threshold.

use std::{collections::HashMap, str::FromStr};

use super::import::{self, ImportError, Imported, Input, damaged};
use effortlab_methods::trees::{Condition, Ensemble, Link, SourceNode, Split, ZERO};

/// The lines `key=value` of the header or of one tree.
struct Section<'a>(HashMap<&'a str, &'a str>);

impl<'a> Section<'a> {
    fn new(text: &'a str) -> Self {
        let entry = |line: &'a str| line.trim().split_once('=').unwrap_or((line.trim(), ""));
        Self(text.lines().map(entry).collect())
    }

    fn require_known(&self, known: &str) -> Result<(), ImportError> {
        import::require_known(self.0.keys().copied().filter(|key| !key.is_empty()), known)
    }

    fn text(&self, key: &str) -> &'a str {
        self.0.get(key).copied().unwrap_or_default()
    }

    fn list<T: FromStr>(&self, key: &str) -> Result<Vec<T>, ImportError> {
        let items = self.text(key).split_ascii_whitespace().map(str::parse);
        let items: Result<_, _> = items.collect();
        items.map_err(|_| damaged(format!("`{key}` holds what is no number")))
    }
}

/// Reads a model, or its first `iterations`. LightGBM saves none past the best one of early stopping, unless told to.
pub fn read(content: &[u8], iterations: Option<usize>) -> Result<Imported, ImportError> {
    let text = effortlab_text::encoding::decode_strict(content)
        .filter(|text| text.contains("max_feature_idx="));
    let text = text.ok_or(ImportError::OtherFormat {
        found: import::describe(content),
        expected: "LightGBM's text",
        fix: "write that with `model.booster_.save_model(\"model.txt\")`",
    })?;
    // Before version 2.2 the trees end where their importances start.
    let is_second = text.lines().take(2).any(|line| line.trim() == "version=v2");
    let parts = text.split_once("\nend of trees").or_else(|| {
        text.split_once("\nfeature importances:")
            .filter(|_| is_second)
    });
    let (body, tail) = parts.ok_or_else(|| damaged("it lacks the line `end of trees`"))?;
    let mut sections = body.split("\nTree=");
    let header = Section::new(sections.next().unwrap_or_default());
    let link = link(&header)?;
    header.require_known("tree version num_class num_tree_per_iteration label_index max_feature_idx objective average_output feature_names feature_infos monotone_constraints tree_sizes")?;
    let is_forest = header.0.contains_key("average_output");
    if is_forest && is_second {
        return Err(ImportError::Unsupported(
            "the booster `rf` of version 2, whose releases average it differently,".into(),
        ));
    } else if !["", "v2", "v3", "v4"].contains(&header.text("version")) {
        return Err(ImportError::Unsupported(format!(
            "the version `{}`",
            header.text("version")
        )));
    }
    let inputs = inputs(&header, tail)?;
    let trees = Vec::from_iter(sections);
    if ![0, trees.len()].contains(&header.list::<u64>("tree_sizes")?.len()) {
        return Err(damaged("`tree_sizes` counts other trees than it has"));
    }
    // The categories come last, and without them the codes would be wrong.
    if tail.contains("parameters:") && !tail.contains("end of parameters") {
        return Err(damaged("it lacks the line `end of parameters`"));
    }
    let used = import::iterations(iterations, trees.len())?;
    let mut ensemble = Ensemble::new(inputs.len());
    ensemble.link = link;
    for tree in &trees[..used] {
        // Its first line is its number.
        let mut tree = Tree::read(&Section::new(tree.split_once('\n').unwrap_or_default().1))?;
        if is_forest {
            tree.leaves.iter_mut().for_each(|leaf| *leaf /= used as f64);
        }
        let root = if tree.left.is_empty() { -1 } else { 0 };
        ensemble.add_tree(root, 2 * tree.left.len() + 1, |at| tree.node(at))?;
    }
    let categories = tail
        .split_once("\npandas_categorical:")
        .map(|(_, json)| serde_json::from_str(json));
    let categories: Option<Option<_>> = (categories.transpose())
        .map_err(|_| damaged("`pandas_categorical` is no list of lists"))?;
    Ok(Imported {
        ensemble,
        inputs,
        pandas_categories: categories.flatten().unwrap_or_default(),
        iterations: [used, trees.len()],
    })
}

fn link(header: &Section) -> Result<Link, ImportError> {
    let unsupported = |what: String| Err(ImportError::Unsupported(what));
    let objective = header.text("objective");
    let factor = objective
        .strip_prefix("binary sigmoid:")
        .and_then(|factor| factor.parse().ok());
    let link = match (objective, factor) {
        (_, Some(factor)) if factor > 0.0 && f64::is_finite(factor) => Link::Sigmoid(factor),
        ("regression" | "regression_l1" | "huber" | "fair" | "quantile" | "mape", _) => {
            Link::Identity
        }
        ("cross_entropy", _) => Link::Sigmoid(1.0),
        ("poisson" | "gamma" | "tweedie", _) => Link::Exp,
        ("", _) => return unsupported("a custom objective".into()),
        (other, _) => return unsupported(format!("the objective `{other}`")),
    };
    if header.text("num_tree_per_iteration") != "1" {
        return unsupported("a model with several outputs".into());
    }
    Ok(link)
}

fn inputs(header: &Section, tail: &str) -> Result<Vec<Input>, ImportError> {
    let [names, ranges] =
        ["feature_names", "feature_infos"].map(|key| Vec::from_iter(header.text(key).split(' ')));
    if header.list::<usize>("max_feature_idx")? != [names.len() - 1] || ranges.len() != names.len()
    {
        return Err(damaged("its lists of features differ in length"));
    }
    // A constant column has the range `none`, and shows only here as categorical.
    let declared = tail
        .lines()
        .find_map(|line| line.strip_prefix("[categorical_feature: "));
    let declared = Vec::from_iter(
        declared
            .unwrap_or_default()
            .split([',', ']'])
            .flat_map(str::parse::<usize>),
    );
    let is_named = (names.iter().zip(0..)).any(|(name, at)| *name != format!("Column_{at}"));
    let input = |(at, (name, range)): (usize, (&&str, &str))| Input {
        name: is_named.then(|| name.to_string()),
        is_categorical: !(range.starts_with('[') || range == "none" && !declared.contains(&at)),
        categories: None,
        may_hide_categories: false,
        greatest_code: greatest_code(range),
    };
    Ok(names.iter().zip(ranges).enumerate().map(input).collect())
}

/// From an input's range, such as `[0:2]`, or its categories, such as `-1:2:0`, where -1 is for the missing.
fn greatest_code(range: &str) -> Option<usize> {
    let is_range = range.starts_with('[');
    let mut values = range
        .trim_matches(['[', ']'])
        .split(':')
        .filter(|value| is_range || !["-1", "none"].contains(value));
    values.try_fold(0, |most: usize, value| Some(most.max(value.parse().ok()?)))
}

struct Tree {
    inputs: Vec<u32>,
    /// For a categorical split, its place in `boundaries`.
    thresholds: Vec<f64>,
    /// Bit 0: categorical. Bit 1: missing goes left. Bits 2 and 3: nothing, zero or NaN is missing.
    decisions: Vec<u8>,
    /// A negative child is the complement of a leaf's index.
    left: Vec<i32>,
    right: Vec<i32>,
    leaves: Vec<f64>,
    /// Where each categorical split's set starts among `bits`.
    boundaries: Vec<usize>,
    bits: Vec<u32>,
}

impl Tree {
    fn read(section: &Section) -> Result<Self, ImportError> {
        if section.text("is_linear") == "1" {
            return Err(ImportError::Unsupported("`linear_tree`".into()));
        }
        section.require_known("num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count cat_boundaries cat_threshold is_linear shrinkage")?;
        let tree = Self {
            inputs: section.list("split_feature")?,
            thresholds: section.list("threshold")?,
            decisions: section.list("decision_type")?,
            left: section.list("left_child")?,
            right: section.list("right_child")?,
            leaves: section.list("leaf_value")?,
            boundaries: section.list("cat_boundaries")?,
            bits: section.list("cat_threshold")?,
        };
        if let Some(decision) = tree.decisions.iter().find(|decision| **decision >> 2 > 2) {
            return Err(ImportError::Unsupported(format!(
                "the `decision_type` {decision}"
            )));
        }
        match tree.leaves.len() == tree.left.len() + 1 {
            true => Ok(tree),
            false => Err(damaged("a tree's leaves do not fit its splits")),
        }
    }

    fn node(&self, at: i32) -> Option<SourceNode<i32>> {
        let Ok(at) = usize::try_from(at) else {
            return Some(SourceNode::Leaf(*self.leaves.get(!at as usize)?));
        };
        let (decision, threshold) = (*self.decisions.get(at)?, *self.thresholds.get(at)?);
        // An input of exactly `-ZERO` is made 0 before it meets a threshold.
        let limit = if threshold == -ZERO {
            threshold.next_down()
        } else {
            threshold
        };
        let (condition, holds_if_missing) = match (decision & 1, decision >> 2 & 3) {
            (1, _) => (Condition::OneOf(self.codes(threshold as usize)?), false),
            _ if threshold.is_nan() => return None,
            (_, 0) => (Condition::AtMost(limit), 0.0 <= limit),
            (_, 1) => (Condition::NonZeroAtMost(limit), decision & 2 != 0),
            _ => (Condition::AtMost(limit), decision & 2 != 0),
        };
        let split = Split {
            input: *self.inputs.get(at)?,
            condition,
            holds_if_missing,
        };
        Some(SourceNode::Split(
            split,
            [*self.left.get(at)?, *self.right.get(at)?],
        ))
    }

    fn codes(&self, place: usize) -> Option<Box<[u32]>> {
        let [start, end] = *self.boundaries.get(place..)?.first_chunk()?;
        let words = self.bits.get(start..end)?;
        let is_set = |code: &usize| words[code / 32] >> (code % 32) & 1 == 1;
        Some(
            (0..32 * words.len())
                .filter(is_set)
                .map(|code| code as u32)
                .collect(),
        )
    }
}
