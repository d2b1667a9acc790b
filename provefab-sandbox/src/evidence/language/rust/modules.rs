//! How Rust's modules map to files.

use super::{is_for_tests, needs_test};
use crate::evidence::language::{Code, Node, Shape, is_among, split_path};

/// Whether the file at `path` is compiled only for tests, as the `mod` items that lead to it from
/// its crate's root say. `None` where they cannot be followed, or the crate is itself a test.
pub(in crate::evidence::language) fn is_test_module(
    path: &str,
    read: &dyn Fn(&str) -> Option<String>,
) -> Option<bool> {
    let mut module = path.strip_suffix(".rs")?.trim_end_matches("/mod").to_owned();
    if read(path).is_some_and(|text| {
        text.contains("#![cfg(")
            && Code::parse(path, text).is_some_and(|code| {
                code.root()
                    .children()
                    .any(|it| it.kind() == "inner_attribute_item" && needs_test(it))
            })
    }) {
        return Some(true);
    }
    let mut followed = true;
    loop {
        let (folder, name) = split_path(&module);
        let own_path = format!("\"{name}.rs\"");
        let parents = ["/lib.rs", "/main.rs", "/mod.rs", ".rs"].map(|end| format!("{folder}{end}"));
        let declared = parents.iter().find_map(|parent| {
            let text = read(parent.trim_start_matches('/')).filter(|text| text.contains(name))?;
            // Parsing is the cost, and most parents have no module of tests in a file of its own.
            let lines = || text.lines().map(str::trim);
            let item = lines().position(|line| line.ends_with(&format!("mod {name};")));
            let before = item.and_then(|item| lines().nth(item.checked_sub(1)?));
            if before.is_some_and(|line| !line.contains(['#', ']', '/']))
                && !text.contains("] mod ")
            {
                return Some((parent, false));
            }
            let code = Code::parse("parent.rs", text)?;
            let declares = |item: &Node| {
                item.kind() == "mod_item"
                    && item.field("body").is_none()
                    && (item.field_text("name") == name
                        || item.attributes().any(|it| it.text().contains(&own_path)))
            };
            Some((parent, code.root().walk().find(declares)?.upwards().any(is_for_tests)))
        });
        match declared {
            Some((_, true)) => return Some(true),
            Some((parent, false))
                if parent.ends_with("src/lib.rs") || parent.ends_with("src/main.rs") =>
            {
                return followed.then_some(false);
            }
            Some(_) => {}
            None => followed = false,
        }
        if folder.is_empty() || split_path(folder).1 == "src" {
            return None;
        }
        module = folder.to_owned();
    }
}

/// The modules that a file declares, and those that its paths start with.
pub(super) fn imports(path: &str, root: Node<'_>) -> Vec<Vec<String>> {
    let mut own: Vec<_> = path.trim_end_matches(".rs").split('/').collect();
    own.pop_if(|name| is_among(name, "mod lib main"));
    let crate_root =
        own.iter().rposition(|part| *part == "src").map_or(own.len().min(1), |at| at + 1);
    let mut found = Vec::new();
    for node in root.walk() {
        let is_path = node.kind() == "scoped_identifier" || node.is(Shape::Name) && is_used(node);
        let mut parts = if node.kind() == "mod_item" && node.field("body").is_none() {
            vec!["self", node.field_text("name")]
        } else if is_path && node.parent().is_some_and(|it| it.kind() != "scoped_identifier") {
            let lists = node.upwards().filter(|it| it.kind() == "use_list");
            let starts = lists.filter_map(|list| list.parent()?.field("path"));
            let pieces: Vec<_> = [node].into_iter().chain(starts).collect();
            pieces.iter().rev().flat_map(|piece| piece.text().split("::")).map(str::trim).collect()
        } else {
            continue;
        };
        let climbs = parts.iter().take_while(|part| **part == "super").count();
        let inline = node.upwards().skip(1).filter(|it| it.kind() == "mod_item").count();
        let start = match parts[0] {
            "crate" => Some(&own[..crate_root]),
            "self" | "super" => own.get(..own.len().saturating_sub(climbs.saturating_sub(inline))),
            _ => None,
        };
        parts.retain(|part| !is_among(part, "crate self super"));
        let start = start.into_iter().flat_map(|start| [""].iter().chain(start));
        found.push(start.chain(&parts).map(|part| (*part).to_owned()).collect());
    }
    found.sort();
    found.dedup();
    found
}

/// Whether a bare name is what a `use` brings in.
fn is_used(name: Node<'_>) -> bool {
    name.part() != "alias"
        && name.parent().is_some_and(|it| {
            is_among(it.kind(), "use_list use_declaration use_wildcard extern_crate_declaration")
        })
}
