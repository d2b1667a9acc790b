//! Makes changed statements announce that they ran.

use std::collections::HashMap;

use super::{ChangedLine, Code, Effect, Node, Shape};

/// The variable that names the file to which each probe appends its id and a line feed, once in
/// each process. Without it, probes do nothing.
pub const REACH_VARIABLE: &str = "PROVEFAB_REACH";

/// A file whose changed statements announce that they ran. Its lines keep their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probed {
    /// The new text.
    pub text: String,
    /// Each probe's id, with the changed lines that it stands for. A line that can hold no probe,
    /// as in a `const fn`, is in none.
    pub probes: Vec<(u32, Vec<u32>)>,
}

impl Code {
    /// Its text with probes for `lines`, numbered from `first_id`.
    ///
    /// A probe stands at the start of the statement that holds the line, so it may fire where the
    /// line itself is passed over, and never stays silent where the line runs.
    pub fn with_probes(&self, lines: &[ChangedLine], first_id: u32) -> Probed {
        let (mut edits, mut probes) = (Vec::new(), Vec::<(u32, Vec<u32>)>::new());
        let mut by_site = HashMap::<usize, usize>::new();
        for changed in lines.iter().filter(|changed| changed.effect == Effect::Call) {
            for site in self.anchor(changed.line).into_iter().flat_map(sites) {
                let id = first_id + probes.len() as u32;
                if let Some(known) = by_site.get(&site.index) {
                    probes[*known].1.push(changed.line);
                } else if let Some(probe) = self.language().probe(site, id, first_id) {
                    by_site.insert(site.index, probes.len());
                    probes.push((id, vec![changed.line]));
                    edits.extend(probe);
                } else {
                    continue;
                }
                break;
            }
        }
        if !probes.is_empty() {
            let ids = first_id..first_id + probes.len() as u32;
            edits.extend(self.language().probe_support(self.root(), ids));
        }
        Probed { text: self.edited(edits), probes }
    }

    /// The node that stands for `line`: its first token in a function that is more than a bracket.
    fn anchor(&self, line: u32) -> Option<Node<'_>> {
        let tokens = || {
            self.nodes_in(self.line_bytes(line))
                .filter(|node| node.is_leaf() && node.function().is_some())
        };
        let is_brace = |token: &Node| matches!(token.kind(), "{" | "}");
        tokens().find(|token| !is_brace(token) && token.hash() != 0).or_else(|| {
            let token = tokens().next()?;
            let block = token.parent().filter(|parent| is_brace(&token) && parent.is(Shape::Block));
            block
                .and_then(|block| block.walk().skip(1).find(|node| node.is_statement()))
                .or(Some(token))
        })
    }
}

/// The places that run whenever `anchor` does, nearest first, within its function.
fn sites(anchor: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_whole_body = |node: &Node| {
        node.part() == "body"
            && !node.is(Shape::Block)
            && node.parent().is_some_and(Node::is_callable)
    };
    let within = anchor.upwards().take_while(|node| node.function().is_some());
    within.flat_map(move |node| {
        let earlier = node.earlier().filter(move |it| node.is_statement() && it.is_statement());
        Some(node)
            .filter(|node| node.is_statement() || is_whole_body(node))
            .into_iter()
            .chain(earlier)
    })
}
