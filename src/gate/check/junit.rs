//! Checks' results as JUnit XML: a suite per pipeline, with a case per cell of each claim and one for the lock.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::wording::{cell_details, drift_details};
use super::{CheckResult, LockState};
use crate::report::escape::xml_characters;
use crate::report::number::counted;
use crate::report::verdict::Verdict;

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
}

/// The JUnit document, which is well-formed whatever text the pipelines hold.
pub fn junit(all: &[CheckResult]) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    // Writing to memory cannot fail.
    let _ = writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)));
    let _ = (writer.create_element("testsuites"))
        .write_inner_content(|writer| all.iter().try_for_each(|one| write_suite(writer, one)));
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

fn write_suite(writer: &mut Writer<Vec<u8>>, result: &CheckResult) -> io::Result<()> {
    let (name, cases) = (xml_characters(&result.page.name), test_cases(result));
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    let suite = writer.create_element("testsuite").with_attributes([
        ("name", &*name),
        ("tests", &cases.len().to_string()),
        ("failures", &count(Status::Failed).to_string()),
        ("errors", "0"),
        ("skipped", &count(Status::Skipped).to_string()),
    ]);
    suite.write_inner_content(|w| cases.iter().try_for_each(|case| write_case(w, &name, case)))?;
    Ok(())
}

fn write_case(writer: &mut Writer<Vec<u8>>, suite: &str, case: &TestCase) -> io::Result<()> {
    let element = (writer.create_element("testcase"))
        .with_attributes([("classname", suite), ("name", &xml_characters(&case.name))]);
    let child = match case.status {
        Status::Passed => return element.write_empty().map(drop),
        Status::Failed => "failure",
        Status::Skipped => "skipped",
    };
    element.write_inner_content(|writer| {
        (writer.create_element(child))
            .with_attribute(("message", &*xml_characters(&case.message)))
            .write_text_content(BytesText::new(&xml_characters(&case.details.join("\n"))))
            .map(drop)
    })?;
    Ok(())
}

fn test_cases(result: &CheckResult) -> Vec<TestCase> {
    let mut cases = Vec::new();
    for claim in &result.page.claims {
        for cell in &claim.cells {
            let mut message = vec![cell.verdict.to_string(), cell.reason.clone()];
            message.extend(cell.decisive_findings().next().map(ToString::to_string));
            message.retain(|part| !part.is_empty());
            cases.push(TestCase {
                name: match cell.labels.is_empty() {
                    true => claim.name.clone(),
                    false => format!("{} [{}]", claim.name, cell.place(None)),
                },
                status: match cell.verdict {
                    Verdict::Holds => Status::Passed,
                    verdict if verdict.blocks(result.require_all) => Status::Failed,
                    _ => Status::Skipped,
                },
                message: message.join(": "),
                details: cell_details(cell),
            });
        }
    }
    cases.push(TestCase {
        name: "The results match the lock".to_owned(),
        status: match &result.lock {
            LockState::Compared(drift) if !drift.any() => Status::Passed,
            LockState::Compared(_) | LockState::Unreached => Status::Failed,
            LockState::Ignored | LockState::Absent => Status::Skipped,
        },
        message: result.lock.summary(),
        details: result.lock.drift().map(drift_details).unwrap_or_default(),
    });
    if let tasks @ 1.. = result.unrepeatable.len() {
        cases.push(TestCase {
            name: "Equal inputs give equal results".to_owned(),
            status: Status::Failed,
            message: format!("{} gave other results", counted(tasks, "task")),
            details: result.unrepeatable_lines().collect(),
        });
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_forbidden_characters_in_users_text_leave_the_xml_well_formed() {
        let mut result = CheckResult::unfinished("<a \"b\" & \0\u{ffff}>".into());
        result.lock = LockState::Absent;
        result.unrepeatable.push("]]>\x1b</failure>".into());
        let expected = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="NAME" tests="2" failures="1" errors="0" skipped="1">
    <testcase classname="NAME" name="The results match the lock">
      <skipped message="There is no lock file."></skipped>
    </testcase>
    <testcase classname="NAME" name="Equal inputs give equal results">
      <failure message="1 task gave other results">other results from equal inputs: ]]&gt; &lt;/failure&gt;</failure>
    </testcase>
  </testsuite>
</testsuites>
"#;
        let name = "&lt;a &quot;b&quot; &amp;  \u{fffd}&gt;";
        assert_eq!(junit(&[result]), expected.replace("NAME", name));
    }
}
