//! The SQL behind each call of the store.

use std::collections::BTreeMap;

use jiff::Timestamp;
use provefab_core::{
    ids::TaskId,
    ports::store::{Claim, Commit, Committed, Content, Filter, Held, Stored},
};
use rusqlite::{
    Connection, Error, Result, Row, TransactionBehavior::Immediate, params, params_from_iter,
    types::Value,
};

fn micros(time: Option<Timestamp>) -> Option<i64> {
    time.map(Timestamp::as_microsecond)
}

fn time(row: &Row<'_>, column: usize) -> Result<Option<Timestamp>> {
    let read =
        |n| Timestamp::from_microsecond(n).map_err(|_| Error::IntegralValueOutOfRange(column, n));
    row.get::<_, Option<i64>>(column)?.map(read).transpose()
}

fn unsigned(row: &Row<'_>, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn stored(row: &Row<'_>) -> Result<Stored> {
    Ok(Stored {
        id: TaskId(unsigned(row, 0)?),
        key: row.get(1)?,
        project: row.get(2)?,
        version: unsigned(row, 3)?,
        content: Content { live: row.get(4)?, wake_at: time(row, 5)?, document: row.get(6)? },
    })
}

pub(super) fn tasks(db: &Connection, filter: Filter) -> Result<Vec<Stored>> {
    // Left to choose, the planner would walk every task to save sorting a few.
    let (selection, value): (_, Option<Value>) = match filter {
        Filter::All => ("", None),
        Filter::Id(id) => ("WHERE id = ?", Some(id.0.cast_signed().into())),
        Filter::Key(key) => ("WHERE key = ?", Some(key.into())),
        Filter::Live(project) => {
            ("INDEXED BY live_tasks WHERE live = 1 AND project = ?", Some(project.into()))
        }
        Filter::Due(now) => {
            ("INDEXED BY due_tasks WHERE wake_at <= ?", Some(now.as_microsecond().into()))
        }
    };
    db.prepare_cached(&format!(
        "SELECT id, key, project, version, live, wake_at, document FROM tasks {selection} ORDER BY id"
    ))?
    .query_map(params_from_iter(value), stored)?
    .collect()
}

pub(super) fn create(
    db: &mut Connection,
    key: &str,
    project: &str,
    content: &Content,
    entries: &[String],
) -> Result<Stored> {
    let db = db.transaction_with_behavior(Immediate)?;
    if let Some(task) = tasks(&db, Filter::Key(key.into()))?.pop() {
        return Ok(task);
    }
    let task = db.query_row(
        "INSERT INTO tasks (key, project, version, live, wake_at, document) VALUES (?, ?, 1, ?, ?, ?)
         RETURNING id, key, project, version, live, wake_at, document",
        params![key, project, content.live, micros(content.wake_at), content.document],
        stored,
    )?;
    append(&db, task.id.0.cast_signed(), entries)?;
    db.commit()?;
    Ok(task)
}

pub(super) fn commit(db: &mut Connection, commit: &Commit) -> Result<Committed> {
    let db = db.transaction_with_behavior(Immediate)?;
    let Content { document, live, wake_at } = &commit.content;
    let (task, version) = (commit.task.0.cast_signed(), commit.expected_version.cast_signed());
    let changed = db
        .prepare_cached(
            "UPDATE tasks SET version = version + 1, live = ?, wake_at = ?, document = ?
             WHERE id = ? AND version = ?",
        )?
        .execute(params![live, micros(*wake_at), document, task, version])?;
    if changed == 0 {
        return Ok(Committed::Conflict);
    }
    let now = commit.now.as_microsecond();
    db.prepare_cached("DELETE FROM claims WHERE until <= ?")?.execute([now])?;
    for id in &commit.releases {
        db.prepare_cached("DELETE FROM claims WHERE name = ? AND task = ? AND tag = ?")?
            .execute(params![id.name, task, id.tag])?;
    }
    for claim in &commit.claims {
        if !take(&db, task, claim, now)? {
            return Ok(Committed::Refused(claim.id.name.clone()));
        }
    }
    append(&db, task, &commit.entries)?;
    db.commit()?;
    Ok(Committed::Done)
}

/// Writes the claim, and says whether its name is still within the limit.
fn take(db: &Connection, task: i64, claim: &Claim, now: i64) -> Result<bool> {
    let Claim { id, amount, limit, until } = claim;
    db.prepare_cached(
        "REPLACE INTO claims (name, task, tag, amount, until) VALUES (?, ?, ?, ?, ?)",
    )?
    .execute(params![id.name, task, id.tag, amount.cast_signed(), micros(*until)])?;
    let Some(limit) = limit else { return Ok(true) };
    db.prepare_cached("SELECT amount FROM claims WHERE name = ? AND (until IS NULL OR until > ?)")?
        .query_map(params![id.name, now], |row| unsigned(row, 0))?
        .try_fold(0_u64, |sum, amount| Ok(sum.saturating_add(amount?)))
        .map(|sum| sum <= *limit)
}

fn append(db: &Connection, task: i64, entries: &[String]) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO entries (task, entry) VALUES (?, ?)")?;
    entries.iter().try_for_each(|entry| insert.execute(params![task, entry]).map(drop))
}

pub(super) fn record(db: &Connection, task: TaskId, skip: usize) -> Result<Vec<String>> {
    db.prepare_cached("SELECT entry FROM entries WHERE task = ? ORDER BY id LIMIT -1 OFFSET ?")?
        .query_map([task.0.cast_signed(), skip.try_into().unwrap_or(i64::MAX)], |row| row.get(0))?
        .collect()
}

pub(super) fn held(db: &Connection, now: Timestamp) -> Result<BTreeMap<String, Held>> {
    let mut select = db.prepare_cached(
        "SELECT name, amount, until FROM claims WHERE until IS NULL OR until > ?",
    )?;
    let mut rows = select.query([now.as_microsecond()])?;
    let mut held = BTreeMap::<_, Held>::new();
    while let Some(row) = rows.next()? {
        held.entry(row.get(0)?).or_default().count(unsigned(row, 1)?, time(row, 2)?);
    }
    Ok(held)
}
