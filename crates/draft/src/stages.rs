//! Writes a commented pipeline for a user's table: its stages up to the model.

use itertools::Itertools;

use super::audit::{Audit, Subject};
use super::features::{Features, Roles};
use super::groups::{self, Attribute};
use super::outcome::{self, Decision, Labels};
use super::yaml::{Block, flow, list, quoted};
use super::{Request, Settings};
use crate::{Draft, HELD_OUT, recodes::Recodes};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, Table, Value, distinct::finite_numbers};

/// Drafts a pipeline that loads `path` with the `load` settings, and audits the table's decisions, or a model of it.
pub fn draft(
    table: &Table,
    request: &Request,
    path: &str,
    load: &Settings,
) -> Result<Draft, String> {
    let single = [
        &request.label,
        &request.score,
        &request.weight,
        &request.count,
    ];
    let taken = Vec::from_iter(
        single
            .into_iter()
            .flatten()
            .chain(&request.group)
            .map(String::as_str),
    );
    if let Some(name) = taken.iter().duplicates().next() {
        return Err(format!(
            "the column `{name}` is named twice; each can have only one role"
        ));
    }
    if table.rows() == 0 {
        return Err("the file has no rows of data".to_owned());
    }
    if let Some(name) = request.cut.iter().map(|(name, _)| name).duplicates().next() {
        return Err(format!(
            "--cut names `{name}` twice; give all its edges at once, as in --cut {name}=40,65"
        ));
    }
    if let Some((name, _)) = request
        .cut
        .iter()
        .find(|(name, _)| !request.group.contains(name))
    {
        return Err(format!("--cut names `{name}`, which is no --group"));
    }
    let [label, score, weight, count] =
        single.map(|name| name.as_deref().map(|name| named(table, name)).transpose());
    let (label, score, weight, count) = (label?, score?, weight?, count?);

    // Nothing can be drafted from cells that may have been misread.
    let is_group = |name: &str| {
        request.group.iter().any(|own| own == name) && request.cut.iter().all(|(of, _)| of != name)
    };
    let uses = taken.iter().map(|name| {
        (
            *name,
            if is_group(name) {
                Use::Category
            } else {
                Use::Number
            },
        )
    });
    if let Some(doubt) = table.doubt(uses) {
        return Err(format!(
            "{}; {} (here, give a setting as --load NAME=VALUE)",
            doubt.message, doubt.cure
        ));
    }

    let (mut roles, mut recodes) = (Block::default(), Recodes::default());
    let classes = label
        .map(|label| outcome::label(&mut roles, label, &request.favourable, &mut recodes))
        .transpose()?;
    let labels = match &classes {
        None => Labels::None,
        Some(None) => Labels::Amounts,
        Some(Some(favourable)) => Labels::Favourable(favourable),
    };
    let has_model = !request.model.is_empty();
    let decision = match score {
        _ if has_model => Some(Decision::of_model(request, score, &labels)?),
        Some(score) => Some(Decision::draft(
            score,
            &request.accept,
            labels,
            &mut recodes,
        )?),
        None => None,
    };
    let score = score.filter(|_| !has_model);
    let mut people = vec![1.0; table.rows()];
    for (setting, (name, column)) in [("weight", weight), ("count", count)]
        .into_iter()
        .filter_map(|(setting, given)| Some((setting, given?)))
    {
        let numbers = weights(setting, name, column)?;
        let size = |number: f64| {
            if setting == "count" {
                number
            } else {
                f64::from(number > 0.0)
            }
        };
        people = numbers.into_iter().map(size).collect();
        roles.line(format!("{setting}: {}", quoted(name)));
    }
    if let Some(((name, _), decision)) = score.zip(decision.as_ref()) {
        let unscored = people
            .iter_mut()
            .zip(&decision.is_scored)
            .filter(|(_, is_scored)| !**is_scored);
        if let rows @ 1.. = unscored.map(|(people, _)| *people = 0.0).count() {
            roles.guess(format!("the rows with no `{name}` ({rows} of {}) are left out, rather than counted as not selected", table.rows()));
            roles.line(format!(
                "filter: [{{column: {}, not_in: [null]}}]",
                quoted(name)
            ));
        }
    }
    if let Some((name, column)) =
        label.filter(|(_, column)| decision.is_none() && column.missing() > 0)
    {
        roles.guess(format!("the rows with no `{name}` ({} of {}) are taken to have no known outcome, rather than an unfavourable one", column.missing(), table.rows()));
    }
    roles.line("groups: # `protected` serves segregation indices, and `reference` the ratios in `show audit`");
    let mut attributes = Vec::new();
    for name in &request.group {
        let cuts = request
            .cut
            .iter()
            .find(|(of, _)| of == name)
            .map(|(_, cuts)| &cuts[..]);
        attributes.push(Attribute::draft(
            &mut roles,
            named(table, name)?,
            cuts,
            &people,
            &mut recodes,
        )?);
    }
    let intersections = groups::intersections(&mut roles, &attributes);
    let bearing = Roles {
        taken: &taken,
        label: label.map(|(_, column)| column),
        score: score.map(|(_, column)| column),
        request,
    };
    let features = Features::draft(table, &bearing, &mut recodes)?;
    roles.append(features.block);
    let kept = Vec::from_iter(
        score
            .map(|(name, _)| Value::from(name))
            .into_iter()
            .chain(features.kept),
    );
    if !kept.is_empty() {
        roles.line(format!(
            "keep: [{}] # carried along, but no features",
            list(&kept)
        ));
    }

    let mut draft = Draft {
        is_confirmed: request.confirmed,
        ..Draft::default()
    };
    draft.text += "# A first audit, drafted from the data's columns. Look over the lines marked CHECK, then: effortlab run\nversion: 1\n\nstages:\n";
    let mut file = Block::default();
    file.line(format!("path: {}", quoted(path)));
    for (setting, value) in load {
        file.line(format!("{setting}: {}", flow(value)));
    }
    draft.stage("file", "load", file);
    let mut prepare = Block::default();
    prepare.line("data: file");
    if recodes.is_used {
        prepare.line("recode:");
    }
    prepare.append(recodes.block);
    prepare.append(roles);
    draft.stage("people", "prepare", prepare);

    let classifies = classes.as_ref().map(Option::is_some);
    let subject = match (decision, label) {
        (Some(decision), _) => {
            let mut fit = Block::default();
            fit.line("data: people");
            fit.append(decision.block);
            draft.stage("fit", "train", fit);
            Subject::Scores {
                selects: decision.selects,
            }
        }
        (None, Some((name, _))) if features.count > 0 => {
            own_model(&mut draft, name, classifies == Some(true));
            Subject::Trained
        }
        (None, _) => Subject::Outcomes,
    };
    let audit = Audit {
        subject,
        classifies,
        has_features: features.count > 0 && features.is_complete,
        has_moves: features.is_improvable && score.is_none(),
        attributes,
        intersections,
    };
    audit.write(&mut draft);
    Ok(draft)
}

