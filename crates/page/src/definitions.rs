//! The outcome and the cut-off in words. They are read from the settings that ran, so an edit cannot leave them stale.

use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::Value as Json;

use effortlab_engine::{Plan, TaskId};
use effortlab_gate::settings;

const BOUNDS: [(&str, &str); 4] = [
    ("above", "above"),
    ("at_least", "at least"),
    ("below", "below"),
    ("at_most", "at most"),
];

/// A sentence for each different label, weighting and decision rule behind a report that asks for them.
pub fn of(plan: &Plan) -> Vec<String> {
    let asks =
        |id: &TaskId| plan.task(*id).config.is_report() && read(plan, *id)["definitions"] == true;
    let reports = Vec::from_iter((0..plan.len()).filter(asks));
    let needed = plan.needed_for(&reports);
    let mut sentences = IndexSet::new();
    let models = plan
        .tasks()
        .filter(|(id, task)| needed[*id] && task.config.kind.name == "train");
    let rules =
        Vec::from_iter(models.map(|(id, _)| (id, read(plan, id)["model"]["accept"].clone())));
    let selects_low = (rules.iter()).any(|(_, rule)| {
        ["below", "at_most", "lowest_share"]
            .iter()
            .any(|key| rule[key].is_number())
    });
    let challengers = plan
        .tasks()
        .flat_map(|(_, task)| &task.inputs)
        .filter(|(port, _)| port == "versus");
    let challengers = Vec::from_iter(challengers.map(|(_, input)| input.task));
    let differ =
        !challengers.is_empty() && !rules.iter().map(|(id, _)| decision(plan, *id)).all_equal();
    for (id, task) in plan.tasks().filter(|(id, _)| needed[*id]) {
        match task.config.kind.name {
            "prepare" => {
                let settings = read(plan, id);
                sentences.extend(outcome(&settings["label"], selects_low));
                sentences.extend(left_out(&settings));
                sentences.extend(
                    settings["weight"].as_str().map(|column| {
                        format!("Rates are weighted by “{column}”; sizes count rows.")
                    }),
                );
                sentences.extend(settings["count"].as_str().map(|column| {
                    format!("Each row stands for the number of people in “{column}”.")
                }));
            }
            "train" => sentences.extend(decision(plan, id).map(|sentence| match differ {
                true => format!(
                    "The {} model: {sentence}",
                    if challengers.contains(&id) {
                        "second"
                    } else {
                        "first"
                    }
                ),
                false => sentence,
            })),
            "evaluate"
                if read(plan, id)["reference"] == "highest" && has_unnamed_reference(plan, id) =>
            {
                sentences.insert("Where no reference group was named, it is the one whose rate is most surely the highest.".to_owned());
            }
            _ => {}
        }
    }
    sentences.into_iter().collect()
}

fn read(plan: &Plan, id: TaskId) -> Json {
    plan.task(id).config.full_settings()
}

fn has_unnamed_reference(plan: &Plan, id: TaskId) -> bool {
    let data = plan.task(id).inputs.iter().find(|(port, _)| port == "data");
    let prepare = data.and_then(|(_, input)| prepared_by(plan, input.task));
    prepare.is_some_and(|prepare| {
        attributes(&read(plan, prepare))
            .any(|(_, own)| own["reference"].is_null() && own["of"].is_null())
    })
}

/// Each attribute's name and settings.
fn attributes(prepare: &Json) -> impl Iterator<Item = (&str, &Json)> {
    let pairs = prepare["groups"].as_array().into_iter().flatten();
    pairs.filter_map(|pair| Some((pair[0].as_str()?, &pair[1])))
}

