//! The old source with what a test merely looks for: new names, and files that it reads.
//!
//! A test that passes there may call changed code, but does not depend on it.

use provefab_core::{
    Fault,
    evidence::{Outcome, ProofStatus},
};

use super::{
    bench::Bench,
    change::Change,
    engine::Engine,
    language::Role,
    names::occurrences,
    proof::{Judged, changes_source},
    runner::TestId,
    sides::{self, Overlay, Side},
};

/// What the cases `ids` of one test are worth, if that is less than a proof. It costs a run only
/// where the test names something new.
pub(super) async fn doubt(engine: &Engine, ids: &[&TestId]) -> Result<Option<Judged>, Fault> {
    let change = &engine.change;
    let Some(code) = change.find(ids[0]).map(|found| found.text()) else { return Ok(None) };
    let read: Vec<_> = files_named_in(change, &code).filter(|_| changes_source(change)).collect();
    // A compiler has already refused a test that uses a name which the old source lacks.
    let uses_new_name = !matches!(ids[0].runner, "cargo" | "go") && change.defines_name_in(&code);
    if read.is_empty() && !uses_new_name {
        return Ok(None);
    }
    let mut overlay = sides::overlays(change, &engine.plan.tests)[Side::Before as usize].clone();
    overlay.0.extend(read.iter().map(|path| ((*path).clone(), change.edits[*path].new.clone())));
    if uses_new_name {
        add_new_names(change, &mut overlay);
    }
    let mut bench = Bench::new(engine, "control", overlay);
    let results = bench.run(ids, false).await?.results;
    bench.close().await?;
    let passes = ids.iter().all(|id| results.outcome(id) == Some(Outcome::Passed));
    Ok(passes.then_some(match read[..] {
        [] => Judged { status: ProofStatus::Weak, why: "" },
        _ => Judged {
            status: ProofStatus::Inconclusive,
            why: "needs only a changed file that it names, and none of the changed source",
        },
    }))
}

/// The changed files that hold no code, and whose names stand in `code`.
fn files_named_in<'a>(change: &'a Change, code: &'a str) -> impl Iterator<Item = &'a String> {
    let data = change.files.iter().filter(|it| matches!(it.role, Role::Other | Role::Manifest));
    data.map(|file| &file.path).filter(|path| {
        path.rsplit('/').next().is_some_and(|name| occurrences(code, name).next().is_some())
    })
}

/// Gives the old source each new file, and each outermost definition of a new name.
fn add_new_names(change: &Change, overlay: &mut Overlay) {
    for (file, code, _) in change.changed_code() {
        let text = overlay.text(change, &file.path).map_or(code.text().into(), |old| {
            let new = code.items().filter(|item| change.new_name_defined_by(item).is_some());
            new.fold(old, |text, item| format!("{text}\n{item}\n"))
        });
        overlay.write(change, &file.path, text);
    }
}
