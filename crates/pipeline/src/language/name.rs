//! What a stage, an include, a profile or a control may be called.

use super::{Fault, Node};

/// Stage, include and profile names end up in references and file names.
pub(super) fn check_name(name: &Node, what: &str) -> Result<(), Fault> {
    let text = name.key();
    match !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    {
        true => Ok(()),
        false => Err(Fault::at(
            name.span(),
            format!("`{text}` cannot be the name of {what}"),
        )
        .hint("use letters, digits, `_` and `-`")),
    }
}
