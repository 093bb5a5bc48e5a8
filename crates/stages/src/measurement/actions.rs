//! The `actions` output: for each rejected person, the cheapest change that gets them accepted.

use super::people::PeopleTable;
use effortlab_methods::recourse::{Certainty, Norm};
use effortlab_model::Model;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::{Feature, Population};
use effortlab_table::{Column, Table, Value};

/// A row for each change, or one without a feature for a person who has none.
pub fn table(
    model: &Model,
    [people, peers]: [&Population; 2],
    norm: Norm,
    round: Option<i64>,
    context: &Context,
) -> Result<Table, StageError> {
    let accepted = model.chances(people, &model.predict(people)?)?;
    let rows = Vec::from_iter((0..people.len()).filter(|row| accepted[*row] < 1.0));
    let rejected = within_data(people.take(&rows), [people, peers]);
    let (moves, scores) = model.advise(&rejected, norm)?;
    let features = &rejected.roles().features;
    // Each is a person, by their place among the rejected, and a feature that they change.
    let mut changes = Vec::new();
    for person in 0..rows.len() {
        let is_changed = |at: &usize| {
            let [before, after] =
                [rejected.features(), &moves.features].map(|all| all[*at][person]);
            moves.efforts[person].is_some() && before != after && !before.is_nan()
        };
        let own = Vec::from_iter((0..features.len()).filter(is_changed));
        changes.extend(own.is_empty().then_some((person, None)));
        changes.extend(own.into_iter().map(|feature| (person, Some(feature))));
    }
    let found = moves.efforts.iter().flatten().count();
    context.note(
        "actions",
        format!("found for {found} of {} rejected rows", rows.len()),
    );
    super::improvability::note_unfinished("`actions`", &moves.certainty, context);
    let cells = |all: &[Vec<f64>]| {
        let cell = |&(person, at): &(usize, Option<usize>)| {
            at.map_or(Value::Null, |at| raw(&features[at], all[at][person]))
        };
        Column::from_values(&Vec::from_iter(changes.iter().map(cell)))
    };
    let persons = || changes.iter().map(|(person, _)| *person);
    let mut table = PeopleTable::of_rows(
        people,
        &Vec::from_iter(persons().map(|person| rows[person])),
        round,
        &["feature", "from", "to", "effort", "score", "note"],
    );
    table.add(
        "feature",
        Column::texts(
            changes
                .iter()
                .map(|(_, at)| at.map(|at| &features[at].name)),
        ),
    );
    table.add("from", cells(rejected.features()));
    table.add("to", cells(&moves.features));
    table.add(
        "effort",
        Column::floats(persons().map(|person| moves.efforts[person])),
    );
    table.add(
        "score",
        Column::floats(persons().map(|person| moves.efforts[person].map(|_| scores[person]))),
    );
    let note = |person: usize| note(moves.efforts[person].is_some(), moves.certainty[person]);
    table.add("note", Column::texts(persons().map(note)));
    Ok(table.finish()?)
}

/// The same people, whose numbers with a stated range may also move only as far as somebody's in `data` lie.
fn within_data(mut people: Population, data: [&Population; 2]) -> Population {
    for (at, feature) in people.roles().features.clone().iter().enumerate() {
        let own = data
            .iter()
            .filter_map(|people| Some(people.feature(people.roles().feature(&feature.name).ok()?)));
        let values = own.flatten().copied();
        let range = [values.clone().reduce(f64::min), values.reduce(f64::max)];
        let has_range = people.roles().data_ranges.contains_key(&feature.name);
        if let ([Some(min), Some(max)], None, false) = (range, feature.levels(), has_range) {
            people.narrow_moves(at, min, max);
        }
    }
    people
}

fn raw(feature: &Feature, coded: f64) -> Value {
    match feature.levels() {
        Some(levels) => levels[coded as usize].clone(),
        None => Value::Float(coded),
    }
}

fn note(is_found: bool, certainty: Certainty) -> Option<String> {
    Some(match (is_found, certainty) {
        (true, Certainty::Exact) => return None,
        (false, Certainty::Exact) => {
            "no allowed change within the data's range gets this person accepted".into()
        }
        (true, Certainty::Heuristic) => "from a search that may miss a cheaper change".into(),
        (false, Certainty::Heuristic) => "none was found, by a search that may miss one".into(),
        (_, Certainty::Unfinished { least_effort }) => format!(
            "the search reached `max_nodes`; no change with an effort of {least_effort} or less is enough"
        ),
    })
}
