//! Checks' results as JUnit XML: a suite per pipeline, with a case per cell of each claim and one for the lock.

use std::collections::{HashMap, HashSet};
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use effortlab_gate::check::wording::{cell_details, drift_details};
use effortlab_gate::check::{CheckResult, LockState};
use effortlab_gate::verdict::Verdict;
use effortlab_report::escape::xml_characters;
use effortlab_text::number::counted;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Passed,
    Failed,
    Skipped,
}

struct TestCase {
    name: String,
    status: Status,
    message: String,
    details: Vec<String>,
    /// What to know of the case whatever its status, a line each.
    output: Vec<String>,
}

/// The JUnit document, which is well-formed whatever text the pipelines hold.
pub fn junit(all: &[CheckResult]) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    // Writing to memory cannot fail.
    let _ = writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)));
    let names = distinct(all.iter().map(|result| &result.name));
    let _ = (writer.create_element("testsuites")).write_inner_content(|writer| {
        (all.iter().zip(&names)).try_for_each(|(one, name)| write_suite(writer, name, one))
    });
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

/// The names, with a number after each that was there before. CI systems merge tests of one name, and may keep the one that passed.
fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    let free = |name: &String| {
        let name = xml_characters(name).to_string();
        let (copy, mut candidate) = (copies.entry(name.clone()).or_insert(1), name.clone());
        while !taken.insert(candidate.clone()) {
            *copy += 1;
            candidate = format!("{name} ({copy})");
        }
        candidate
    };
    names.map(free).collect()
}

fn write_suite(writer: &mut Writer<Vec<u8>>, name: &str, result: &CheckResult) -> io::Result<()> {
    let cases = test_cases(result);
    let names = distinct(cases.iter().map(|case| &case.name));
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    let suite = writer.create_element("testsuite").with_attributes([
        ("name", name),
        ("tests", &cases.len().to_string()),
        ("failures", &count(Status::Failed).to_string()),
        ("errors", "0"),
        ("skipped", &count(Status::Skipped).to_string()),
    ]);
    suite.write_inner_content(|writer| {
        (cases.iter().zip(&names)).try_for_each(|(case, own)| write_case(writer, name, own, case))
    })?;
    Ok(())
}

fn write_case(
    writer: &mut Writer<Vec<u8>>,
    suite: &str,
    name: &str,
    case: &TestCase,
) -> io::Result<()> {
    let element =
        (writer.create_element("testcase")).with_attributes([("classname", suite), ("name", name)]);
    let child = match case.status {
        Status::Passed if case.output.is_empty() => return element.write_empty().map(drop),
        Status::Passed => None,
        Status::Failed => Some("failure"),
        Status::Skipped => Some("skipped"),
    };
    element.write_inner_content(|writer| {
        if let Some(child) = child {
            (writer.create_element(child))
                .with_attribute(("message", &*xml_characters(&case.message)))
                .write_text_content(BytesText::new(&xml_characters(&case.details.join("\n"))))?;
        }
        if !case.output.is_empty() {
            (writer.create_element("system-out"))
                .write_text_content(BytesText::new(&xml_characters(&case.output.join("\n"))))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn test_cases(result: &CheckResult) -> Vec<TestCase> {
    let mut cases = Vec::new();
    for claim in &result.claims {
        for cell in &claim.cells {
            let mut message = vec![cell.verdict.to_string(), cell.reason.clone()];
            message.extend(cell.decisive_findings().next().map(ToString::to_string));
            message.extend(
                cell.guesses
                    .iter()
                    .map(|guess| format!("unconfirmed guess: {guess}")),
            );
            message.retain(|part| !part.is_empty());
            cases.push(TestCase {
                name: match cell.labels.is_empty() {
                    true => claim.name.clone(),
                    false => format!("{} [{}]", claim.name, cell.place(None)),
                },
                status: match cell.verdict {
                    _ if cell.blocks(result.require_all) => Status::Failed,
                    Verdict::Holds => Status::Passed,
                    _ => Status::Skipped,
                },
                message: message.join(": "),
                details: cell_details(cell),
                output: (cell.control_text().into_iter())
                    .chain(cell.caveats().filter(|_| cell.verdict == Verdict::Holds))
                    .chain(cell.remarks.iter().map(|one| format!("note: {one}")))
                    .collect(),
            });
        }
    }
    let failure = result.lock_failure();
    cases.push(TestCase {
        name: "The results match the lock".to_owned(),
        status: match &result.lock {
            _ if failure.is_some() => Status::Failed,
            LockState::Compared(drift) if drift.compared > 0 => Status::Passed,
            _ => Status::Skipped,
        },
        message: match failure {
            Some(reason) => format!("{reason}. {}", result.lock.summary()),
            None => result.lock.summary(),
        },
        details: result.lock.drift().map(drift_details).unwrap_or_default(),
        output: Vec::new(),
    });
    let failures = [
        (
            "The results bear out the archive's verdicts",
            result.archive_failure(),
        ),
        (
            "Something is established",
            result.emptiness().map(String::from),
        ),
    ];
    for (name, failure) in failures {
        cases.extend(failure.map(|message| TestCase {
            name: name.to_owned(),
            status: Status::Failed,
            message,
            details: Vec::new(),
            output: Vec::new(),
        }));
    }
    if result.strict {
        let failure = result.strict_failure();
        cases.push(TestCase {
            name: "The experiment has no warnings".to_owned(),
            status: failure.as_ref().map_or(Status::Passed, |_| Status::Failed),
            message: failure.unwrap_or_default(),
            details: result.remarks(),
            output: Vec::new(),
        });
    }
    if let tasks @ 1.. = result.unrepeatable.len() {
        cases.push(TestCase {
            name: "Equal inputs give equal results".to_owned(),
            status: Status::Failed,
            message: format!("{} gave other results", counted(tasks, "task")),
            details: result.unrepeatable_lines().collect(),
            output: Vec::new(),
        });
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_forbidden_characters_in_users_text_leave_the_xml_well_formed() {
        let mut result = CheckResult::unfinished("<a \"b\" & \0\u{ffff}>".into(), String::new());
        result.lock = LockState::Absent;
        result.is_archive = true;
        result
            .unrepeatable
            .push(effortlab_gate::check::Unrepeatable {
                task: "]]>\x1b</failure>".into(),
                outputs: vec!["x".into()],
                producer: None,
            });
        let expected = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="NAME" tests="2" failures="1" errors="0" skipped="1">
    <testcase classname="NAME" name="The results match the lock">
      <skipped message="There is no lock file."></skipped>
    </testcase>
    <testcase classname="NAME" name="Equal inputs give equal results">
      <failure message="1 task gave other results">other results from equal inputs: ]]&gt; &lt;/failure&gt; (x)</failure>
    </testcase>
  </testsuite>
</testsuites>
"#;
        let name = "&lt;a &quot;b&quot; &amp;  \u{fffd}&gt;";
        assert_eq!(junit(&[result]), expected.replace("NAME", name));
    }
}
