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
    let (body, tail) = (text.split_once("\nend of trees"))
        .ok_or_else(|| damaged("it lacks the line `end of trees`"))?;
    let mut sections = body.split("\nTree=");
    let header = Section::new(sections.next().unwrap_or_default());
    let link = link(&header)?;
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
        let tree = Tree::read(&Section::new(tree))?;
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
    if header.0.contains_key("average_output") {
        return unsupported("the booster `rf`".into());
    } else if header.text("num_tree_per_iteration") != "1" {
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
    };
    Ok(names.iter().zip(ranges).enumerate().map(input).collect())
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
