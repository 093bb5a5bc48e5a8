//! The page of a check that reached no verdict.

use maud::html;

use super::{PAGE_FILE, html::document};
use effortlab_report::escape::markdown;

const TEXT: &str = "Any tables and figures in this folder are from an earlier run.";

/// The page's files, which give `headline` in place of any result.
pub fn unfinished(headline: &str) -> Vec<(String, String)> {
    let body =
        html! { p.notice { (TEXT) } p { "Made by effortlab " (env!("CARGO_PKG_VERSION")) "." } };
    let text = format!("# {}\n\n{TEXT}\n", markdown(headline));
    vec![
        (PAGE_FILE.to_owned(), document(headline, body)),
        ("report.md".to_owned(), text),
    ]
}
