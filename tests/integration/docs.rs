//! The README, the pages under `docs/` and the help: every example works, and every link leads somewhere.
//!
//! A YAML example starts with a comment that says where it goes: `# under stages:` or `# under claims:` of
//! `docs/base.yaml`, or `# NAME.yaml` for a whole file.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use crate::project::{Outcome, Project, files_below, repository};

struct Page {
    path: PathBuf,
    /// The text outside code blocks.
    prose: String,
    /// Each code block's language and text.
    blocks: Vec<(String, String)>,
}

fn pages() -> Vec<Page> {
    let paths = [
        vec![repository("README.md"), repository("CHANGELOG.md")],
        files_below(&repository("docs")),
    ]
    .concat();
    let is_page = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "md");
    paths.into_iter().filter(is_page).map(Page::read).collect()
}

fn base() -> String {
    let text = read_to_string(repository("docs/base.yaml")).unwrap();
    text.replace("../pipelines/data/", "")
}

/// Lines moved sideways, so that the least indented ones start at `depth`.
fn indented(text: &str, depth: usize) -> String {
    let filled = || text.lines().filter(|line| !line.trim().is_empty());
    let margin = filled()
        .map(|line| line.len() - line.trim_start().len())
        .min();
    let moved = |line: &str| {
        format!(
            "{:depth$}{}\n",
            "",
            line.get(margin.unwrap_or(0)..).unwrap_or("")
        )
    };
    text.lines().map(moved).collect()
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        let mut open: Option<(String, String)> = None;
        for line in read_to_string(&path).unwrap().lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.to_owned(), String::new())),
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (None, Some((_, text))) => text.extend([line, "\n"]),
                (None, None) => prose.extend([line, "\n"]),
            }
        }
        Self {
            path,
            prose,
            blocks,
        }
    }

    fn blocks_in(&self, languages: &[&str]) -> Vec<String> {
        let wanted = |(language, _): &&(String, String)| languages.contains(&language.as_str());
        let blocks = self.blocks.iter().filter(wanted);
        blocks.map(|(_, text)| indented(text, 0)).collect()
    }

    /// The files that the YAML examples make, by name. The parts go together into one pipeline.
    fn files(&self) -> Vec<(String, String)> {
        let (mut files, mut stages, mut claims) = (Vec::new(), String::new(), String::new());
        for block in self.blocks_in(&["yaml", "yml"]) {
            let (mark, text) = block.split_once('\n').unwrap_or_default();
            match mark.strip_prefix("# ") {
                Some("under stages:") => stages += &indented(text, 2),
                Some("under claims:") => claims += &indented(text, 2),
                Some(name) if name.ends_with(".yaml") && !name.contains(' ') => {
                    files.push((name.to_owned(), text.to_owned()));
                }
                _ => panic!(
                    "{} does not say where this goes:\n{block}",
                    self.path.display()
                ),
            }
        }
        if !(stages.is_empty() && claims.is_empty()) {
            let claims = if claims.is_empty() {
                claims
            } else {
                format!("claims:\n{claims}")
            };
            let has_own = files.iter().any(|(name, _)| name == "pipeline.yaml");
            let name = if has_own {
                "parts.yaml"
            } else {
                "pipeline.yaml"
            };
            files.push((name.to_owned(), base() + &stages + &claims));
        }
        files
    }

    /// A project with the base pipeline, the shipped ones, their data, and the page's own files.
    fn project(&self, cache: &Path) -> Project {
        let data = std::fs::read(repository("pipelines/data/german.data")).unwrap();
        let project = Project::new(&base())
            .with_german()
            .with("data/german.data", data);
        for file in files_below(&repository("pipelines")) {
            let name = file.strip_prefix(repository("")).unwrap();
            project.write(name.to_str().unwrap(), std::fs::read(&file).unwrap());
        }
        for file in files_below(&repository("docs/examples")) {
            let name = file.strip_prefix(repository("docs/examples")).unwrap();
            project.write(name.to_str().unwrap(), std::fs::read(&file).unwrap());
        }
        // A project's settings may name a remote or a cluster, so nothing is run under them.
        for (name, text) in self.files().iter().filter(|(name, _)| name != SETTINGS) {
            project.write(name, text);
        }
        project.with_variable("EFFORTLAB_CACHE", cache)
    }
}

const SETTINGS: &str = "effortlab.yaml";

/// Every pipeline that the examples make, by page and name.
pub fn pipelines() -> Vec<(String, String)> {
    let of_page = |page: Page| {
        let files = page
            .files()
            .into_iter()
            .filter(|(name, _)| name != SETTINGS);
        files.map(move |(name, text)| (format!("{}: {name}", page.path.display()), text))
    };
    pages().into_iter().flat_map(of_page).collect()
}