/// A sentence on the rows that are filtered out, and one on each attribute's unjudged groups.
fn left_out(prepare: &Json) -> Vec<String> {
    let filters = prepare["filter"].as_array().into_iter().flatten();
    let columns = filters
        .filter_map(|filter| filter["column"].as_str())
        .unique()
        .map(|column| format!("“{column}”"))
        .join(" and ");
    let filtered =
        (!columns.is_empty()).then(|| format!("Some rows are left out, by their {columns}."));
    let unjudged = attributes(prepare).filter_map(|(name, own)| {
        let groups = own["unjudged"]
            .as_array()?
            .iter()
            .map(|group| format!("“{}”", settings::text(group)))
            .join(", ");
        Some(format!("Shown but not judged in {name}: {groups}."))
    });
    filtered.into_iter().chain(unjudged).collect()
}

fn outcome(label: &Json, selects_low: bool) -> Option<String> {
    let column = label["column"].as_str()?;
    let condition = match &label["favourable"] {
        Json::Array(values) => Some(values.iter().map(settings::text).join(" or ")),
        _ => bounds(label),
    };
    Some(match condition {
        Some(condition) => format!("The outcome is favourable where “{column}” is {condition}."),
        None if selects_low => format!("The outcome is “{column}”."),
        None => format!("The outcome is “{column}”, and higher is better."),
    })
}

/// "at least 0.5", if `rule` has a bound.
fn bounds(rule: &Json) -> Option<String> {
    let phrase = |(key, words)| Some(format!("{words} {}", rule[key].as_f64()?));
    Some(BOUNDS.into_iter().filter_map(phrase).join(" and ")).filter(|text| !text.is_empty())
}

fn decision(plan: &Plan, id: TaskId) -> Option<String> {
    let model = &read(plan, id)["model"];
    let (family, rule) = (model["type"].as_str()?, &model["accept"]);
    let condition = bounds(rule).or_else(|| {
        let ends = [("share", "highest"), ("lowest_share", "lowest")];
        ends.into_iter().find_map(|(key, end)| {
            let percent = (rule[key].as_f64()? * 1e8).round() / 1e6;
            Some(format!("among the {end} {percent}%"))
        })
    });
    let data = plan
        .dependencies(id)
        .next()
        .and_then(|input| prepared_by(plan, input));
    let data = data.map(|prepare| read(plan, prepare)).unwrap_or_default();
    Some(match (model["column"].as_str(), condition) {
        (Some(column), Some(condition)) => {
            let condition = recoded(&data["recode"][column], rule).unwrap_or(condition);
            format!("A person is selected where “{column}” is {condition}.")
        }
        (Some(column), None) => format!("The predictions are those in “{column}”."),
        (None, Some(condition)) => {
            format!("A person is selected where the model's score is {condition}.")
        }
        // Only a model that was made elsewhere has this setting.
        (None, None) if model.get("accept").is_some() => return None,
        (None, None) => {
            let selects =
                data["label"]["favourable"].is_array() || bounds(&data["label"]).is_some();
            let rule = if selects {
                " It selects a person whom it gives a chance of at least 50% of the favourable outcome."
            } else {
                ""
            };
            format!(
                "The model is one that was trained here on these data ({family}), so its results are not anybody's real decisions.{rule}"
            )
        }
    })
}

/// The nearest `prepare` task at or before `id`, along the first inputs.
fn prepared_by(plan: &Plan, id: TaskId) -> Option<TaskId> {
    let first_input = |id: &TaskId| Some(plan.task(*id).inputs.first()?.1.task);
    std::iter::successors(Some(id), first_input)
        .find(|id| plan.task(*id).config.kind.name == "prepare")
}

/// "yes or hired": the file's own values that are selected, if `recode` makes decisions of them by giving each 0 or 1.
fn recoded(recode: &Json, rule: &Json) -> Option<String> {
    let values = recode.as_object()?;
    let is_decision =
        values.values().all(|new| *new == 0 || *new == 1) && values.values().any(|new| *new == 0);
    let selected = values
        .iter()
        .filter(|(_, new)| **new == 1)
        .map(|(old, _)| old)
        .join(" or ");
    (is_decision && rule["at_least"] == 1.0 && !selected.is_empty()).then_some(selected)
}
