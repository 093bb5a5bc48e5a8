//! XGBoost's JSON models, from version 1.0 on.
//!
//! XGBoost rounds each input to a 32-bit float, goes left if that is below the threshold, and adds leaves in 32 bits.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::import::{self, ImportError, Imported, Input, damaged};
use effortlab_methods::trees::{Condition, Ensemble, Link, SourceNode, Split};
use effortlab_numeric::bisect::last_where;

#[derive(Deserialize)]
struct File {
    learner: Learner,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: HashMap<String, String>,
    #[serde(default)]
    feature_names: Vec<String>,
    #[serde(default)]
    feature_types: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: HashMap<String, String>,
    objective: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Booster {
    name: String,
    #[serde(default)]
    model: Trees,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Trees {
    gbtree_model_param: HashMap<String, String>,
    trees: Vec<Tree>,
    cats: Encodings,
}

/// Written from version 3.1 on.
#[derive(Default, Deserialize)]
struct Encodings {
    enc: Vec<Categories>,
}

#[derive(Deserialize)]
struct Categories {
    /// Where each text starts among `values`, which are then bytes.
    offsets: Option<Vec<usize>>,
    values: Vec<Json>,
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
}

/// Reads a model. Unless `iterations` is given, one that was stopped early ends at its best iteration.
pub fn read(content: &[u8], iterations: Option<usize>) -> Result<Imported, ImportError> {
    let learner = parse(content)?;
    let Booster { name, model } = &learner.gradient_booster;
    if name != "gbtree" {
        return Err(ImportError::Unsupported(format!("the booster `{name}`")));
    }
    let parameters = &learner.learner_model_param;
    let (link, base) = link_and_base(&learner.objective.name, parameters)?;
    let width = count(parameters, "num_feature")?.unwrap_or(0);
    // A file of a few bytes could otherwise ask for gigabytes.
    if !(1..=1 << 20).contains(&width) || ![0, width].contains(&learner.feature_names.len()) {
        return Err(damaged("`num_feature` does not fit its features"));
    }
    if count(&model.gbtree_model_param, "num_trees")? != Some(model.trees.len()) {
        return Err(damaged("`num_trees` is not the number of its trees"));
    }
    let per_iteration =
        count(&model.gbtree_model_param, "num_parallel_tree")?.map_or(1, |n| n.max(1));
    let total = model.trees.len() / per_iteration;
    let best = count(&learner.attributes, "best_iteration")?.filter(|best| *best < total);
    let used = import::iterations(iterations.or(best.map(|best| best + 1)), total)?;
    let mut ensemble = Ensemble::new(width);
    ensemble.base = base.into();
    ensemble.link = link;
    ensemble.is_single_precision = true;
    for tree in &model.trees[..used * per_iteration] {
        ensemble.add_tree(0, tree.left_children.len(), |at| tree.node(at))?;
    }
    let input = |at: usize| Input {
        name: learner.feature_names.get(at).cloned(),
        is_categorical: learner
            .feature_types
            .get(at)
            .is_some_and(|kind| kind == "c"),
        categories: model.cats.enc.get(at).and_then(Categories::decode),
    };
    Ok(Imported {
        ensemble,
        inputs: (0..width).map(input).collect(),
        pandas_categories: Vec::new(),
        iterations: [used, total],
    })
}

fn parse(content: &[u8]) -> Result<Learner, ImportError> {
    let text = effortlab_text::encoding::decode_strict(content)
        .filter(|text| text.contains("\"learner\""));
    let text = text.ok_or(ImportError::OtherFormat {
        found: import::describe(content),
        expected: "XGBoost's JSON",
        fix: "write that with `model.save_model(\"model.json\")`",
    })?;
    // Version 2 writes NaN, which JSON lacks, for the threshold of a categorical split.
    let text = text.replace("NaN,", "null,").replace("NaN]", "null]");
    let file: File = serde_json::from_str(&text).map_err(damaged)?;
    Ok(file.learner)
}

fn count(parameters: &HashMap<String, String>, name: &str) -> Result<Option<usize>, ImportError> {
    let parsed = parameters.get(name).map(|text| text.parse()).transpose();
    parsed.map_err(|_| damaged(format_args!("`{name}` is no whole number")))
}

/// The link, and the margin before any tree.
fn link_and_base(
    objective: &str,
    parameters: &HashMap<String, String>,
) -> Result<(Link, f32), ImportError> {
    let link = match objective {
        "reg:squarederror"
        | "reg:linear"
        | "reg:squaredlogerror"
        | "reg:absoluteerror"
        | "reg:pseudohubererror"
        | "reg:quantileerror"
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
    let base = match link {
        Link::Identity => score,
        Link::Sigmoid(_) => -libm::logf(1.0 / score - 1.0),
        Link::Exp => libm::logf(score),
    };
    match base.is_finite() {
        true => Ok((link, base)),
        false => Err(damaged("`base_score` does not suit the objective")),
    }
}

impl Tree {
    fn node(&self, at: usize) -> Option<SourceNode<usize>> {
        let left = *self.left_children.get(at)?;
        let number = *self.split_conditions.get(at)?;
        if left == -1 {
            return Some(SourceNode::Leaf(number?.into()));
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
            (Condition::AtMost(limit), missing_goes_left, [left, right])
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
    /// `None` also for text beyond ASCII, which version 3.2 cuts short as it counts letters for bytes.
    fn decode(&self) -> Option<Vec<Json>> {
        let letter = |byte: &Json| {
            u8::try_from(byte.as_u64()?)
                .ok()
                .filter(u8::is_ascii)
                .map(char::from)
        };
        let text = |ends: &[usize]| {
            let letters = self.values.get(ends[0]..ends[1])?.iter().map(letter);
            letters.collect::<Option<String>>().map(Json::from)
        };
        let categories = match &self.offsets {
            Some(offsets) if offsets.is_sorted() => {
                offsets.windows(2).map(text).collect::<Option<_>>()?
            }
            Some(_) => return None,
            None => self.values.clone(),
        };
        Some(categories).filter(|categories| !categories.is_empty())
    }
}
