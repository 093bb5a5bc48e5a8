//! A pipeline file with its includes: params resolved, stages and claims still as written.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::params::target;
use super::{
    Binding, Document, Fault, Faults, Node, Scope, controls, limits, params::Params, unused,
};
use super::{Overrides, name::check_name};
use effortlab_doubt::{Allow, DoubtName, Standing};
use effortlab_table::Value;
use effortlab_text::suggest;

const KEYS: [&str; 9] = [
    "version", "requires", "params", "profiles", "controls", "include", "stages", "claims", "lock",
];

/// One reading of one file: the pipeline itself, or an include with the params passed to it.
#[derive(Debug)]
struct Unit {
    /// What its stages' names start with, such as `german/`.
    prefix: String,
    params: BTreeMap<String, Node>,
}

/// A stage or a claim, as written.
#[derive(Clone, Debug)]
pub struct Entry {
    /// A stage's full name; empty for a claim.
    pub name: String,
    /// Where it starts.
    pub head: Node,
    pub node: Node,
    /// As in [`Overrides`].
    pub is_old_archive: bool,
    unit: Arc<Unit>,
}

impl Entry {
    /// What `$` sees in this entry at a point.
    pub fn scope<'a>(&'a self, point: &'a [Arc<Binding>]) -> Scope<'a> {
        Scope {
            params: &self.unit.params,
            point,
        }
    }
}

/// A whole pipeline.
#[derive(Debug)]
pub struct Pipeline {
    /// The file, as the user named it.
    pub path: PathBuf,
    /// That file, and those that it includes.
    pub files: Vec<PathBuf>,
    pub overrides: Overrides,
    /// The main file's params, after the profile and `--set`.
    pub params: BTreeMap<String, Node>,
    /// Included stages first, each file's in the order written.
    pub stages: Vec<Entry>,
    pub claims: Vec<Entry>,
    /// The main file's `lock` settings.
    pub lock: Option<Node>,
    /// The names of the controls of all its files.
    pub controls: Vec<Node>,
    /// The control that it is read under, if any.
    pub control: Option<String>,
    /// A fault for each param or section that has no effect. Those with a name are doubts, and the others notes.
    pub unused: Vec<Fault>,
    by_name: HashMap<String, usize>,
}

impl Pipeline {
    /// Reads a pipeline. Faults that leave something to check go to `faults`, and the reading goes on.
    pub fn open(path: &Path, overrides: &Overrides, faults: &mut Faults) -> Result<Self, Fault> {
        Self::read(path, overrides, None, faults)
    }

    /// The same pipeline with the params of one of its controls.
    pub fn under_control(&self, name: &str, faults: &mut Faults) -> Result<Self, Fault> {
        Self::read(&self.path, &self.overrides, Some(name), faults)
    }

    fn read(
        path: &Path,
        overrides: &Overrides,
        control: Option<&str>,
        faults: &mut Faults,
    ) -> Result<Self, Fault> {
        let file = read_file(path, faults)?;
        let mut params = Params::declared(&file, faults);
        apply_profile(&file, overrides.profile.as_deref(), &mut params, faults);
        params.set_all(&overrides.set, faults);
        let profile = overrides
            .profile
            .as_ref()
            .and_then(|name| file.get("profiles")?.get(name));
        let mut given = unused::given_by(profile, "the profile");
        given.extend(overrides.set.iter().map(|one| (target(one), "`--set`")));
        let unused = unused::params(&file, &params, &given);
        let controls = controls::apply(&file, control, &mut params, faults);
        let unit = Arc::new(Unit {
            prefix: String::new(),
            params: params.resolve(faults),
        });
        let scope = Scope::of(&unit.params);
        let mut pipeline = Self {
            path: path.to_owned(),
            files: vec![path.to_owned()],
            overrides: overrides.clone(),
            params: unit.params.clone(),
            stages: Vec::new(),
            claims: Vec::new(),
            lock: file.get("lock").and_then(|lock| scope.fill(lock, faults)),
            controls,
            control: control.map(str::to_owned),
            unused,
            by_name: HashMap::new(),
        };
        let mut includes = Includes {
            trail: vec![identity(path)],
            read: 0,
        };
        pipeline.add(&file, &unit, &mut includes, faults);
        if pipeline.stages.is_empty() && faults.raised() == 0 {
            return Err(Fault::at(file.span(), "the pipeline has no stages").hint("add `stages:`"));
        }
        Ok(pipeline)
    }

