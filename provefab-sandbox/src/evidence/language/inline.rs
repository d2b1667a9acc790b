//! Tests that share a file with the code that they test, and carrying them from one side to the other.

use std::{collections::HashMap, ops::Range};

use super::{Code, Edit, Node, Shape, syntax::hash_of};

impl Code {
    /// A hash of its inline tests and what supports them, or `None` where it has none.
    pub fn inline_tests_fingerprint(&self) -> Option<u64> {
        let items = self.inline_items().into_iter();
        let parts = items.flat_map(|item| item.attributes().chain([item])).map(Node::hash);
        let examples = self.documented().into_iter().filter_map(|(_, bytes)| self.examples(bytes));
        let hashes: Vec<_> = parts.chain(examples).collect();
        (!hashes.is_empty()).then(|| hash_of(hashes))
    }

    /// Its text with the inline tests of `other` in place of its own; with none, without tests.
    /// An item that both sides have also takes the other's documentation, where its examples differ.
    pub fn with_tests_of(&self, other: Option<&Self>) -> String {
        let mut own = self.inline_items();
        let mut edits = Vec::new();
        for item in other.map(Self::inline_items).unwrap_or_default() {
            let text =
                &item.code.text()[item.code.documentation_start(item.extent().start)..item.end()];
            let place = place_of(item);
            if let Some(twin) = own.iter().position(|twin| place_of(*twin) == place) {
                edits.push(Edit { text: text.into(), ..self.blank(own.remove(twin).extent(), "") });
            } else {
                edits.push(self.adoption(item, text));
            }
        }
        edits.extend(own.iter().map(|item| self.blank(item.extent(), "")));
        if let Some(other) = other {
            let theirs: HashMap<_, _> = other.documented().into_iter().collect();
            for (place, bytes) in self.documented() {
                let differs = |it: &&Range<usize>| {
                    other.examples((*it).clone()) != self.examples(bytes.clone())
                };
                if let Some(theirs) = theirs.get(&place).filter(differs) {
                    edits.push(Edit { bytes, text: other.text()[theirs.clone()].into() });
                }
            }
        }
        self.edited(edits)
    }

    /// Tells whether a node belongs to the inline tests.
    pub(super) fn inline_test_filter(&self) -> impl Fn(Node<'_>) -> bool {
        let extents: Vec<_> = self.inline_items().into_iter().map(Node::extent).collect();
        move |node| {
            let next = extents.partition_point(|extent| extent.end <= node.start());
            node.index > 0 && extents.get(next).is_some_and(|extent| extent.contains(&node.start()))
        }
    }

    fn inline_items(&self) -> Vec<Node<'_>> {
        self.language().inline_tests(self.root())
    }

    /// Puts `item` of the other side into the same module here, which is made if it is missing.
    fn adoption(&self, item: Node<'_>, text: &str) -> Edit {
        let mut text = text.to_owned();
        // A macro is known only below its definition.
        let goes_first = item.kind() == "macro_definition" || text.contains("#[macro_use]");
        for scope in item.upwards().skip(1).filter(|node| node.is(Shape::Scope)) {
            let place = place_of(scope);
            let twin = self.root().walk().find(|it| it.is(Shape::Scope) && place_of(*it) == place);
            if let Some(body) = twin.and_then(|twin| twin.field("body")) {
                return Edit::insert(body.end() - 1, format!("\n{text}\n"));
            }
            let header = scope.start()..scope.field("body").map_or(scope.end(), Node::start);
            text = format!("{}{{\n{text}\n}}", &item.code.text()[header]);
        }
        match self.root().children().find(|it| goes_first && !it.text().starts_with("#!")) {
            Some(first) => {
                Edit::insert(self.documentation_start(first.start()), format!("{text}\n"))
            }
            None => Edit::insert(self.text().len(), format!("\n{text}\n")),
        }
    }

    /// Each item of the product that can hold doctests, with the bytes of its documentation.
    fn documented(&self) -> Vec<(Vec<String>, Range<usize>)> {
        if self.language().name() != "rust" {
            return Vec::new();
        }
        let is_test = self.inline_test_filter();
        let items = self.root().walk().filter(|node| {
            node.kind().ends_with("_item") && node.field("name").is_some() && !is_test(*node)
        });
        let items = items.filter(|item| item.function().is_none()).map(|item| {
            let start = item.extent().start;
            (place_of(item), self.documentation_start(start)..start)
        });
        let mut counts = HashMap::new();
        let mut items: Vec<_> = items.collect();
        items.iter().for_each(|(place, _)| *counts.entry(place.clone()).or_insert(0) += 1);
        items.retain(|(place, _)| counts[place] == 1);
        items
    }

    /// A hash of the fenced code in the documentation at `bytes`, where it has any.
    fn examples(&self, bytes: Range<usize>) -> Option<u64> {
        let fenced = self.text()[bytes].split("```").skip(1).step_by(2);
        let words: String =
            fenced.flat_map(str::split_whitespace).filter(|word| *word != "///").collect();
        (!words.is_empty()).then(|| hash_of(words))
    }
}

/// What names an item on both sides: its own header and those of the scopes around it.
fn place_of(item: Node<'_>) -> Vec<String> {
    let header = |node: Node| match node.field("name") {
        Some(name) => format!("{} {}", node.kind(), name.text()),
        None => node.parts().filter(|part| part.part() != "body").map(Node::compact).collect(),
    };
    item.upwards().filter(|node| *node == item || node.is(Shape::Scope)).map(header).collect()
}
