//! Makes the source of one side read like that of the other while it behaves as before, so that a
//! test which reads text or a version number cannot tell the sides apart.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use similar::{DiffTag, TextDiff};

use super::{
    change::Change,
    language::{ChangedFile, ChangedLine, Code, Effect, Role},
    pattern,
    sides::Overlay,
};

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*"?version"?\s*[:=]\s*["']?v?\d[\w.+-]*["']?,?\s*$"#));
static READS_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\bread|\.read|open\(|include_|source|toString\(\)|String\(|embed|\?raw|grep|linecache",
    )
});

/// Lines that differ between two texts.
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

impl Hunk {
    /// The changed lines in it, or beside it where it only deletes.
    fn lines<'a>(&self, all: &'a [ChangedLine]) -> impl Iterator<Item = &'a ChangedLine> {
        let beside = usize::from(self.new.is_empty());
        let span = self.new.start + 1 - beside..=self.new.end + beside;
        all.iter().filter(move |changed| span.contains(&(changed.line as usize)))
    }
}

/// Two texts as lines, with their differences.
struct Diff<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    hunks: Vec<Hunk>,
}

impl<'a> Diff<'a> {
    fn of(old: &'a str, new: &'a str) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let [bare_old, bare_new] =
            [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|it| it.trim_end())));
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(2))
            .diff_slices(&bare_old, &bare_new);
        let steps = diff.ops().iter().map(|step| step.as_tag_tuple());
        let hunks =
            steps.filter(|step| step.0 != DiffTag::Equal).map(|(_, old, new)| Hunk { old, new });
        Self { hunks: hunks.collect(), old, new }
    }

    /// The old text with those hunks made that `made` holds for.
    fn partly(&self, made: impl Fn(&Hunk) -> bool) -> String {
        let (mut lines, mut done) = (Vec::<&str>::new(), 0);
        for hunk in self.hunks.iter().filter(|hunk| made(hunk)) {
            lines.extend(&self.old[done..hunk.old.start]);
            lines.extend(&self.new[hunk.new.clone()]);
            done = hunk.old.end;
        }
        lines.extend(&self.old[done..]);
        lines.concat()
    }

    fn is_version(&self, hunk: &Hunk) -> bool {
        self.old[hunk.old.clone()]
            .iter()
            .chain(&self.new[hunk.new.clone()])
            .all(|line| VERSION.is_match(line))
    }
}

/// Whether all that differs in a file which is no code is a version number.
pub(super) fn only_sets_version(file: &ChangedFile) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let Some((old, new)) = file.old_text.as_deref().zip(file.new_text.as_deref()) else {
        return false;
    };
    let diff = Diff::of(old, new);
    matches!(&*name, "version" | "version.txt" | ".version")
        || file.role == Role::Manifest && diff.hunks.iter().all(|hunk| diff.is_version(hunk))
}

/// Gives the old source in `overlay` the new version numbers and comments, and the new code as comments.
pub(super) fn as_new(change: &Change, overlay: &mut Overlay) {
    // The members of a Cargo workspace ask for each other's versions.
    let is_alone = change.paths().filter(|path| path.ends_with("Cargo.toml")).count() == 1;
    for file in change.files.iter().filter(|file| only_sets_version(file)) {
        if is_alone || !file.path.ends_with("Cargo.toml") {
            overlay.0.insert(file.path.clone(), change.edits[&file.path].new.clone());
        }
    }
    let reads_text = may_read_text(change);
    for (index, file) in
        change.files.iter().enumerate().filter(|(_, file)| file.role == Role::Source)
    {
        let (Some(new), Some(old)) = (&file.new, overlay.text(change, &file.path)) else {
            continue;
        };
        let lines = change.lines.get(&index).map_or(&[][..], Vec::as_slice);
        let old = match reads_text || file.path.ends_with(".py") {
            true => with_comments_of(&file.path, [&old, new.text()], lines, false).unwrap_or(old),
            false => old,
        };
        let diff = Diff::of(&old, new.text());
        let mut text = diff.partly(|hunk| {
            let effects = hunk.lines(lines).map(|line| line.effect);
            effects.min() == Some(Effect::Version) && hunk.old.len() == hunk.new.len()
        });
        if reads_text {
            let hunks = diff.hunks.iter().filter(|hunk| hunk.lines(lines).next().is_some());
            let notes = hunks.map(|hunk| (hunk.old.end, &diff.new[hunk.new.clone()]));
            text = annotated(&file.path, text, notes.collect());
        }
        overlay.write(change, &file.path, text);
    }
}