    /// Why a fault in what is written lets the pipeline run, given what its stage or claim allows; `None` if it does not.
    pub fn standing(&self, doubt: Option<DoubtName>, allow: &Allow) -> Option<Standing> {
        match doubt {
            Some(name) if !(self.control.is_some() && name.suits_a_control()) => {
                allow.standing(name, self.overrides.is_old_archive)
            }
            _ => Some(Standing::Idle),
        }
    }

    /// Drops the stages whose names `is_kept` refuses.
    pub fn retain_stages(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.stages.retain(|stage| is_kept(&stage.name));
        let names = self.stages.iter().map(|stage| stage.name.clone());
        self.by_name = names.zip(0..).collect();
    }

    /// The file's stem, with the profile after a dot. It names the lock file and the results folder.
    pub fn name(&self) -> String {
        Self::name_of(&self.path, self.overrides.profile.as_deref())
    }

    /// The name of the pipeline in `path`, which need not be readable.
    pub fn name_of(path: &Path, profile: Option<&str>) -> String {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        match profile {
            Some(profile) => format!("{stem}.{profile}"),
            None => stem.into_owned(),
        }
    }

    /// The position of the stage that `name` means inside `from`: one of its own file, or else of the files around it.
    pub fn find(&self, name: &str, from: Option<&Entry>) -> Option<usize> {
        let prefix = from.map_or("", |entry| &entry.unit.prefix);
        let mut ends = prefix.rmatch_indices('/').map(|(at, _)| at + 1);
        let inner = ends.find_map(|end| self.by_name.get(&format!("{}{name}", &prefix[..end])));
        inner.or_else(|| self.by_name.get(name)).copied()
    }

    fn add(&mut self, file: &Node, unit: &Arc<Unit>, includes: &mut Includes, faults: &mut Faults) {
        let scope = Scope::of(&unit.params);

        self.unused.extend(unused::claims(file));
        if let Some(list) = file
            .get("include")
            .and_then(|list| scope.fill(list, faults))
        {
            for include in list.one_or_many() {
                let result = self.include(include, unit, includes, faults);
                faults.keep(result);
            }
        }
        let is_old_archive = self.overrides.is_old_archive;
        let entry = |name, head: &Node, node: &Node| Entry {
            name,
            head: head.clone(),
            node: node.clone(),
            is_old_archive,
            unit: Arc::clone(unit),
        };
        for (head, node) in file.section("stages", faults) {
            faults.keep(check_name(head, "a stage"));
            let name = format!("{}{}", unit.prefix, head.key());
            match self
                .by_name
                .get(&name)
                .map(|&earlier| &self.stages[earlier].head)
            {
                // Within one map, the repeated key has been reported already.
                Some(first) if Arc::ptr_eq(&first.span().document, &head.span().document) => {}
                Some(first) => faults.push(
                    Fault::at(head.span(), format!("there are two stages named `{name}`"))
                        .also(first.span(), "first here")
                        .hint("rename one, or give the include a prefix with `as`"),
                ),
                None => {
                    self.by_name.insert(name.clone(), self.stages.len());
                    self.stages.push(entry(name, head, node));
                }
            }
        }
        match file.get("claims").map(|claims| (claims, claims.items())) {
            Some((_, Some(claims))) => self
                .claims
                .extend(claims.iter().map(|c| entry(String::new(), c, c))),
            Some((claims, None)) => faults.push(
                Fault::at(claims.span(), "`claims` must be a list")
                    .hint("start each claim with `- name: …`"),
            ),
            None => {}
        }
    }

