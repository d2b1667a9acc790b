//! The conversion of line endings that a tree's `.gitattributes` ask for.
//!
//! Filters are programs, which must not run on the host. Only LFS is recognised, and done in place.

use std::{borrow::Cow, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use git2::{AttrCheckFlags, AttrValue, Index, IndexEntry, IndexTime, Oid, Tree};
use provefab_core::Fault;

use super::{Objects, damaged};

/// How the files of one tree are converted.
pub(crate) struct LineEndings {
    rules: Option<Objects>,
    /// The blobs that the rules come from.
    pub(crate) ids: Vec<Oid>,
    /// Spares a look-up for each file where no rule could ask for CRLF.
    any_crlf: bool,
    /// Likewise for LFS.
    pub(crate) any_lfs: bool,
}

/// Whether a path holds text.
#[derive(PartialEq)]
enum Text {
    Never,
    Always,
    ByContent,
}

impl LineEndings {
    /// The rules in the `.gitattributes` files of `tree`.
    pub(crate) fn of(objects: &Objects, tree: &Tree) -> Result<Self, Fault> {
        let mut files = Vec::new();
        find_attributes(objects, tree, b"", &mut files);
        let ids = files.iter().map(|(_, id)| *id).collect();
        if files.is_empty() {
            return Ok(Self { rules: None, ids, any_crlf: false, any_lfs: false });
        }
        let mentions = |word| {
            let mut blobs = files.iter().flat_map(|(_, id)| objects.blob(*id));
            blobs.any(|blob| memchr::memmem::find(blob.content(), word).is_some())
        };
        let (any_crlf, any_lfs) = (mentions(b"crlf".as_slice()), mentions(b"filter=lfs"));
        // A handle of its own, so that the attributes reach no diff.
        let objects = Objects::open(objects.repository.path())?;
        let mut index = Index::new().map_err(damaged)?;
        for (path, id) in files {
            let never = IndexTime::new(0, 0);
            let entry = IndexEntry {
                ctime: never,
                mtime: never,
                dev: 0,
                ino: 0,
                mode: 0o100_644,
                uid: 0,
                gid: 0,
                file_size: 0,
                id,
                flags: 0,
                flags_extended: 0,
                path,
            };
            index.add(&entry).map_err(damaged)?;
        }
        objects.repository.set_index(&mut index).map_err(damaged)?;
        Ok(Self { rules: Some(objects), ids, any_crlf, any_lfs })
    }

    /// Whether `path` is stored as an LFS pointer.
    pub(crate) fn is_lfs(&self, path: &[u8]) -> bool {
        self.any_lfs && self.value(path, "filter").as_deref() == Some("lfs")
    }

    /// Whether a checkout may give `path` CRLF endings.
    pub(crate) fn wants_crlf(&self, path: &[u8]) -> bool {
        self.any_crlf
            && self.value(path, "eol").as_deref() == Some("crlf")
            && self.text(path) != Text::Never
    }

    /// A blob as it is checked out, for a path that [wants CRLF](Self::wants_crlf).
    pub(crate) fn with_crlf<'a>(&self, path: &[u8], blob: &'a [u8]) -> Cow<'a, [u8]> {
        if self.text(path) == Text::ByContent && (blob.contains(&0) || blob.contains(&b'\r')) {
            return blob.into();
        }
        with_endings(blob, b"\r\n").into()
    }

    /// A file as it is stored. `had_crlf` tells whether its blob in the base has CRLF endings.
    pub(crate) fn stored(
        &self,
        path: &[u8],
        file: Vec<u8>,
        had_crlf: impl FnOnce() -> bool,
    ) -> Vec<u8> {
        let convert = file.contains(&b'\r')
            && !self.is_lfs(path)
            && match self.text(path) {
                Text::Never => false,
                Text::Always => true,
                Text::ByContent => !file.contains(&0) && !had_crlf(),
            };
        if convert { with_endings(&file, b"\n") } else { file }
    }

    fn text(&self, path: &[u8]) -> Text {
        match self.value(path, "text").as_deref() {
            Some("set") => Text::Always,
            Some("auto") => Text::ByContent,
            None if self.value(path, "eol").is_some_and(|eol| eol != "unset") => Text::Always,
            _ => Text::Never,
        }
    }

    fn value(&self, path: &[u8], name: &str) -> Option<String> {
        let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
        let path = Path::new(OsStr::from_bytes(path));
        match AttrValue::from_string(
            self.rules.as_ref()?.repository.get_attr(path, name, flags).ok()?,
        ) {
            AttrValue::True => Some("set".into()),
            AttrValue::False => Some("unset".into()),
            AttrValue::String(value) => Some(value.into()),
            _ => None,
        }
    }
}

pub(super) fn with_endings(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")) {
            Some(bare) => converted.extend(bare.iter().chain(ending)),
            None => converted.extend(line),
        }
    }
    converted
}

fn find_attributes(objects: &Objects, tree: &Tree, folder: &[u8], found: &mut Vec<(Vec<u8>, Oid)>) {
    for entry in tree {
        if entry.filemode() == 0o040_000 {
            let folder = [folder, entry.name_bytes(), b"/"].concat();
            if let Some(tree) = objects.subtree(Some(entry)) {
                find_attributes(objects, &tree, &folder, found);
            }
        } else if entry.name_bytes() == b".gitattributes"
            && entry.filemode() & 0o170_000 == 0o100_000
        {
            found.push(([folder, entry.name_bytes()].concat(), entry.id()));
        }
    }
}