/// One of two `texts`, the old and the new, with the comments and docstrings of the other where
/// those stand apart from the changed `lines`.
pub(super) fn with_comments_of(
    path: &str,
    texts: [&str; 2],
    lines: &[ChangedLine],
    of_new_code: bool,
) -> Option<String> {
    let text = Diff::of(texts[0], texts[1])
        .partly(|hunk| hunk.lines(lines).next().is_some() == of_new_code);
    (meaning(path, &text) == meaning(path, texts[usize::from(of_new_code)])).then_some(text)
}

fn meaning(path: &str, text: &str) -> Option<u64> {
    Code::parse(path, text).map(|code| code.fingerprint())
}

/// `text`, whose lines are numbered as those of the new side of `file`, with the old lines as comments.
pub(super) fn as_old(
    change: &Change,
    file: &ChangedFile,
    lines: &[ChangedLine],
    text: String,
) -> String {
    let sides = file.old_text.as_deref().zip(file.new_text.as_deref());
    let Some((old, new)) = sides.filter(|_| may_read_text(change)) else { return text };
    let diff = Diff::of(old, new);
    let hunks = diff.hunks.iter().filter(|hunk| hunk.lines(lines).next().is_some());
    annotated(
        &file.path,
        text,
        hunks.map(|hunk| (hunk.new.end, &diff.old[hunk.old.clone()])).collect(),
    )
}

/// The new side of `file` with every hunk undone that holds one of `lines`.
pub(super) fn without_hunks_at(file: &ChangedFile, lines: &[ChangedLine]) -> String {
    let [old, new] =
        [&file.old_text, &file.new_text].map(|text| text.as_deref().unwrap_or_default());
    Diff::of(old, new).partly(|hunk| hunk.lines(lines).next().is_none())
}

/// Comments would cost a rebuild, which is spared where no changed test could be reading text.
fn may_read_text(change: &Change) -> bool {
    let mut tests = change.files.iter().filter(|file| match file.role {
        Role::Source => {
            file.new.as_ref().is_some_and(|code| code.inline_tests_fingerprint().is_some())
        }
        role => matches!(role, Role::Test | Role::TestSupport | Role::RunnerSettings),
    });
    tests.any(|file| file.new_text.as_deref().is_some_and(|text| READS_TEXT.is_match(text)))
}

/// `text` with each note as a comment at the end of its line, counted from 1. Where that would
/// change its meaning, as within a string, the notes go at the end of the file.
fn annotated(path: &str, text: String, notes: Vec<(usize, &[&str])>) -> String {
    let sign = if path.ends_with(".py") { "#" } else { "//" };
    let comment = |note: &[&str]| {
        format!(" {sign} : {}", note.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" "))
    };
    let mut lines: Vec<String> = text.split('\n').map(String::from).collect();
    let (mut left_over, mut all) = (String::new(), String::new());
    for (line, note) in notes.into_iter().filter(|(_, note)| !note.is_empty()) {
        all += &format!("\n{}\n", comment(note).trim_start());
        match lines.get_mut(line.saturating_sub(1)) {
            Some(line) if !line.trim_start().starts_with(['/', '#', '*']) => {
                line.insert_str(line.trim_end_matches('\r').len(), &comment(note));
            }
            _ => left_over += &format!("\n{}\n", comment(note).trim_start()),
        }
    }
    let (wanted, candidates) =
        (meaning(path, &text), [lines.join("\n") + &left_over, text.clone() + &all]);
    candidates.into_iter().find(|candidate| meaning(path, candidate) == wanted).unwrap_or(text)
}

#[cfg(all(test, feature = "python"))]
mod tests {
    use super::*;

    #[test]
    fn a_note_never_changes_what_code_means() {
        let note = vec![(2, &["    return 2\n"][..])];
        let plain = annotated("a.py", "def f():\n    return 1\n".into(), note.clone());
        assert_eq!(plain, "def f():\n    return 1 # : return 2\n");
        let quoted = annotated("a.py", "A = '''\ntext\n'''\n".into(), note);
        assert_eq!(quoted, "A = '''\ntext\n'''\n\n# : return 2\n");
    }

    #[test]
    fn only_the_hunks_at_the_given_lines_are_undone() {
        let [old, new] = ["A = 1\n\ndef f():\n    return 1\n", "A = 2\n\ndef f():\n    return 2\n"];
        let file = ChangedFile::new("a.py", Role::Source, Some(old.into()), Some(new.into()));
        let text = without_hunks_at(&file, &[ChangedLine { line: 4, effect: Effect::Call }]);
        assert_eq!(text, "A = 2\n\ndef f():\n    return 1\n");
    }
}
