//! Finds the params and sections of a file that are accepted, but change nothing.

use std::collections::{HashMap, HashSet};

use super::{Fault, Node, Overrides};

/// A warning for each param of a file that no `$` reaches, directly or through another param.
pub(super) fn params(file: &Node) -> Vec<Fault> {
    let declared = file.get("params").map_or(&[][..], Node::pairs);
    let values: HashMap<&str, &Node> = declared.iter().map(|(k, v)| (k.key(), v)).collect();
    // What stands under `x-…` counts where an alias puts it.
    let is_read = |key: &Node| key.key() != "params" && !key.key().starts_with("x-");
    let sections = file.pairs().iter().filter(|(key, _)| is_read(key));
    let mut pending = Vec::from_iter(sections.flat_map(|(_, node)| node.variables()));
    let mut used = HashSet::new();
    while let Some(name) = pending.pop() {
        if used.insert(name) {
            pending.extend(values.get(name).into_iter().flat_map(|v| v.variables()));
        }
    }
    let warning = |(head, _): &(Node, Node)| {
        let name = head.key();
        Fault::at(head.span(), format!("nothing reads the param `{name}`"))
            .hint(format!("write `${name}` where it belongs, or remove it"))
    };
    let unused = declared
        .iter()
        .filter(|(name, _)| !used.contains(name.key()));
    unused.map(warning).collect()
}

/// A warning if the file has `claims`, but none in it.
pub(super) fn claims(file: &Node) -> Option<Fault> {
    let claims = file.get("claims")?;
    let fault = Fault::at(claims.span(), "`claims` lists no claim").hint("add one, or remove it");
    claims.items()?.is_empty().then_some(fault)
}

/// A warning if an included file has `lock`.
pub(super) fn lock(included: &Node) -> Option<Fault> {
    let message = "the `lock` of an included file has no effect";
    Some(Fault::at(included.get("lock")?.span(), message).hint("set it in the main file"))
}

/// A warning for each param of an included file that `--set` or the file's own profile seems to change, but that it is not `passed`.
pub(super) fn overrides(included: &Node, passed: Option<&Node>, chosen: &Overrides) -> Vec<Fault> {
    let profile = (chosen.profile.as_deref()).and_then(|name| included.get("profiles")?.get(name));
    let declared = included.get("params").map_or(&[][..], Node::pairs);
    let warning = |(head, _): &(Node, Node)| {
        let name = head.key();
        let is_set = (chosen.set.iter()).any(|one| one.split(['=', '.']).next() == Some(name));
        let flag = match profile.and_then(|profile| profile.get(name)) {
            _ if passed.is_some_and(|passed| passed.get(name).is_some()) => return None,
            _ if is_set => "--set",
            Some(_) => "--profile",
            None => return None,
        };
        let message = format!("`{flag}` does not reach the param `{name}` of an included file");
        let hint = format!("pass it on, with `params: {{{name}: ${name}}}` in the include");
        Some(Fault::at(head.span(), message).hint(hint))
    };
    declared.iter().filter_map(warning).collect()
}
