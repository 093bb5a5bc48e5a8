//! Finds the params and sections of a file that change nothing, and the values given to params that reach nothing.
use std::collections::HashSet;

use super::params::{Params, target};
use super::{Fault, Node, Overrides};
use effortlab_doubt::DoubtName;

/// What a file's `$` values read of its `params`, directly or through one another: each a name and its fields.
fn read_paths<'a>(file: &'a Node, params: &'a Params) -> HashSet<Vec<&'a str>> {
    // What stands under `x-…` counts where an alias puts it.
    let is_read =
        |key: &Node| !["params", "profiles"].contains(&key.key()) && !key.key().starts_with("x-");
    let sections = file.pairs().iter().filter(|(key, _)| is_read(key));
    let mut pending = Vec::from_iter(sections.flat_map(|(_, node)| node.variable_paths()));
    let (mut paths, mut names) = (HashSet::new(), HashSet::new());
    while let Some(path) = pending.pop() {
        if names.insert(path[0]) {
            pending.extend(
                params
                    .get(path[0])
                    .into_iter()
                    .flat_map(Node::variable_paths),
            );
        }
        paths.insert(path);
    }
    paths
}

/// A fault for each param that nothing reads. It is a doubt if the param, or a field of it, is `given` a value: each
/// of those is a path, with what gives it.
pub(super) fn params(file: &Node, params: &Params, given: &[(Vec<&str>, &str)]) -> Vec<Fault> {
    let (read, mut faults) = (read_paths(file, params), Vec::new());
    let is_read = |path: &[&str]| {
        read.iter()
            .any(|other| other.starts_with(path) || path.starts_with(other))
    };
    let declared = file.get("params").map_or(&[][..], Node::pairs);
    // Another profile may read a param that this one does not.
    let elsewhere = ["params", "profiles"]
        .into_iter()
        .filter_map(|key| file.get(key));
    let elsewhere: HashSet<&str> = elsewhere.flat_map(Node::variables).collect();
    for (head, _) in declared {
        let name = head.key();
        match given
            .iter()
            .find(|(path, _)| path[0] == name && !is_read(path))
        {
            Some((path, giver)) => {
                let path = path.join(".");
                let message = format!("{giver} gives a value to `{path}`, which nothing reads");
                let cure = format!("write `${path}` where it belongs, or do not set it");
                faults.push(Fault::doubt_at(
                    head.span(),
                    DoubtName::UnreadParam.doubt(message, cure),
                ));
            }
            None if !is_read(&[name]) && !elsewhere.contains(name) => {
                let fault = Fault::at(head.span(), format!("nothing reads the param `{name}`"));
                faults.push(fault.hint(format!("write `${name}` where it belongs, or remove it")));
            }
            None => {}
        }
    }
    faults
}

/// The names in a map of params, as [`params`] takes them.
pub(super) fn given_by<'a>(
    values: Option<&'a Node>,
    giver: &'a str,
) -> Vec<(Vec<&'a str>, &'a str)> {
    let names = values.map_or(&[][..], Node::pairs).iter();
    names.map(|(name, _)| (vec![name.key()], giver)).collect()
}

/// A note if the file has `claims`, but none in it.
pub(super) fn claims(file: &Node) -> Option<Fault> {
    let claims = file.get("claims")?;
    let fault = Fault::at(claims.span(), "`claims` lists no claim").hint("add one, or remove it");
    claims.items()?.is_empty().then_some(fault)
}

/// A note if an included file has `lock`.
pub(super) fn lock(included: &Node) -> Option<Fault> {
    let fault = Fault::at(
        included.get("lock")?.span(),
        "the `lock` of an included file has no effect",
    );
    Some(fault.hint("set it in the main file"))
}

/// A doubt for each param of an included file that `--set` or the file's own profile seems to change, but that it is not `passed`.
pub(super) fn overrides(included: &Node, passed: Option<&Node>, chosen: &Overrides) -> Vec<Fault> {
    let profile = (chosen.profile.as_deref()).and_then(|name| included.get("profiles")?.get(name));
    let declared = included.get("params").map_or(&[][..], Node::pairs);
    let doubt = |(head, _): &(Node, Node)| {
        let name = head.key();
        let is_set = (chosen.set.iter()).any(|one| target(one)[0] == name);
        let flag = match profile.and_then(|profile| profile.get(name)) {
            _ if passed.is_some_and(|passed| passed.get(name).is_some()) => return None,
            _ if is_set => "--set",
            Some(_) => "--profile",
            None => return None,
        };
        let message = format!("`{flag}` does not reach the param `{name}` of an included file");
        let hint = format!(
            "pass it on, with `params: {{{name}: ${name}}}` in the include, or give it a value of its own there"
        );
        Some(Fault::doubt_at(
            head.span(),
            DoubtName::UnreadParam.doubt(message, hint),
        ))
    };
    declared.iter().filter_map(doubt).collect()
}
