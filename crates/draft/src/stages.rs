//! Writes a commented pipeline for a user's table: its stages up to the model.

use itertools::Itertools;

use super::audit::{Audit, Subject};
use super::features::{Features, Roles};
use super::groups::{self, Attribute};
use super::outcome::{self, Decision, Labels};
use super::yaml::{Block, flow, list, quoted};
use super::{Request, Settings};
use crate::{Draft, HELD_OUT, recodes::Recodes, stated};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, Table, Value, distinct::finite_numbers};

/// Drafts a pipeline that loads `path` with the `load` settings, and audits the table's decisions, or a model of it.
pub fn draft(
    table: &Table,
    request: &Request,
    path: &str,
    load: &Settings,
) -> Result<Draft, String> {
    let (table, group_columns) = (&request.narrowed(table)?, request.group_columns());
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
            .map(String::as_str)
            .chain(group_columns.iter().copied().unique()),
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
        .find(|(name, _)| !group_columns.contains(&name.as_str()))
    {
        return Err(format!("--cut names `{name}`, which is no --group"));
    }
    let [label, score, weight, count] =
        single.map(|name| name.as_deref().map(|name| named(table, name)).transpose());
    let (label, score, weight, count) = (label?, score?, weight?, count?);

    // Nothing can be drafted from cells that may have been misread.
    let is_group =
        |name: &str| group_columns.contains(&name) && request.cut.iter().all(|(of, _)| of != name);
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
        .map(|label| match request.prepare.get("label") {
            Some(stated) => Request::stated_classes(table, stated),
            None => outcome::label(&mut roles, label, &request.favourable, &mut recodes),
        })
        .transpose()?;
    let labels = match &classes {
        None => Labels::None,
        Some(None) => Labels::Amounts,
        Some(Some(favourable)) => Labels::Favourable(favourable),
    };
    let has_model = !request.model.is_empty();
    if !request.versus.is_empty() && !has_model && score.is_none() {
        return Err("--versus needs --score or --model to compare with".to_owned());
    }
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
    let mut filters = Vec::from_iter(stated::items(&request.prepare, "filter").iter().map(flow));
    if let Some(((name, _), decision)) = score.zip(decision.as_ref()) {
        let unscored = people
            .iter_mut()
            .zip(&decision.is_scored)
            .filter(|(_, is_scored)| !**is_scored);
        if let rows @ 1.. = unscored.map(|(people, _)| *people = 0.0).count() {
            roles.guess(format!("the rows with no `{name}` ({rows} of {}) are left out, rather than counted as not selected", table.rows()));
            filters.push(format!("{{column: {}, not_in: [null]}}", quoted(name)));
        }
    }
    if let Some((name, column)) =
        label.filter(|(_, column)| decision.is_none() && column.missing() > 0)
    {
        roles.guess(format!("the rows with no `{name}` ({} of {}) are taken to have no known outcome, rather than an unfavourable one", column.missing(), table.rows()));
    }
    if !filters.is_empty() {
        roles.line(format!("filter: [{}]", filters.join(", ")));
    }
    roles.line("groups: # `reference: NAME` chooses the group that the others are compared with");
    let (mut divided, mut columns) = (Vec::new(), group_columns.iter());
    for (name, settings) in &request.group {
        if settings.contains_key("of") {
            roles.line(format!(
                "  {}: {}",
                quoted(name),
                flow(&settings.clone().into())
            ));
        } else if let Some(column) = columns.next() {
            let cuts = request
                .cut
                .iter()
                .find(|(of, _)| of == name)
                .map(|(_, cuts)| &cuts[..]);
            let column = named(table, column)?.1;
            divided.push(Attribute::draft(
                &mut roles,
                (name, column),
                (settings, cuts),
                &people,
                &mut recodes,
            )?);
        }
    }
    let attributes = Vec::from_iter(request.group.iter().map(|(name, _)| name.clone()));
    let intersections = groups::intersections(&mut roles, &divided, &attributes);
    let wanted = [
        (&request.prepare, "keep"),
        (&request.evaluate, "by"),
        (&request.evaluate, "adjust"),
        (&request.versus, "column"),
    ];
    let wanted = wanted
        .map(|(settings, name)| stated::columns(settings, name))
        .concat();
    for name in wanted
        .iter()
        .filter(|name| !attributes.iter().any(|own| own == *name))
    {
        named(table, name)?;
    }
    let bearing = Roles {
        taken: &taken,
        wanted: &wanted,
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
    let own_recodes = request
        .prepare
        .get("recode")
        .and_then(|recodes| recodes.as_object());
    if recodes.is_used || own_recodes.is_some() {
        prepare.line("recode:");
    }
    for (column, values) in own_recodes.into_iter().flatten() {
        prepare.line(format!("  {}: {}", quoted(column), flow(values)));
    }
    prepare.append(recodes.block);
    for (name, value) in request
        .prepare
        .iter()
        .filter(|(name, _)| !["recode", "filter", "keep"].contains(&name.as_str()))
    {
        prepare.line(format!("{}: {}", quoted(name), flow(value)));
    }
    prepare.append(roles);
    draft.stage("people", "prepare", prepare);

    let classifies = classes.as_ref().map(Option::is_some);
    let subject = match (decision, label) {
        (Some(decision), _) => {
            let mut fit = Block::default();
            fit.line("data: people");
            fit.append(credit(request, 0));
            fit.append(decision.block);
            draft.stage("fit", "train", fit);
            if !request.versus.is_empty() {
                let mut challenger = credit(request, 1);
                challenger.line("data: people");
                challenger.line("model:");
                for (name, value) in &request.versus {
                    challenger.line(format!("  {}: {}", quoted(name), flow(value)));
                }
                if let Some(rule) = decision
                    .rule
                    .filter(|_| !request.versus.contains_key("accept"))
                {
                    challenger.line(format!("  accept: {{{rule}}}"));
                }
                draft.stage("challenger", "train", challenger);
            }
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
        request,
        subject,
        classifies,
        has_effort: features.has_effort && features.is_complete,
        has_moves: features.is_improvable && score.is_none(),
        attributes,
        intersections,
    };
    audit.write(&mut draft);
    Ok(draft)
}

/// What the user says that a model is, for its stage's provenance.
fn credit(request: &Request, model: usize) -> Block {
    let mut block = Block::default();
    if let Some((name, description)) = request
        .describe
        .get(model)
        .filter(|(_, text)| !text.is_empty())
    {
        block.line(format!(
            "credit: {}",
            quoted(&format!("{name} is {description}"))
        ));
    }
    block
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
