//! A file's `controls`: named sets of params, under which a claim ought to fail.

use super::{Fault, Faults, Node, name::check_name, params::Params};

/// Checks each of the file's controls, applies the chosen one if the file has it, and returns their names.
///
/// A control comes last, after a profile, `--set` and what an `include` passes, any of which would otherwise undo it.
pub(super) fn apply(
    file: &Node,
    chosen: Option<&str>,
    params: &mut Params,
    faults: &mut Faults,
) -> Vec<Node> {
    let (mut names, before) = (Vec::new(), params.clone());
    for (name, values) in file.section("controls", faults) {
        faults.keep(check_name(name, "a control"));
        let mut changed = before.clone();
        let entries = faults.keep(values.entries("a control"));
        if entries.is_some_and(<[_]>::is_empty) {
            let message = format!("the control `{}` sets no param", name.key());
            faults.push(Fault::at(name.span(), message).hint("write it as `{lambda: 0}`"));
        }
        for (target, value) in entries.unwrap_or_default() {
            faults.keep(changed.assign(target.key(), value.clone(), target.span()));
        }
        if Some(name.key()) == chosen {
            *params = changed;
        }
        names.push(name.clone());
    }
    names
}
