//! Workers that can serve another task, since they ran none of the user's code.
//!
//! A fork costs a third as much as a small fit, and a fresh start ten times as much.

use std::sync::Mutex;

use super::call::Code;
use crate::program::{connection::Connection, lock};

/// The estimators of these keep all that they learn in themselves.
const STATELESS: [&str; 2] = ["sklearn", "fairlearn"];

/// The variables that a worker sees, and the folder that it searches for modules.
pub(super) type Sort = (Vec<String>, String);

#[derive(Default)]
pub(in crate::program) struct Idle(Mutex<Vec<(Sort, Connection)>>);

/// Which workers could run this code, unless it needs one of its own.
pub(super) fn sort(code: &Code) -> Option<Sort> {
    let is_stateless = |call: &String| {
        let module = call.rsplit_once(':').map_or("", |(module, _)| module);
        !module.ends_with(".py")
            && STATELESS.contains(&module.split('.').next().unwrap_or_default())
    };
    code.calls()
        .iter()
        .all(is_stateless)
        .then(|| (code.env.to_vec(), code.folder().to_owned()))
}

impl Idle {
    pub(super) fn take(&self, sort: &Sort) -> Option<Connection> {
        let mut all = lock(&self.0);
        let at = all.iter().position(|(own, _)| own == sort)?;
        Some(all.swap_remove(at).1)
    }

    pub(super) fn put(&self, sort: Sort, connection: Connection) {
        lock(&self.0).push((sort, connection));
    }
}
