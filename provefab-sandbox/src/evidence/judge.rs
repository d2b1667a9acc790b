//! What follows the four runs: trials, probes, planted failures and mutants.

use std::time::Instant;

use futures_util::future::{try_join, try_join_all};
use provefab_core::{
    Fault,
    evidence::{
        BeforeAfter, Finding, FindingKind, Measured, Outcome, ProofStatus, ProvingTest, Severity,
    },
};

use super::{
    bench::Bench,
    engine::{Engine, Runs},
    findings,
    language::{Role, SyntaxFinding, special_cases, syntax_findings},
    ledger::{self, Entry},
    locate::surroundings,
    mutation,
    planted::Plant,
    proof::{self, Proof},
    runner::{Results, TestId},
    sides::{self, Side},
    trials::{self, Repeated},
};

pub(super) struct Judge<'a> {
    engine: &'a Engine,
    sides: Runs<'a>,
    syntax: Vec<SyntaxFinding>,
    entries: Vec<Entry>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(engine: &'a Engine, sides: Runs<'a>) -> Self {
        let syntax = syntax_findings(&engine.change.files);
        let entries =
            ledger::entries(&engine.change, sides.runs.each_ref().map(|it| &it.results), &syntax);
        Self { engine, sides, syntax, entries }
    }

    fn results(&self, side: Side) -> &Results {
        &self.sides.runs[side as usize].results
    }

    pub(super) async fn judge(mut self, measured: &mut Measured) -> Result<(), Fault> {
        let (engine, started) = (self.engine, Instant::now());
        self.note_problems(measured);
        engine.tell("repeating the tests that the verdict rests on");
        let proof = self.check(measured).await?;
        while self.repeat(0, measured).await? {}
        try_join_all(self.sides.benches.iter_mut().map(Bench::close)).await?;
        self.conclude(&proof, measured);
        measured.timings.insert("trials".into(), started.elapsed().as_secs_f64());

        let (after, started) = (Side::After as usize, Instant::now());
        let is_blocked = measured.findings.iter().any(|it| it.severity == Severity::Blocking);
        let (overlay, took) = (&self.sides.overlays[after], self.sides.runs[after].duration);
        let can_run = !is_blocked && measured.unfinished.is_empty();
        measured.mutants = mutation::mutants(engine, overlay, &self.entries, took, can_run).await?;
        measured.timings.insert("mutation".into(), started.elapsed().as_secs_f64());
        Ok(())
    }

    fn note_problems(&self, measured: &mut Measured) {
        let problem = |side| findings::problem(side, self.results(side), &self.engine.change);
        let others = [Side::Baseline, Side::Replay, Side::Before].into_iter();
        let others = others.filter(|side| self.sides.twins[*side as usize] == *side as usize);
        // Where the change's own run says nothing, the others have the same cause.
        measured.unfinished.extend(
            problem(Side::After)
                .map_or_else(|| others.filter_map(problem).collect(), |it| vec![it]),
        );
        let (base, after) = (self.results(Side::Baseline), self.results(Side::After));
        if let Some(what) = after
            .unexplained
            .as_ref()
            .filter(|_| after.is_complete() && measured.unfinished.is_empty())
        {
            let said = findings::sentence(
                Side::After,
                &format!("{what} though no test failed"),
                &after.output,
            );
            if base.unexplained.is_some() {
                let detail = format!("{} It does so on the base too.", said.raw());
                measured.findings.push(Finding::new(FindingKind::AlreadyFailing, detail));
            } else {
                measured.unfinished.push(said);
            }
        }
    }

    /// Runs the first trials, the probes and the planted failures, all at once.
    async fn check(&mut self, measured: &mut Measured) -> Result<Proof, Fault> {
        let (engine, change) = (self.engine, &self.engine.change);
        let (mut proof, families) =
            proof::candidates(change, &self.entries, self.results(Side::Before));
        let harness_changed = self.harness_changed();
        let plant = Plant::choose(change, &self.entries, harness_changed, &families);
        let rides = !families.is_empty() && !harness_changed && !plant.touches(change, &families);
        let after = self.sides.overlays[Side::After as usize].clone();

        // A run with probes is a trial too, which spares one where it covers all that need any.
        let trials = engine.settings.trials as usize;
        let wanting = trials::wanting(&mut self.entries, Side::After, trials, 0);
        let is_probed = |at: &usize| {
            families.iter().take(proof::ENOUGH).flatten().any(|id| *id == self.entries[*at].id)
        };
        let spare = usize::from(wanting.iter().all(is_probed));

        let probing =
            proof::establish(engine, &after, &families, Some(&plant).filter(|_| rides), &mut proof);
        let planting = async { if rides { Ok(None) } else { plant.run(engine, &after).await } };
        let (((), planted), _) =
            try_join(try_join(probing, planting), self.repeat(spare, measured)).await?;

        let planted =
            match planted.or(proof.runs.first().filter(|it| plant.was_reported(it)).cloned()) {
                // The probes may be what kept it from being reported.
                None if rides => plant.run(engine, &after).await?,
                planted => planted,
            };
        match planted {
            Some(results) => plant.judge(&results, measured),
            None if self.settings_changed() && measured.unfinished.is_empty() => {
                measured.unfinished.push(
                    "The harness changed, and no failure could be planted in a test to check it."
                        .into(),
                )
            }
            None => {}
        }
        for (run, family) in proof.runs.iter().zip(&families) {
            let passed =
                |id: &TestId| family.contains(id) && run.outcome(id) == Some(Outcome::Passed);
            for entry in self.entries.iter_mut().filter(|entry| passed(&entry.id)) {
                entry.note(Side::After, run);
            }
        }
        Ok(proof)
    }

    fn settings_changed(&self) -> bool {
        self.syntax.iter().any(|finding| finding.kind == FindingKind::HarnessChanged)
    }

    /// Whether anything changed that could forge a result: more than the bodies of tests.
    fn harness_changed(&self) -> bool {
        let commands = &self.engine.plan.tests;
        self.settings_changed()
            || self.engine.change.files.iter().any(|file| match file.role {
                Role::Test => file.new.as_ref().is_some_and(|new| {
                    let known = file.old.as_ref().map(surroundings).unwrap_or_default();
                    !surroundings(new).is_subset(&known)
                }),
                Role::TestSupport => file.new.is_some(),
                _ => sides::is_on_tests_side(file, commands),
            })
    }

    /// Gives each side's tests the trials that they need, short of `spare` after the change.
    /// Returns whether that brought any new outcome.
    async fn repeat(&mut self, spare: usize, measured: &mut Measured) -> Result<bool, Fault> {
        let (count, twins) = (self.engine.settings.trials as usize, self.sides.twins);
        let spare = |side| if side == Side::After { spare } else { 0 };
        let wanting =
            Side::ALL.map(|side| trials::wanting(&mut self.entries, side, count, spare(side)));
        let (entries, wanting) = (&self.entries, &wanting);
        let benches = self.sides.benches.iter_mut().enumerate().map(|(at, bench)| async move {
            let mut done = Vec::new();
            for side in Side::ALL.into_iter().filter(|side| twins[*side as usize] == at) {
                let tests = wanting[side as usize].iter().map(|at| entries[*at].clone()).collect();
                done.push((side, trials::repeat(bench, side, tests, count, spare(side)).await?));
            }
            Ok::<_, Fault>(done)
        });
        let mut goes_on = wanting.iter().any(|places| !places.is_empty());
        for (side, Repeated { tests, problem }) in
            try_join_all(benches).await?.into_iter().flatten()
        {
            for (at, mut test) in wanting[side as usize].iter().zip(tests) {
                *self.entries[*at].trials(side) = test.trials(side).clone();
                self.entries[*at].failures[side as usize] = test.failure(side).into();
            }
            if let Some(results) = problem {
                let reason =
                    findings::sentence(side, "the tests could not be repeated", &results.output);
                measured.unfinished.extend(Some(reason).filter(|_| measured.unfinished.is_empty()));
                goes_on = false;
            }
        }
        Ok(goes_on)
    }

    fn conclude(&self, proof: &Proof, measured: &mut Measured) {
        let change = &self.engine.change;
        let runs = Side::ALL.map(|side| self.results(side));
        findings::add(change, &self.entries, runs, &self.syntax, measured);
        if self.results(Side::After).is_complete() {
            measured
                .findings
                .extend(findings::required(&self.engine.settings.required_tests, &self.entries));
        }
        let steady = self.entries.iter().filter(|entry| entry.history.notices_change());
        let judged: Vec<_> =
            steady.filter_map(|entry| Some((entry, proof.judged.get(&entry.id)?))).collect();
        let with = |status| judged.iter().filter(move |(_, judged)| judged.status == status);
        let best = [ProofStatus::Proven, ProofStatus::Weak, ProofStatus::Inconclusive];
        let is_whole = [Side::After, Side::Before]
            .iter()
            .all(|side| findings::problem(*side, self.results(*side), change).is_none());
        let cut_short = self.results(Side::Before).cut_short.as_ref();
        let status = match best.into_iter().find(|status| with(*status).next().is_some()) {
            None if judged.is_empty() && !proof::changes_source(change) => {
                ProofStatus::NotApplicable
            }
            _ if !is_whole => ProofStatus::Inconclusive,
            None if cut_short.is_some() => ProofStatus::Inconclusive,
            best => best.unwrap_or(ProofStatus::NotProven),
        };
        let rests_on =
            with(status).filter(|_| matches!(status, ProofStatus::Proven | ProofStatus::Weak));
        let tests = rests_on.map(|(entry, _)| {
            let file =
                change.find(&entry.id).map_or(entry.id.file.clone(), |it| it.code.path().into());
            ProvingTest {
                id: entry.id.title().into(),
                path: Some(file).filter(|file| !file.is_empty()).map(Into::into),
                excerpt: findings::excerpt(entry.failure(Side::Before)),
            }
        });
        measured.before_after = BeforeAfter { status, tests: tests.collect() };
        let doubted = judged.iter().filter(|(_, judged)| !judged.why.is_empty()).take(3);
        let doubted = doubted.map(|(entry, it)| {
            format!("Test `{}` fails before the change, but {}.", entry.id.title(), it.why)
        });
        let cut_short = cut_short.map(|why| findings::sentence(Side::Before, why, ""));
        measured.unproven = doubted.map(Into::into).chain(cut_short).collect();

        let found: Vec<_> = judged.iter().filter_map(|(entry, _)| change.find(&entry.id)).collect();
        let mut located: Vec<_> = found.iter().map(|found| found.located()).collect();
        located.dedup_by(|one, other| one.test == other.test);
        measured.findings.extend(special_cases(&change.files, &located).iter().map(Finding::from));
    }
}
