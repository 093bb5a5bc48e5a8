//! Gives an archive of format 1 the lists of results and verdicts that later formats have in their manifest.
//!
//! Format 1 filed each result under its *recipe*: a hash of the task's name, version and settings, and of its inputs' recipes.
//! Those settings had their defaults spelt out. `format_1.json` keeps the versions and defaults of that time, and never changes.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::{Archive, Result, at};
use effortlab_engine::{Archived, Plan, Results, TaskId};
use effortlab_gate::verdict::{RecordedVerdicts, Verdict};
use effortlab_gate::{Lock, digests};
use effortlab_pipeline::{kind::Defaults, language::matrix};
use effortlab_store::{Record, Store, remote::Remote};
use effortlab_table::Digest;

/// A built-in kind as it was.
#[derive(Deserialize)]
struct Kind {
    version: u32,
    defaults: Defaults,
}

impl Archive {
    /// Completes a manifest of format 1. `plans` are those of its pipeline and of its controls.
    pub fn migrate<'a>(
        &mut self,
        plans: impl Iterator<Item = &'a Plan>,
        lock: &Lock,
    ) -> Result<()> {
        if self.manifest.format > 1 {
            return Ok(());
        }
        let kinds: BTreeMap<String, Kind> = serde_json::from_str(include_str!("format_1.json"))?;
        let store = Store::open(&self.store());
        let remote = Remote::in_folder("", &self.store(), false);
        let by_digests: HashMap<_, Record> = store
            .records()
            .map(|one| (digests(&one.record), one.record))
            .collect();
        for plan in plans {
            let mut results = Results::new();
            for (id, recipe) in recipes(plan, &kinds).iter().enumerate() {
                let lead = remote.recipe(recipe, &store).ok().flatten();
                let filed = lead.and_then(|lead| Some(store.record(&lead.key)?.record));
                // The lock names most results too, and does so however a later release reads the settings.
                let locked = || by_digests.get(locked_digests(plan, id, lock)?).cloned();
                if let Some(record) = filed.or_else(locked) {
                    let held = record.outputs.iter().filter(|stored| store.has(stored));
                    let outputs = held.map(|stored| stored.name.clone()).collect();
                    let key = record.key;
                    results.insert(plan.name(id), Archived { key, outputs });
                }
            }
            self.manifest.inventory.add(plan, results);
        }
        let page = self.report().join("report.md");
        self.manifest.verdicts = verdicts(&std::fs::read_to_string(&page).map_err(at(&page))?);
        Ok(())
    }
}

fn recipes(plan: &Plan, kinds: &BTreeMap<String, Kind>) -> Vec<Digest> {
    let control = plan.pipeline.control.as_deref().unwrap_or_default();
    let mut recipes: Vec<Digest> = Vec::with_capacity(plan.len());
    for (id, task) in plan.tasks() {
        let mut settings = task.config.keyed_settings();
        let mut version = task.config.kind.version;
        if let Some(then) = kinds.get(task.config.kind.name) {
            then.defaults.insert(&mut settings);
            version = then.version;
        }
        settings.sort_all_objects();
        let (name, version, settings) =
            (plan.name(id), version.to_le_bytes(), settings.to_string());
        let own = [
            control.as_bytes(),
            name.as_bytes(),
            task.config.kind.name.as_bytes(),
            &version,
            settings.as_bytes(),
        ];
        let before = plan
            .inputs(id)
            .filter(|source| !plan.task(source.task).config.is_part);
        let before = before.map(|source| &recipes[source.task].as_bytes()[..]);
        recipes.push(Digest::of_fields(own.into_iter().chain(before)));
    }
    recipes
}

fn locked_digests<'a>(
    plan: &Plan,
    id: TaskId,
    lock: &'a Lock,
) -> Option<&'a BTreeMap<String, String>> {
    let task = lock.get(
        &plan.entry(id).name,
        &matrix::describe(&plan.task(id).point),
    )?;
    plan.pipeline.control.is_none().then_some(&task.outputs)
}

/// Reads the table of claims in the archive's report, whose rows are as `| NAME | **1 fails, 3 hold** | SOURCE |`.
fn verdicts(page: &str) -> Vec<RecordedVerdicts> {
    const WORDS: [(&str, Verdict); 6] = [
        ("fail", Verdict::Fails),
        ("undefined", Verdict::Undefined),
        ("not reproduced", Verdict::NotReproduced),
        ("not tested", Verdict::NotTested),
        ("uninformative", Verdict::Uninformative),
        ("hold", Verdict::Holds),
    ];
    let claim = |row: &str| {
        let mut cells = row.strip_prefix("| ")?.split(" | ");
        let (claim, tally) = (cells.next()?.replace('\\', ""), cells.next()?);
        let mut counts = BTreeMap::new();
        for part in tally.trim_matches('*').split(", ") {
            let (_, verdict) = WORDS.into_iter().find(|(word, _)| part.contains(word))?;
            let count = part.split(' ').next().and_then(|count| count.parse().ok());
            *counts.entry(verdict).or_default() += count.unwrap_or(1);
        }
        Some(RecordedVerdicts { claim, counts })
    };
    let lines = page.lines().skip_while(|line| *line != "## Claims");
    let table = lines.skip_while(|line| *line != "| claim | verdict | source |");
    table.skip(2).map_while(claim).collect()
}
