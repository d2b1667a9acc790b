//! Opens and migrates the file, and says what is wrong with one that cannot be used.

use std::{path::Path, time::Duration};

use backon::{BlockingRetryable, ConstantBuilder};
use provefab_core::Fault;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rusqlite_migration::{M, Migrations};

const MIGRATIONS: &[M<'_>] = &[M::up(include_str!("migrations/1_tasks.sql"))];

/// How long another process may hold the write lock before a call gives up.
const BUSY: Duration = Duration::from_secs(30);

pub(super) fn open(path: &Path) -> Result<Connection, Fault> {
    // SQLite does not wait for the lock that turning WAL on needs, so of two processes that meet
    // at a new file, one has to try again.
    let briefly = ConstantBuilder::new().with_delay(Duration::from_millis(10)).with_max_times(500);
    let started = std::time::Instant::now();
    (|| attempt(path))
        .retry(briefly)
        .sleep(std::thread::sleep)
        .when(|fault| fault.is_transient() && started.elapsed() < BUSY)
        .call()
}

fn attempt(path: &Path) -> Result<Connection, Fault> {
    let failed = |error| fault(path, &error);
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    let mut db = Connection::open_with_flags(path, flags).map_err(failed)?;
    db.busy_timeout(BUSY).map_err(failed)?;
    let found = version(&db).map_err(failed)?;
    if found > MIGRATIONS.len() {
        return Err(Fault::Permanent(format!(
            "the store {} was written by a newer Provefab (format {found}, and this one reads up \
             to {}); install the newer version",
            path.display(),
            MIGRATIONS.len()
        )));
    }
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        .map_err(failed)?;
    if found < MIGRATIONS.len() {
        match Migrations::from_slice(MIGRATIONS).to_latest(&mut db) {
            Ok(()) => {}
            Err(_) if version(&db).map_err(failed)? != found => {
                let path = path.display();
                return Err(Fault::Transient(format!("another process is migrating {path}")));
            }
            Err(rusqlite_migration::Error::RusqliteError { err, .. }) => return Err(failed(err)),
            Err(error) => {
                let path = path.display();
                return Err(Fault::Permanent(format!("cannot migrate the store {path}: {error}")));
            }
        }
    }
    Ok(db)
}

fn version(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|v| v as usize)
}

pub(super) fn fault(path: &Path, error: &rusqlite::Error) -> Fault {
    let path = path.display();
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Fault::Transient(format!("another process keeps the store {path} locked"))
        }
        Some(ErrorCode::DiskFull) => {
            Fault::Transient(format!("the disk under the store {path} is full; free some space"))
        }
        Some(ErrorCode::SystemIoFailure) => {
            Fault::Unknown(format!("the disk under the store {path} failed: {error}"))
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Fault::Permanent(format!(
            "the store {path} is damaged ({error}); restore a copy, or move it aside to start afresh"
        )),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            Fault::Permanent(format!(
                "cannot open the store {path} for writing; check that its folder exists and that \
                 both are yours"
            ))
        }
        _ => Fault::Permanent(format!("cannot use the store {path}: {error}")),
    }
}