/// The simple commands in shell text, each as its words, without redirections and comments.
fn commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    for line in script.replace("\\\n", " ").lines() {
        let (mut words, mut quote) = (vec![String::new()], None);
        for character in line.trim_start_matches("$ ").chars() {
            match (character, quote) {
                ('\'' | '"', None) => quote = Some(character),
                (_, Some(opening)) if character == opening => quote = None,
                (' ', None) => words.push(String::new()),
                _ => words.last_mut().unwrap().push(character),
            }
        }
        words.retain(|word| !word.is_empty());
        words.truncate(
            words
                .iter()
                .position(|word| word == "#")
                .unwrap_or(words.len()),
        );
        for command in words.split(|word| ["&&", "||", "|"].contains(&word.as_str())) {
            let own = command
                .iter()
                .take_while(|word| !word.starts_with(['>', '<']) && !word.starts_with("2>"));
            commands.push(own.cloned().collect());
        }
    }
    commands
}

/// The arguments, if the command starts effortlab.
fn arguments(command: &[String]) -> Option<Vec<&str>> {
    let mut words = command
        .iter()
        .map(String::as_str)
        .skip_while(|word| word.contains('='));
    (words.next()?.rsplit('/').next() == Some("effortlab")).then(|| words.collect())
}

/// Whether the command needs nothing but the scratch project, and ends in seconds.
fn is_self_contained(arguments: &[&str]) -> bool {
    const NEED_MORE: [&str; 9] = [
        "--remote",
        "--push",
        "push",
        "pull",
        "--executor",
        "--profile",
        "--rev",
        "--evict",
        "--evict-producer",
    ];
    let is_quick = |file: &str| file.ends_with("quickstart.yaml") || file == "pipeline.yaml";
    arguments.iter().all(|word| {
        !NEED_MORE.contains(&word.split('=').next().unwrap_or_default())
            && !word.contains('$')
            && (!word.ends_with(".yaml") || is_quick(word))
            && (!word.ends_with(".csv") || *word == "loans.csv")
            && !word.ends_with(".xlsx")
    })
}

/// Notes a command that did not exit with 0 or gave a warning, so that one run lists every broken example.
fn note(faults: &mut Vec<String>, place: &Path, arguments: &[&str], outcome: Outcome) {
    if outcome.code != Some(0) || outcome.stderr.contains("warning:") {
        let (place, command) = (place.display(), arguments.join(" "));
        faults.push(format!(
            "{place}: effortlab {command}\n{}{}",
            outcome.stdout, outcome.stderr
        ));
    }
}

/// Has the arguments parsed and nothing done: `--help` takes effect once all before it is accepted.
fn parse(arguments: &[&str]) -> Outcome {
    Project::empty().effortlab(&[arguments, &["--help"]].concat())
}

