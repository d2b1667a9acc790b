//! Reads enough of a shell script to tell which commands it plainly runs. What it cannot follow,
//! such as a substitution, it passes over: a missed refusal costs one turn, and a wrong one more.

use std::sync::LazyLock;

use regex::Regex;

/// One simple command.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Simple {
    pub words: Vec<String>,
    /// The files that its output is redirected to.
    pub targets: Vec<String>,
}

pub(super) fn commands(script: &str) -> Vec<Simple> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"#;
        Regex::new(&format!(r"(?s)\\\n|#[^\n]*|<<<|<<-?|>[>|&]?|[;&|()\n]|{word}")).expect("valid")
    });
    let mut commands = vec![];
    let mut current = Simple::default();
    let (mut at, mut operator, mut documents) = (0, "", Vec::new());
    while let Some(token) = TOKEN.find_at(script, at) {
        at = token.end();
        match token.as_str() {
            end @ (";" | "&" | "|" | "(" | ")" | "\n") => {
                commands.push(std::mem::take(&mut current));
                if end == "\n" {
                    documents
                        .drain(..)
                        .for_each(|end: String| at += document_length(&script[at..], &end));
                }
            }
            text if text.starts_with(['<', '>']) => operator = text,
            text if text.starts_with('#') || text == "\\\n" => {}
            text => {
                let word = shlex::split(text).unwrap_or_default().concat();
                match std::mem::take(&mut operator) {
                    "" => current.words.push(word),
                    "<<" | "<<-" => documents.push(word),
                    "<<<" => {}
                    _ => current.targets.push(word),
                }
            }
        }
    }
    commands.push(current);
    commands.retain(|command| *command != Simple::default());
    commands
}

/// The length of the here-document at the start of `rest`, with the line that ends it.
fn document_length(rest: &str, end: &str) -> usize {
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        length += line.len();
        if line.trim() == end {
            break;
        }
    }
    length
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_read_without_a_panic(script in r#"[a-cé <>|&;#'"\\\n()-]{0,40}"#) {
            prop_assert!(commands(&script).len() <= script.len());
        }

        #[test]
        fn quoted_words_come_back_as_they_were(words in prop::collection::vec("[ -~é\n]{0,12}", 1..5)) {
            let script = shlex::try_join(words.iter().map(String::as_str)).unwrap();
            prop_assert_eq!(commands(&script), [Simple { words, targets: vec![] }]);
        }
    }
}
