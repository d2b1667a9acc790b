//! The gates on a snapshot. A failure is run once more, on a fresh view, to spot flakiness.

use super::Turn;
use crate::{
    Fault,
    ids::TreeId,
    ports::gates::GateResult,
    record::Detail,
    task::{Gated, Setback, Step},
};

impl Turn<'_> {
    pub fn gated(&mut self, tree: TreeId, mut results: Vec<GateResult>) {
        if !results.iter().map(|result| &result.command).eq(&self.task.pass.gates) {
            return self.faulted(&Fault::Permanent("the gate runner left out a gate".into()));
        }
        let first = self.task.pass.gated.take().filter(|first| first.tree == tree);
        for (result, first) in results.iter_mut().zip(first.iter().flat_map(|it| &it.results)) {
            result.flaky = result.passed() && !first.passed();
        }
        self.record(Detail::Gates { results: results.clone() });
        let failed: Vec<_> = results.iter().filter(|result| !result.passed()).cloned().collect();
        let pass = &mut self.task.pass;
        pass.gated = Some(Gated { tree, results });
        match (failed.is_empty(), first) {
            (true, _) if pass.reproduction().is_some() => pass.step = Step::ReproduceAfter,
            (true, _) => self.seek_approval(),
            (false, None) => {}
            (false, Some(_)) => self.send_back(Setback::Gates(failed)),
        }
    }
}
