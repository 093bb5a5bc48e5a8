//! The borders of `docs/architecture.md` that Cargo does not hold by itself.

use std::fs;
use std::path::{Path, PathBuf};

use petgraph::{algo::tarjan_scc, graph::DiGraph};

use crate::project::{files_below, repository};

fn crates() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(repository("crates"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// The code at or below `path`, without tests and comments.
fn code(path: &Path) -> String {
    let mut files = files_below(path);
    files.push(path.with_extension("rs"));
    files.retain(|file| file.extension().is_some_and(|ending| ending == "rs"));
    files.retain(|file| !file.to_str().unwrap().ends_with("tests.rs"));
    let texts = files
        .iter()
        .filter_map(|file| fs::read_to_string(file).ok());
    let texts: Vec<String> = texts
        .map(|text| {
            text.split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned()
        })
        .collect();
    let lines = texts.iter().flat_map(|text| text.lines());
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn each_crate_uses_only_those_that_the_docs_allow_and_prints_nothing() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    for folder in crates() {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let row = page
            .lines()
            .find(|row| row.starts_with(&format!("| `{name}` |")));
        let row = row.unwrap_or_else(|| panic!("`{name}` is not in the docs"));
        let allowed = row.rsplit('|').nth(1).unwrap();
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        for line in manifest
            .lines()
            .filter_map(|line| line.strip_prefix("effortlab-"))
        {
            let used = line.split('.').next().unwrap();
            assert!(
                allowed.contains(&format!("`{used}`")),
                "`{name}` uses `{used}`"
            );
        }
        let code = code(&folder.join("src"));
        assert!(
            !["println!", "io::stdout", "io::stderr"]
                .iter()
                .any(|word| code.contains(word)),
            "`{name}` prints"
        );
    }
}

/// The first step of each path that starts with `prefix`, in a `use` with braces too.
fn steps<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    fn word(text: &str) -> &str {
        let is_end = |c: char| !(c.is_alphanumeric() || c == '_');
        text.trim_start().split(is_end).next().unwrap_or_default()
    }
    let mut found = Vec::new();
    for rest in code.split(prefix).skip(1) {
        found.push(word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => found.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|name| !name.is_empty());
    found
}

/// Checks the modules in `folder`, whose own path is `prefix`, and all below them.
fn assert_no_cycle(folder: &Path, prefix: &str) {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path().with_extension(""));
    let modules: Vec<PathBuf> = paths
        .filter(|path| !["mod", "lib"].iter().any(|own| path.ends_with(own)))
        .collect();
    let name = |module: &Path| module.file_name().unwrap().to_str().unwrap().to_owned();
    let mut edges = Vec::new();
    for (from, module) in (0..).zip(&modules) {
        // Only in a module's own file does `super` mean this folder.
        let own = if module.is_dir() {
            code(&module.join("mod"))
        } else {
            code(module)
        };
        let all = code(module);
        let used = [steps(&own, "super::"), steps(&all, prefix)].concat();
        let is_used = |(_, other): &(u32, &PathBuf)| used.contains(&name(other).as_str());
        edges.extend(
            (0..)
                .zip(&modules)
                .filter(is_used)
                .map(|(to, _)| (from, to)),
        );
        if module.is_dir() {
            assert_no_cycle(module, &format!("{prefix}{}::", name(module)));
        }
    }
    for cycle in tarjan_scc(&DiGraph::<(), ()>::from_edges(edges)) {
        let cycle: Vec<_> = cycle.iter().map(|node| &modules[node.index()]).collect();
        assert!(cycle.len() == 1, "these import one another: {cycle:?}");
    }
}

#[test]
fn no_modules_import_one_another() {
    assert_eq!(
        steps("use crate::{a::{x, y}, b::z}; crate::c::f();", "crate::"),
        ["a", "b", "c"]
    );
    for folder in crates().chain([repository("")]) {
        assert_no_cycle(&folder.join("src"), "crate::");
    }
}
