//! The gates on a snapshot. A failure is run once more, on a fresh view, to spot flakiness.

use super::Turn;
use crate::{
    Fault,
    ids::TreeId,
    ports::{
        classifier::{Blame, Rated},
        gates::GateResult,
    },
    record::Detail,
    task::{Gated, Setback},
};

impl Turn<'_> {
    pub fn gated(
        &mut self,
        tree: TreeId,
        mut results: Vec<GateResult>,
        blame: Option<Rated<Blame>>,
    ) {
        if !results.iter().map(|result| &result.command).eq(&self.task.pass.checks()) {
            return self.faulted(&Fault::Permanent("the gate runner left out a gate".into()));
        }
        let first = self.task.pass.gated.take().filter(|first| first.tree == tree);
        for (result, first) in results.iter_mut().zip(first.iter().flat_map(|it| &it.results)) {
            result.flaky = result.passed() && !first.passed();
        }
        self.record(Detail::Gates { results: results.clone() });
        let failed: Vec<_> = results.iter().filter(|result| !result.passed()).cloned().collect();
        self.task.pass.gated = Some(Gated { tree, results });
        match (failed.is_empty(), first) {
            (true, _) => self.check_further(),
            (false, None) => {}
            (false, Some(_)) => self.failed_twice(failed, blame),
        }
    }

    /// The classifier's view can earn a broken environment one wait. It never passes a gate.
    fn failed_twice(&mut self, failed: Vec<GateResult>, blame: Option<Rated<Blame>>) {
        if let Some(blame) = blame {
            self.record(Detail::Triaged { blame });
        }
        let pass = &mut self.task.pass;
        pass.blame = blame.filter(|blame| blame.confidence >= 0.5).map(|blame| blame.value);
        let may_wait = !pass.waited_for_environment && !self.cx.limits.retry_delays.is_empty();
        if pass.blame == Some(Blame::Environment) && may_wait {
            pass.waited_for_environment = true;
            let why = format!(
                "{} failed, probably through the environment",
                crate::render::commands(&failed)
            );
            self.faulted(&Fault::Transient(why));
        } else {
            self.send_back(Setback::Gates(failed));
        }
    }
}
