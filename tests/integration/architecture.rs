//! Imports point one way, down the table of modules in `docs/architecture.md`.

use std::fs;

use crate::project::{files_below, repository};

fn modules() -> Vec<String> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let section = page
        .split("## Modules")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next();
    let name = |line: &str| Some(line.strip_prefix("| `")?.split('`').next()?.to_owned());
    section.unwrap().lines().filter_map(name).collect()
}

/// The first step of each `crate::` path, in a `use` with braces too.
fn imports(code: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        let is_end = |c: char| !(c.is_alphanumeric() || c == '_');
        text.trim_start().split(is_end).next().unwrap_or_default()
    }
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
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

#[test]
fn modules_import_only_those_below_them_and_keep_to_their_crates() {
    assert_eq!(
        imports("use crate::{a::{x, y}, b::z}; crate::c::f();"),
        ["a", "b", "c"]
    );
    let (modules, source) = (modules(), repository("src"));
    let rank = |name: &str| modules.iter().position(|module| module == name);
    for path in files_below(&source) {
        let first = path.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = first.to_str().unwrap().trim_end_matches(".rs");
        let is_code = path.extension().is_some_and(|ending| ending == "rs");
        if !is_code || ["lib", "main"].contains(&module) || path.ends_with("tests.rs") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = text.lines().filter(|l| !l.trim_start().starts_with("//"));
        let code = lines.collect::<Vec<_>>().join("\n");
        let own = rank(module).unwrap_or_else(|| panic!("`{module}` is not in the docs"));
        for import in imports(&code) {
            assert!(rank(import) >= Some(own), "{path:?} imports `{import}`");
            let is_mathematics = Some(own) >= rank("fairness");
            let engine_knows = module == "engine"
                && [
                    "stages", "analysis", "model", "report", "fairness", "learn", "recourse",
                ]
                .contains(&import);
            let blind = engine_knows || is_mathematics && code.contains("std::fs");
            assert!(!blind, "{path:?} knows too much");
        }
        for (text, owner) in [
            ("serde_yaml", "spec"),
            ("saphyr", "spec"),
            ("arrow_", "table"),
            ("println!", "cli"),
            ("io::stdout", "cli"),
            ("io::stderr", "cli"),
        ] {
            let stray = module != owner && code.contains(&format!(" {text}"));
            assert!(!stray, "{path:?} uses `{text}`, which is for `{owner}`");
        }
    }
}
