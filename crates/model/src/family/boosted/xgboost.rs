//! XGBoost's JSON and UBJSON models, from version 1.0 on.
//!
//! XGBoost rounds each input to a 32-bit float, goes left if that is below the threshold, and adds leaves in 32 bits.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::import::{self, ImportError, Imported, Input, damaged};
use super::{import::require_known, json};
use effortlab_methods::trees::{Condition, Ensemble, Link, SourceNode, Split};
use effortlab_numeric::bisect::last_where;
use serde::de::IgnoredAny;

/// The fields of an object that are not read. They must be known to change no score.
type Others = BTreeMap<String, IgnoredAny>;
type Parameters = BTreeMap<String, String>;

#[derive(Deserialize)]
struct File {
    learner: Learner,
    version: [u32; 3],
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: Parameters,
    #[serde(default)]
    feature_names: Vec<String>,
    #[serde(default)]
    feature_types: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: Parameters,
    objective: Named,
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// Before version 3.3, DART holds another booster and its trees' weights.
#[derive(Deserialize)]
struct Booster {
    name: String,
    #[serde(default)]
    model: Trees,
    gbtree: Option<Box<Booster>>,
    weight_drop: Option<Vec<f32>>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Trees {
    gbtree_model_param: Parameters,
    trees: Vec<Tree>,
    cats: Encodings,
    weight_drop: Option<Vec<f32>>,
    #[serde(flatten)]
    others: Others,
}

/// Written from version 3.1 on.
#[derive(Default, Deserialize)]
struct Encodings {
    enc: Vec<Categories>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
struct Categories {
    /// Where each text starts among `values`, which are then bytes.
    offsets: Option<Vec<usize>>,
    #[serde(alias = "utf8_bytes")]
    values: Vec<Json>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
struct Tree {
    left_children: Vec<i64>,
    right_children: Vec<i64>,
    split_indices: Vec<u32>,
    /// A split's threshold, or a leaf's value.
    split_conditions: Vec<Option<f32>>,
    /// Flags in version 1, and 0 or 1 later.
    default_left: Vec<Json>,
    #[serde(default)]
    split_type: Vec<u8>,
    #[serde(default)]
    categories: Vec<u32>,
    #[serde(default)]
    categories_nodes: Vec<usize>,
    #[serde(default)]
    categories_segments: Vec<usize>,
    #[serde(default)]
    categories_sizes: Vec<usize>,
    tree_param: Parameters,
    #[serde(flatten)]
    others: Others,
}

/// Reads a model. Unless `iterations` is given, one that was stopped early ends at its best iteration.
pub fn read(content: &[u8], iterations: Option<usize>) -> Result<Imported, ImportError> {
    let file = parse(content)?;
    let (learner, outer) = (&file.learner, &file.learner.gradient_booster);
    let Booster { name, model, .. } = outer
        .gbtree
        .as_deref()
        .filter(|_| outer.name == "dart")
        .unwrap_or(outer);
    if name != "gbtree" {
        return Err(ImportError::Unsupported(format!("the booster `{name}`")));
    }
    let parameters = &learner.learner_model_param;
    let (link, base) = link_and_base(&learner.objective.name, parameters, file.version)?;
    require_known_fields(&file, model)?;
    let width = count(parameters, "num_feature")?.unwrap_or(0);
    // A file of a few bytes could otherwise ask for gigabytes.
    if !(1..=1 << 20).contains(&width) || ![0, width].contains(&learner.feature_names.len()) {
        return Err(damaged("`num_feature` does not fit its features"));
    }
    let weights = outer
        .weight_drop
        .as_ref()
        .or(model.weight_drop.as_ref())
        .filter(|weights| !weights.is_empty());
    if count(&model.gbtree_model_param, "num_trees")? != Some(model.trees.len())
        || weights.is_some_and(|weights| weights.len() != model.trees.len())
    {
        return Err(damaged("`num_trees` is not the number of its trees"));
    }
    // Version 1 keeps the settings of its scikit-learn interface.
    let interface = learner
        .attributes
        .get("scikit_learn")
        .map(|text| serde_json::from_slice(&json::from_text(text)));
    let interface: Json = interface.transpose().map_err(damaged)?.unwrap_or_default();
    let marker = interface["missing"].as_f64().map(|marker| marker as f32);
    if marker.is_some() && model.trees.iter().any(|tree| !tree.categories.is_empty()) {
        return Err(ImportError::Unsupported(
            "a `missing` marker beside categories".into(),
        ));
    }
    let best = count(&learner.attributes, "best_iteration")?;
    // Before version 1.6 the trees of one iteration show only in these.
    let per_iteration = count(&model.gbtree_model_param, "num_parallel_tree")?
        .or(count(&learner.attributes, "best_ntree_limit")?
            .zip(best)
            .map(|(trees, best)| trees / best.saturating_add(1)))
        .or(interface["num_parallel_tree"]
            .as_u64()
            .map(|trees| trees as usize))
        .map_or(1, |trees| trees.max(1));
    let total = model.trees.len() / per_iteration;
    let used = import::iterations(
        iterations.or(best.filter(|best| *best < total).map(|best| best + 1)),
        total,
    )?;

    let mut ensemble = Ensemble::new(width);
    ensemble.base = base.into();
    ensemble.link = link;
    ensemble.is_single_precision = true;
    for (at, tree) in model.trees[..used * per_iteration].iter().enumerate() {
        let weight = weights.map_or(1.0, |weights| weights[at]);
        ensemble.add_tree(0, tree.left_children.len(), |at| {
            tree.node(at, weight, marker)
        })?;
    }
    let input = |at: usize| {
        let listed = model
            .cats
            .enc
            .get(at)
            .filter(|listed| !listed.values.is_empty());
        Input {
            name: learner.feature_names.get(at).cloned(),
            is_categorical: learner
                .feature_types
                .get(at)
                .is_some_and(|kind| kind == "c"),
            categories: listed.and_then(|listed| listed.decode(file.version)),
            may_hide_categories: file.version < [3, 1, 0] || listed.is_some(),
            greatest_code: None,
        }
    };
    Ok(Imported {
        ensemble,
        inputs: (0..width).map(input).collect(),
        pandas_categories: Vec::new(),
        iterations: [used, total],
    })
}

fn require_known_fields(file: &File, model: &Trees) -> Result<(), ImportError> {
    fn names<T>(fields: &BTreeMap<String, T>) -> impl Iterator<Item = &str> {
        fields.keys().map(String::as_str)
    }
    let (learner, outer) = (&file.learner, &file.learner.gradient_booster);
    let inner = outer.gbtree.iter().flat_map(|inner| names(&inner.others));
    require_known(
        names(&file.others)
            .chain(names(&learner.others))
            .chain(names(&outer.others))
            .chain(inner),
        "",
    )?;
    require_known(
        names(&learner.learner_model_param),
        "base_score boost_from_average num_class num_feature num_target",
    )?;
    require_known(names(&model.others), "iteration_indptr tree_info")?;
    require_known(
        names(&model.gbtree_model_param),
        "num_parallel_tree num_trees size_leaf_vector",
    )?;
    require_known(names(&model.cats.others), "feature_segments sorted_idx")?;
    require_known(
        model
            .cats
            .enc
            .iter()
            .flat_map(|listed| names(&listed.others)),
        "type",
    )?;
    for tree in &model.trees {
        require_known(
            names(&tree.others),
            "base_weights id leaf_child_counts loss_changes parents sum_hessian",
        )?;
        require_known(
            names(&tree.tree_param),
            "num_deleted num_feature num_nodes size_leaf_vector",
        )?;
        if let Some(kind) = tree.split_type.iter().find(|kind| **kind > 1) {
            return Err(ImportError::Unsupported(format!("the `split_type` {kind}")));
        } else if count(&tree.tree_param, "size_leaf_vector")? > Some(1) {
            return Err(ImportError::Unsupported(
                "a model with several outputs".into(),
            ));
        }
    }
    Ok(())
}

fn parse(content: &[u8]) -> Result<File, ImportError> {
    let text = || {
        effortlab_text::encoding::decode_strict(content).filter(|text| text.contains("\"learner\""))
    };
    let json = match content {
        [b'{', b'L', ..] => json::from_binary(content)?,
        _ => json::from_text(&text().ok_or(ImportError::OtherFormat {
            found: import::describe(content),
            expected: "XGBoost's JSON or UBJSON",
            fix: "write that with `model.save_model(\"model.json\")`",
        })?),
    };
    serde_json::from_slice(&json).map_err(damaged)
}

fn count(parameters: &Parameters, name: &str) -> Result<Option<usize>, ImportError> {
    let parsed = parameters.get(name).map(|text| text.parse()).transpose();
    parsed.map_err(|_| damaged(format_args!("`{name}` is no whole number")))
}

/// The link, and the margin before any tree.
fn link_and_base(
    objective: &str,
    parameters: &Parameters,
    version: [u32; 3],
) -> Result<(Link, f32), ImportError> {
    let link = match objective {
        "reg:squarederror"
        | "reg:linear"
        | "reg:squaredlogerror"
        | "reg:absoluteerror"
        | "reg:pseudohubererror"
        | "reg:quantileerror"
        | "reg:expectileerror"
        | "binary:logitraw" => Link::Identity,
        "binary:logistic" | "reg:logistic" => Link::Sigmoid(1.0),
        "count:poisson" | "reg:gamma" | "reg:tweedie" => Link::Exp,
        other => return Err(ImportError::Unsupported(format!("the objective `{other}`"))),
    };
    if count(parameters, "num_target")? > Some(1) || count(parameters, "num_class")? > Some(1) {
        return Err(ImportError::Unsupported(
            "a model with several outputs".into(),
        ));
    }
    let written = parameters
        .get("base_score")
        .map(|text| text.trim_matches(['[', ']']));
    let score: f32 = written
        .and_then(|text| text.parse().ok())
        .unwrap_or(f32::NAN);
    let log_odds = -libm::logf(1.0 / score - 1.0);
    let base = match link {
        Link::Identity if objective == "binary:logitraw" && version < [1, 3, 1] => log_odds,
        Link::Identity | Link::Mean => score,
        Link::Sigmoid(_) => log_odds,
        Link::Exp => libm::logf(score),
    };
    match base.is_finite() {
        true => Ok((link, base)),
        false => Err(damaged("`base_score` does not suit the objective")),
    }
}

impl Tree {
    fn node(&self, at: usize, weight: f32, marker: Option<f32>) -> Option<SourceNode<usize>> {
        let left = *self.left_children.get(at)?;
        let number = *self.split_conditions.get(at)?;
        if left == -1 {
            return Some(SourceNode::Leaf((weight * number?).into()));
        }
        let [left, right] = [left, *self.right_children.get(at)?].map(|child| child as usize);
        let missing_goes_left = self
            .default_left
            .get(at)
            .map(|flag| *flag == 1 || *flag == true)?;
        let (condition, holds_if_missing, children) = if self.split_type.get(at) == Some(&1) {
            let place = self.categories_nodes.binary_search(&at).ok()?;
            let from_start = self
                .categories
                .get(*self.categories_segments.get(place)?..)?;
            let mut codes =
                Box::<[u32]>::from(from_start.get(..*self.categories_sizes.get(place)?)?);
            codes.sort_unstable();
            (Condition::OneOf(codes), !missing_goes_left, [right, left])
        } else {
            let threshold = number?;
            let limit = last_where(|value| (value as f32) < threshold);
            (
                marker.map_or(Condition::AtMost(limit), |marker| {
                    Condition::UnmarkedAtMost(limit, marker)
                }),
                missing_goes_left,
                [left, right],
            )
        };
        let split = Split {
            input: *self.split_indices.get(at)?,
            condition,
            holds_if_missing,
        };
        Some(SourceNode::Split(split, children))
    }
}

impl Categories {
    /// `None` also for text beyond ASCII before version 3.4, which cut it short by counting letters for bytes.
    fn decode(&self, version: [u32; 3]) -> Option<Vec<Json>> {
        let Some(offsets) = &self.offsets else {
            return Some(self.values.clone());
        };
        // Version 3.4 writes them signed.
        let bytes: Vec<u8> = self
            .values
            .iter()
            .map(|byte| Some(byte.as_i64()? as u8))
            .collect::<Option<_>>()?;
        let text = |ends: &[usize]| {
            Some(
                std::str::from_utf8(bytes.get(ends[0]..ends[1])?)
                    .ok()?
                    .into(),
            )
        };
        (bytes.is_ascii() || version >= [3, 4, 0])
            .then(|| offsets.windows(2).map(text).collect())?
    }
}
