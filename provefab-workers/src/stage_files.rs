//! The files of one run in its log folder: prompt, attachments and transcript.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use provefab_core::{
    Fault,
    ports::{sandbox::Mount, worker::StageRequest},
};

/// A run's files, once they are written.
pub(crate) struct StageFiles {
    /// The log folder, with no link in its path.
    pub folder: PathBuf,
    /// The prompt, with the place of each attachment.
    pub prompt: String,
    /// Shows the attachments, if there are any.
    pub attachments: Option<Mount>,
    /// Where the agent's output goes.
    pub transcript: PathBuf,
}

impl StageFiles {
    pub fn save(request: &StageRequest) -> Result<Self, Fault> {
        Self::write(request).map_err(unwritable(&request.log_dir))
    }

    fn write(request: &StageRequest) -> io::Result<Self> {
        fs::create_dir_all(&request.log_dir)?;
        let log_dir = request.log_dir.canonicalize()?;
        let folder = log_dir.join("attachments");
        let mut prompt = request.prompt.clone();
        for attachment in &request.attachments {
            let path = folder.join(attachment.name);
            fs::create_dir_all(&folder)?;
            fs::write(&path, attachment.content.raw())?;
            prompt +=
                &format!("\n\nThe attachment `{}` is at {}\n", attachment.name, path.display());
        }
        fs::write(log_dir.join("prompt.md"), &prompt)?;
        Ok(Self {
            prompt,
            attachments: (!request.attachments.is_empty()).then_some(Mount::Read(folder)),
            transcript: log_dir.join("transcript.log"),
            folder: log_dir,
        })
    }
}

/// The fault for a failed write at `path`.
pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Fault {
    move |error| {
        Fault::Permanent(format!(
            "cannot write {}: {error}. Check its permissions and the free disk space",
            path.display()
        ))
    }
}