#[test]
fn every_example_works() {
    let cache = tempfile::tempdir().unwrap();
    let (mut faults, mut ran) = (Vec::new(), 0);
    for page in pages() {
        let (files, mut project) = (page.files(), page.project(cache.path()));
        for (name, text) in &files {
            let is_included = files
                .iter()
                .any(|(other, text)| other != name && text.contains(name));
            if name == SETTINGS {
                let outcome = Project::new(&base())
                    .with(name, text)
                    .effortlab(&["validate"]);
                note(&mut faults, &page.path, &["validate"], outcome);
            } else if !is_included {
                project.write(name, text);
                // An example without a claim gives `check` nothing to do.
                let check = [
                    if text.contains("\nclaims:") {
                        "check"
                    } else {
                        "run"
                    },
                    name,
                    "--quiet",
                ];
                note(&mut faults, &page.path, &check, project.effortlab(&check));
            }
        }
        for command in commands(&page.blocks_in(&["sh", "bash", "shell", "console"]).concat()) {
            let Some(arguments) = arguments(&command) else {
                continue;
            };
            // A variable set in front may name a remote too.
            let outcome = if is_self_contained(&arguments) && !command[0].contains('=') {
                if arguments.first() == Some(&"init") {
                    project = Project::empty().with("loans.csv", crate::init::loans());
                }
                ran += 1;
                // The commands after `init FOLDER` are meant for that folder.
                match arguments[..] {
                    ["init", folder, ..] if !folder.starts_with('-') => {
                        project.effortlab(&[&["init"], &arguments[2..]].concat())
                    }
                    _ => project.effortlab(&arguments),
                }
            } else {
                parse(&arguments)
            };
            if arguments == ["check"] && project.read("pipeline.yaml").contains("loans.csv") {
                // The reader has yet to confirm a fresh draft's guesses.
                outcome.exits(3).says("unconfirmed guess");
            } else {
                note(&mut faults, &page.path, &arguments, outcome);
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    assert!(ran > 10, "only {ran} commands were run");
}

#[test]
fn the_monthly_guide_gives_weighted_rates_and_audits_only_a_new_month() {
    let cache = tempfile::tempdir().unwrap();
    let project = Page::read(repository("docs/guides/audit-by-month.md")).project(cache.path());
    let cells = |name: &str| -> Vec<Vec<String>> {
        let row = |line: &str| line.split(',').map(String::from).collect();
        project.read(name).lines().skip(1).map(row).collect()
    };
    let (people, mut compared) = (cells("demographics.csv"), 0);
    for row in project.show("audit") {
        if row["metric"] == "demographic_parity" && row["statistic"] == "group" {
            let (mut accepted, mut all) = (0.0, 0.0);
            for score in cells(&format!("monthly/{}.csv", row["month"].as_str().unwrap())) {
                let person = people.iter().find(|person| person[0] == score[0]).unwrap();
                let weight =
                    f64::from(row["group"] == person[1]) * person[2].parse::<f64>().unwrap();
                accepted += weight * f64::from(score[1].parse::<f64>().unwrap() >= 0.5);
                all += weight;
            }
            assert!(
                (row["value"].as_f64().unwrap() - accepted / all).abs() < 1e-12,
                "{row}"
            );
            compared += 1;
        }
    }
    assert_eq!(compared, 6);

    project.effortlab(&["check", "--strict"]).exits(0);
    let april = project.read("monthly/2026-03.csv") + "1,0.9,1\n";
    project.write("monthly/2026-04.csv", april);
    project
        .effortlab(&["check"])
        .exits(3)
        .says("Every month that has a file");
    project.edit("pipeline.yaml", "2026-03]", "2026-03, 2026-04]");
    let ran = project.run(&[]).ran();
    let audits = Vec::from_iter(ran.iter().filter(|task| task.starts_with("audit")));
    assert_eq!(audits, ["audit[month=2026-04]"]);

    project.write("monthly/2026-03 (old).csv", "id,score,repaid\n1,0.9,1\n");
    let checked = project.effortlab(&["check"]).exits(3);
    checked.says("Every month that has a file");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let links = page
            .prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let has_heading = || {
                let prose = Page::read(target.clone()).prose;
                prose
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            if !(target.exists() && (fragment.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_has_examples_and_is_in_the_manual_with_its_flags() {
    let manual = read_to_string(repository("docs/reference/cli.md")).unwrap();
    let (mut waiting, mut faults) = (vec![String::new()], Vec::new());
    while let Some(command) = waiting.pop() {
        let help = parse(&Vec::from_iter(command.split_whitespace()))
            .exits(0)
            .stdout;
        let section = |heading: &str| {
            let lines = help
                .lines()
                .skip_while(|line| !line.starts_with(heading))
                .skip(1);
            Vec::from_iter(lines.take_while(|line| !line.is_empty()).map(str::trim))
        };
        for name in section("Commands:")
            .iter()
            .filter_map(|line| line.split(' ').next())
        {
            waiting.extend((name != "help").then(|| format!("{command} {name}").trim().to_owned()));
        }
        // An explanation stands further than one space from its example.
        let examples = section("Example")
            .into_iter()
            .filter_map(|line| line.split("  ").next());
        let examples = commands(&Vec::from_iter(examples).join("\n"));
        let examples = Vec::from_iter(examples.iter().filter_map(|example| arguments(example)));
        assert!(!examples.is_empty(), "`{command}` has no example");
        for example in examples {
            note(&mut faults, Path::new("--help"), &example, parse(&example));
        }
        let words = help.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let named = words.filter(|word| word.starts_with("--") || word.starts_with("EFFORTLAB_"));
        let missing = named
            .chain([command.as_str()])
            .filter(|word| !manual.contains(&format!("`{word}")));
        faults.extend(missing.map(|word| format!("docs/reference/cli.md lacks `{word}`")));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs pdflatex and poppler"]
fn the_manuscript_guides_paper_fits_one_column_and_two() {
    let is_guide = |page: &Page| page.path.ends_with("guides/manuscripts.md");
    let (guide, cache) = (
        pages().into_iter().find(is_guide).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let project = guide.project(cache.path());
    let checked = project.effortlab(&["check", "--json"]).exits(0).stdout;
    let checked: serde_json::Value = serde_json::from_str(&checked).unwrap();
    let test = &checked["claims"][0]["cells"][0]["findings"][0];
    let [low, high] =
        ["low", "high"].map(|end| format!("{:.3}", test[end].as_f64().unwrap()).replace('-', "−"));
    let paper = guide.blocks_in(&["latex"]).concat();
    for class in ["{article}", "[twocolumn]{article}"] {
        project.write("paper.tex", paper.replace("{article}", class));
        let run = |program: &str, arguments: &[&str]| {
            Outcome::from(project.program(program).args(arguments).output().unwrap())
                .exits(0)
                .stdout
        };
        let log = run(
            "pdflatex",
            &["-interaction=nonstopmode", "-halt-on-error", "paper.tex"],
        );
        assert!(!log.contains("Overfull"), "{log}");
        let text = Vec::from_iter(
            run("pdftotext", &["paper.pdf", "-"])
                .split_whitespace()
                .map(String::from),
        )
        .join(" ");
        assert!(
            text.contains(&format!("interval {low} to {high}, p")),
            "{text}"
        );
    }
}
