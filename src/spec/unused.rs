//! Finds the params that nothing reads, for which `--set` would be accepted and change nothing.

use std::collections::{HashMap, HashSet};

use super::{Fault, Node};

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
