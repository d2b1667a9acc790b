//! The service's own log, `logs/run.log`, rotated by size.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use crate::{
    failure::{Result, cannot},
    home::Home,
};

const MOST_BYTES: u64 = 8 * 1024 * 1024;
const OLDER_FILES: u32 = 3;

/// Sends this process's `tracing` events to the home's log.
pub(crate) fn start(home: &Home) -> Result<()> {
    let folder = home.logs();
    fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
    let path = folder.join("run.log");
    let log = Rotating::open(path.clone(), MOST_BYTES).map_err(cannot("open", &path))?;
    // A program that embeds the commands may have a subscriber of its own, which then stays.
    let _ = tracing_subscriber::fmt().with_target(false).with_writer(Mutex::new(log)).try_init();
    Ok(())
}

/// A file that moves to `<name>.1` when it is full, as `<name>.1` moves to `<name>.2`.
struct Rotating {
    path: PathBuf,
    file: File,
    bytes: u64,
    most_bytes: u64,
}

impl Rotating {
    fn open(path: PathBuf, most_bytes: u64) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(&path)?;
        Ok(Self { bytes: file.metadata()?.len(), path, file, most_bytes })
    }

    fn rotate(&mut self) -> io::Result<()> {
        let aged = |age: u32| match age {
            0 => self.path.clone(),
            _ => self.path.with_added_extension(age.to_string()),
        };
        for age in (0..OLDER_FILES).rev().filter(|age| aged(*age).exists()) {
            fs::rename(aged(age), aged(age + 1))?;
        }
        *self = Self::open(self.path.clone(), self.most_bytes)?;
        Ok(())
    }
}

impl Write for Rotating {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes > 0 && self.bytes + line.len() as u64 > self.most_bytes {
            self.rotate()?;
        }
        self.file.write_all(line)?;
        self.bytes += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_moves_aside_and_the_oldest_goes() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Rotating::open(folder.path().join("run.log"), 4).unwrap();
        for line in 0..11 {
            log.write_all(format!("{line:x}\n").as_bytes()).unwrap();
        }
        let read = |name| fs::read_to_string(folder.path().join(name)).ok();
        assert_eq!(read("run.log").unwrap(), "a\n");
        assert_eq!(read("run.log.1").unwrap(), "8\n9\n");
        assert_eq!(read("run.log.3").unwrap(), "4\n5\n");
        assert_eq!(read("run.log.4"), None);
    }
}
