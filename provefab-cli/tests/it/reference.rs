//! Keeps the reference, the example file and the published schema in step with the settings.

use std::{env, fs};

use provefab_cli::settings::Settings;
use provefab_core::settings::RepoSettings;
use serde_json::Value;

const REFERENCE: &str = include_str!("../../../docs/configuration.md");
const EXAMPLE: &str = include_str!("../../../examples/provefab.toml");
/// Marks a line of the example file whose value is not the default.
const SAMPLE: &str = "# for example";

fn load(text: &str) -> Settings {
    Settings::parse(text, "provefab.toml".as_ref()).unwrap_or_else(|why| panic!("{why}"))
}

fn schema() -> Value {
    schemars::schema_for!(Settings).to_value()
}

/// The setting that a line such as `#key = value` leaves out. Prose has a space after its `#`.
fn setting(line: &str) -> Option<&str> {
    line.strip_prefix('#').filter(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '['))
}

fn example_with(wanted: impl Fn(&str) -> bool) -> String {
    let lines = EXAMPLE.lines().map(|line| setting(line).filter(|it| wanted(it)).unwrap_or(line));
    Vec::from_iter(lines).join("\n")
}

#[test]
fn the_published_schema_is_current_and_accepts_the_example() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/provefab.schema.json");
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(path, format!("{:#}\n", schema())).unwrap();
    }
    let published: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    assert!(
        published == schema(),
        "run `UPDATE_SCHEMA=1 cargo test -p provefab-cli --test it reference`"
    );
    let validator = jsonschema::validator_for(&published).unwrap();
    validator.validate(&toml::from_str(&example_with(|_| true)).unwrap()).unwrap();
    assert!(!validator.is_valid(&toml::from_str("[jev]\nmodel = 'jev-latest'").unwrap()));
}

#[test]
fn the_reference_and_the_example_have_every_key() {
    let schema = schema();
    let tables = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    let keys =
        tables.filter_map(|table| table["properties"].as_object()).flat_map(|keys| keys.keys());
    let mut missing = Vec::new();
    for key in keys {
        for (file, text, forms) in [
            (
                "docs/configuration.md",
                REFERENCE,
                [format!("`{key}`"), format!("{key}]"), format!(".{key}.")],
            ),
            (
                "examples/provefab.toml",
                EXAMPLE,
                [format!("{key} = "), format!("{key}]"), format!(".{key}.")],
            ),
        ] {
            if !forms.iter().any(|form| text.contains(form)) {
                missing.push(format!("{file} lacks {key}"));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_example_loads() {
    load(&example_with(|_| true));
    for example in REFERENCE.split("```toml\n").skip(1) {
        load(example.split_once("```").unwrap().0);
    }
}

#[test]
fn the_defaults_that_are_shown_are_the_real_ones() {
    let mut spelled_out = load(&example_with(|line| !line.ends_with(SAMPLE)));
    for repo in &mut spelled_out.repos {
        let defaults = RepoSettings::new(repo.slug.clone(), Vec::new());
        repo.label.take_if(|label| *label == defaults.label);
        repo.poll_interval.take_if(|interval| *interval == defaults.poll_interval);
    }
    assert_eq!(spelled_out, load(EXAMPLE));

    let defaults = EXAMPLE.lines().filter_map(setting).filter(|line| !line.ends_with(SAMPLE));
    for (key, value) in defaults.filter_map(|line| line.split_once(" = ")) {
        let (key, value) = (format!("`{key}`"), format!("`{}`", value.trim_matches('"')));
        let stated = REFERENCE.lines().any(|line| line.contains(&key) && line.contains(&value));
        assert!(stated, "docs/configuration.md does not give {key} the default {value}");
    }
}