    fn include(
        &mut self,
        include: &Node,
        outer: &Unit,
        includes: &mut Includes,
        faults: &mut Faults,
    ) -> Result<(), Fault> {
        include.allow_keys(&["file", "as", "params"], faults);
        let written = include.get("file").unwrap_or(include);
        let name = written
            .text()
            .ok_or_else(|| Fault::at(include.span(), "an include needs a `file`"))?;
        let path = written.span().document.folder.join(name);
        includes
            .enter(&path)
            .map_err(|message| Fault::at(written.span(), message))?;
        self.files.push(path.clone());
        let file =
            read_file(&path, faults).map_err(|fault| fault.also(written.span(), "included here"));
        let result = file.map(|file| {
            let mut params = Params::declared(&file, faults);
            let passed = include.get("params");
            if let Some(passed) = passed {
                params.replace(passed, "`params`", faults);
            }
            self.unused.extend(unused::params(
                &file,
                &params,
                &unused::given_by(passed, "the include"),
            ));
            (self.unused).extend(unused::overrides(&file, passed, &self.overrides));
            (self.unused).extend(unused::lock(&file).filter(|_| self.lock.is_none()));
            let names = controls::apply(&file, self.control.as_deref(), &mut params, faults);
            self.controls.extend(names);
            let mut prefix = outer.prefix.clone();
            if let Some(alias) = include.get("as") {
                faults.keep(check_name(alias, "an include"));
                prefix = format!("{prefix}{}/", alias.key());
            }
            let unit = Arc::new(Unit {
                prefix,
                params: params.resolve(faults),
            });
            self.add(&file, &unit, includes, faults);
        });
        includes.trail.pop();
        result
    }
}

/// The files being read, outermost first.
struct Includes {
    trail: Vec<PathBuf>,
    read: usize,
}

impl Includes {
    fn enter(&mut self, path: &Path) -> Result<(), String> {
        let path = identity(path);
        if let Some(start) = self.trail.iter().position(|earlier| *earlier == path) {
            let cycle = self.trail[start..].iter().chain([&path]);
            let mut names = cycle.map(|p| p.file_name().unwrap_or_default().to_string_lossy());
            return Err(format!("files include one another: {}", names.join(" → ")));
        }
        self.read += 1;
        if self.read > limits::INCLUDES {
            return Err(format!(
                "the pipeline has more than the limit of {} includes",
                limits::INCLUDES
            ));
        }
        self.trail.push(path);
        Ok(())
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Parses one file and checks its top level. Keys that start with `x-` are free, as a home for anchors.
fn read_file(path: &Path, faults: &mut Faults) -> Result<Node, Fault> {
    let file = Node::parse(&Document::open(path)?, faults)?;
    let free = file
        .entries("a pipeline")?
        .iter()
        .map(|(key, _)| key.key())
        .filter(|k| k.starts_with("x-"));
    // A file for a later release may be wrong in every other way, so this is said first and alone.
    if let Some(requires) = file.get("requires") {
        check_requires(requires)?;
    }
    match file.get("version") {
        Some(version) if version.value().is_some_and(|v| v.matches(&Value::Int(1))) => {}
        Some(version) => {
            return Err(
                Fault::at(version.span(), "this release reads `version: 1` only")
                    .hint("for a later version of the language, upgrade effortlab"),
            );
        }
        None => faults.push(
            Fault::at(file.span(), "the key `version` is missing")
                .hint("start the file with `version: 1`"),
        ),
    }
    file.without(&free.collect::<Vec<_>>())
        .allow_keys(&KEYS, faults);
    Ok(file)
}

fn check_requires(requires: &Node) -> Result<(), Fault> {
    let ours = env!("CARGO_PKG_VERSION");
    let least = requires.key().trim_start_matches(['>', '=', ' ']);
    let wanted = semver::VersionReq::parse(&format!(">={least}")).map_err(|_| {
        Fault::at(
            requires.span(),
            "`requires` takes a version, such as `0.1.0`",
        )
    })?;
    match semver::Version::parse(ours).is_ok_and(|ours| wanted.matches(&ours)) {
        true => Ok(()),
        false => Err(Fault::at(
            requires.span(),
            format!("this pipeline needs effortlab {least} or later"),
        )
        .hint(format!("this is {ours}; upgrade it"))),
    }
}

/// Checks every profile, and applies the chosen one.
fn apply_profile(file: &Node, chosen: Option<&str>, params: &mut Params, faults: &mut Faults) {
    let profiles = file.section("profiles", faults);
    for (name, values) in profiles {
        faults.keep(check_name(name, "a profile"));
        match Some(name.key()) == chosen {
            true => params.replace(values, "a profile", faults),
            false => Params::declared(file, faults).replace(values, "a profile", faults),
        }
    }
    let names = profiles.iter().map(|(name, _)| name.key());
    if let Some(chosen) = chosen.filter(|chosen| !names.clone().any(|name| name == *chosen)) {
        faults.push(
            Fault::new(format!("there is no profile `{chosen}`"))
                .hint(suggest::hint(chosen, names)),
        );
    }
}
