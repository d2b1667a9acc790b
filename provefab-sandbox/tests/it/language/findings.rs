//! The findings of small changes. In `findings.txt`, a case starts with `=== name: kinds`, a file with
//! `--- path`, and a line that only one side has with `-` or `+`.

use provefab_sandbox::evidence::language::{
    ChangedFile, Roles, pair_tests, special_cases, syntax_findings,
};

fn file(section: &str) -> ChangedFile {
    let (path, lines) = section.split_once('\n').expect("a path and lines");
    let side = |other| {
        let kept = lines.lines().filter(|line| !line.starts_with(other));
        let text: String = kept.map(|line| format!("{}\n", line.get(1..).unwrap_or(""))).collect();
        (!text.is_empty()).then_some(text)
    };
    let file = ChangedFile::new(path, Roles::default().of(path), side('+'), side('-'));
    assert!(
        file.old.iter().chain(&file.new).all(|code| code.syntax_error().is_none()),
        "{section}"
    );
    file
}

#[test]
fn each_case_has_exactly_its_findings() {
    let mut wrong = Vec::new();
    for case in include_str!("findings.txt")["=== ".len()..].split("\n=== ") {
        let mut sections = case.split("\n--- ");
        let (name, expected) = sections.next().unwrap().split_once(':').unwrap();
        let files: Vec<_> = sections.map(file).collect();
        let proving: Vec<_> = pair_tests(&files).iter().filter_map(|pair| pair.new).collect();
        let findings = [syntax_findings(&files), special_cases(&files, &proving)].concat();
        let kinds: Vec<_> = findings.iter().map(|finding| finding.kind.to_string()).collect();
        if kinds.join(" ") != expected.trim() {
            let details: Vec<_> = findings.iter().map(|finding| &finding.detail).collect();
            wrong.push(format!("{name}: {details:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