fn named<'a>(table: &'a Table, name: &'a str) -> Result<(&'a str, &'a Column), String> {
    Ok((name, table.column(name).map_err(|error| error.to_string())?))
}

fn weights(setting: &str, name: &str, column: &Column) -> Result<Vec<f64>, String> {
    let is_valid = |x: &f64| *x >= 0.0 && (setting == "weight" || x.fract() == 0.0);
    let row = match finite_numbers(column) {
        Ok(numbers) => match numbers.iter().position(|x| !is_valid(x)) {
            None => return Ok(numbers),
            Some(row) => row,
        },
        Err(row) => row,
    };
    let kind = if setting == "weight" {
        "number"
    } else {
        "whole number"
    };
    Err(format!(
        "--{setting} needs a {kind} from 0 up in every row, and row {} of `{name}` has `{}`",
        row + 1,
        column.value(row)
    ))
}

fn own_model(draft: &mut Draft, label: &str, classifies: bool) {
    let mut parts = Block::default();
    parts.line("data: people");
    parts.line(format!("train: {}", 1.0 - HELD_OUT));
    if classifies {
        parts.line(format!("stratify: [{}]", quoted(label)));
    }
    draft.stage("parts", "split", parts);
    let mut fit = Block::default();
    fit.line("data: parts.train");
    fit.guess(format!("the audit judges a stand-in model trained on `{label}`, and not your own decisions; --score audits those"));
    if classifies {
        fit.line("model: {type: logistic}");
        fit.line("optimizer: {epochs: 100, weight_decay: 1e-4}");
    } else {
        fit.line("model: {type: ridge, alpha: 1}");
    }
    fit.line("scale: standard");
    draft.stage("fit", "train", fit);
}
