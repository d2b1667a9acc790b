//! A repository's own rules for changes, from `.provefab/rules.md` in the base commit.

use pulldown_cmark::{Event, Parser, Tag};

use crate::{pattern::Patterns, text::Untrusted};

/// Where the rules are.
pub const RULES_FILE: &str = ".provefab/rules.md";
const MOST_RULES: usize = 100;
const SUMMARY_CHARS: usize = 120;
const RULE_CHARS: usize = 2_000;
const FILE_BYTES: usize = 1024 * 1024;

/// One rule.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The n of Rn.
    pub number: u32,
    /// Its heading.
    pub summary: Untrusted,
    /// The paths that it is about; `None` for all.
    pub paths: Option<Patterns>,
    /// Its `paths:` and `sources:` lines and its text, as written.
    pub text: Untrusted,
}

/// Why a rules file is not applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{RULES_FILE}, line {line}: {message}")]
pub struct InvalidRules {
    /// The line at fault, from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl Rule {
    /// Whether it applies to work on these paths.
    pub fn applies_to<'a>(&self, mut paths: impl Iterator<Item = &'a Untrusted>) -> bool {
        let matches =
            |own: &Patterns| paths.any(|path| own.matches(path.raw().trim_start_matches("./")));
        self.paths.as_ref().is_none_or(matches)
    }

    /// The rules in a file. Text before the first rule, and under other headings, is no rule.
    ///
    /// ```
    /// use provefab_core::rules::Rule;
    ///
    /// let rules = Rule::parse(&"## R4: No floats for money\npaths: src/**\n\nUse cents.".into())?;
    /// assert!(rules[0].number == 4 && rules[0].applies_to([&"src/pay.rs".into()].into_iter()));
    /// # Ok::<(), provefab_core::rules::InvalidRules>(())
    /// ```
    pub fn parse(file: &Untrusted) -> Result<Vec<Self>, InvalidRules> {
        if file.raw().len() > FILE_BYTES {
            return Err(InvalidRules { line: 1, message: "the file is larger than 1 MB".into() });
        }
        let text =
            file.raw().trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        // After `##`, a no-break space would silently turn a rule into plain text.
        let text = text.replace("##\u{a0}", "## ");
        let headings = Parser::new(&text).into_offset_iter().filter_map(|(event, range)| {
            let own_line = text[..range.start]
                .trim_end_matches(' ')
                .chars()
                .next_back()
                .is_none_or(|c| c == '\n');
            let rest = &text[range.start..];
            let top = rest.starts_with('#') && !rest.starts_with("###");
            (matches!(event, Event::Start(Tag::Heading { .. })) && own_line && top)
                .then_some(range.start)
        });
        let starts: Vec<_> = headings.chain([text.len()]).collect();
        let mut rules: Vec<Self> = Vec::new();
        for section in starts.windows(2) {
            let invalid = |message| InvalidRules {
                line: 1 + text[..section[0]].matches('\n').count(),
                message,
            };
            let Some(rule) = Self::read(&text[section[0]..section[1]]).map_err(invalid)? else {
                continue;
            };
            if rules.iter().any(|earlier| earlier.number == rule.number) {
                return Err(invalid(format!("R{} is defined twice", rule.number)));
            }
            if rules.len() == MOST_RULES {
                return Err(invalid(format!("there are more than {MOST_RULES} rules")));
            }
            rules.push(rule);
        }
        Ok(rules)
    }

    fn read(section: &str) -> Result<Option<Self>, String> {
        let (heading, body) = section.split_once('\n').unwrap_or((section, ""));
        let named = heading.strip_prefix("##").and_then(|rest| rest.trim_start().strip_prefix('R'));
        let Some(named) = named.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        else {
            return Ok(None);
        };
        let parts = named
            .split_once(':')
            .and_then(|(number, rest)| Some((number.trim().parse().ok()?, rest.trim())));
        let Some((number, summary)) = parts.filter(|(_, summary)| !summary.is_empty()) else {
            return Err("a rule's heading reads `## R<number>: <summary>`".into());
        };
        let text = body.trim();
        for (what, text, most) in [("summary", summary, SUMMARY_CHARS), ("text", text, RULE_CHARS)]
        {
            if text.chars().count() > most {
                return Err(format!("the {what} of R{number} is longer than {most} characters"));
            }
        }
        let fields =
            text.lines().map(str::trim).filter(|line| !line.is_empty()).map_while(|line| {
                let (name, value) = line.split_once(':')?;
                let name = name.to_ascii_lowercase();
                matches!(&*name, "paths" | "sources").then_some((name == "paths", value))
            });
        let listed =
            fields.filter(|(is_paths, _)| *is_paths).flat_map(|(_, value)| value.split(','));
        let listed: Vec<_> = listed.map(|pattern| pattern.trim().trim_matches('`')).collect();
        let paths = (!listed.is_empty()).then(|| Patterns::new(listed)).transpose();
        let paths = paths.map_err(|fault| format!("in R{number}, {fault}"))?;
        Ok(Some(Self { number, summary: summary.into(), paths, text: text.into() }))
    }
}
