//! Any runner that writes JUnit XML.

use provefab_core::evidence::Outcome;
use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

use super::{Broken, Place, Results, Runner, TestId};

pub(super) struct Junit;

impl Runner for Junit {
    fn name(&self) -> &'static str {
        "junit"
    }

    fn separator(&self) -> &'static str {
        "."
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        let (path, xml) = report.split_once('\n').unwrap_or_default();
        if xml.contains("<testsuite") && self.cases(xml, place, results).is_none() {
            results.problems.push(format!("{} is not well-formed XML", place.relative(path)));
        }
    }
}

impl Junit {
    fn cases(&self, xml: &str, place: &Place, results: &mut Results) -> Option<()> {
        let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
        reader.config_mut().expand_empty_elements = true;
        let (mut case, mut depth) = (None::<(TestId, Outcome, String)>, 0usize);
        loop {
            match reader.read_event().ok()? {
                Event::Start(tag) => match (tag.name().as_ref(), &mut case) {
                    ("testcase", _) => {
                        let name = [attribute(&tag, "classname"), attribute(&tag, "name")];
                        let name = name.into_iter().filter(|part| !part.is_empty()).collect();
                        let file = place.relative(attribute(&tag, "file"));
                        let file = (place.read)(&file).map(|_| file).unwrap_or_default();
                        case =
                            Some((place.id(self, &file, name, ""), Outcome::Passed, String::new()));
                        depth += 1;
                    }
                    (kind, Some((_, outcome, text))) => {
                        let inner = reader.read_text(tag.name()).ok()?;
                        if kind == "skipped" {
                            *outcome = Outcome::Skipped;
                        } else if matches!(kind, "failure" | "error")
                            && *outcome != Outcome::Skipped
                        {
                            let inner = inner.as_ref().replace("<![CDATA[", "").replace("]]>", "");
                            let inner = unescape(&inner).unwrap_or(inner.as_str().into());
                            *text = format!("{}\n{inner}", attribute(&tag, "message"));
                            *outcome = Outcome::Failed;
                        }
                    }
                    _ => depth += 1,
                },
                Event::End(_) => {
                    depth = depth.checked_sub(1)?;
                    match case.take() {
                        // Python's runners report a module that does not load as a test.
                        Some((id, _, text)) if text.contains("Failed to import test module") => {
                            let scope = TestId { name: Vec::new(), ..id };
                            results.broken.push(Broken::new(scope, &text));
                        }
                        Some((id, outcome, text)) => results.add(id, outcome, &text),
                        None => {}
                    }
                }
                Event::Eof => return (depth == 0).then_some(()),
                _ => {}
            }
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let found = tag.try_get_attribute(name).ok().flatten();
    found.and_then(|it| Some(unescape(&it.value).ok()?.into_owned())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    const REPORT: &str = r#"out.xml
<testsuites><testsuite><testcase classname="m.C" name="a &amp; b"/>
<testcase name="c"><failure message="1 != 2">at &lt;top&gt;</failure><system-out/></testcase>
<testcase name="d"><skipped/></testcase></testsuite></testsuites>"#;

    #[test]
    fn each_case_has_its_outcome() {
        let results = read(&Junit, REPORT);
        assert_eq!(outcomes(&results), [" c Failed", " d Skipped", " m.C|a & b Passed"]);
        assert_eq!(results.tests.values().next().unwrap().text, "1 != 2\nat <top>");
        assert!(results.is_complete());
    }

    #[test]
    fn a_file_that_was_cut_off_is_a_problem() {
        assert!(!read(&Junit, REPORT.trim_end_matches("</testsuites>")).is_complete());
    }
}
