//! The folder that shell components run in, and the archive in which it travels.

use anyhow::{Context, Result, bail, ensure};
use pampero_topology::{InvalidInput, limits};
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use tar::{Archive, Builder, EntryType, HeaderMode};
use tempfile::{NamedTempFile, TempPath};
use walkdir::{DirEntry, WalkDir};

/// The folder's absolute path.
pub fn find(folder: &Path) -> Result<PathBuf, InvalidInput> {
    let found = fs::read_dir(folder).and_then(|_| std::path::absolute(folder));
    found.map_err(|why| InvalidInput::new(format!("cannot use {} as the resources: {why}", folder.display())))
}

/// A virtualenv holds paths of this machine.
fn is_left_out(entry: &DirEntry) -> bool {
    let is_clutter = [".git", "__pycache__"].iter().any(|name| entry.file_name() == *name);
    is_clutter || (entry.file_type().is_dir() && entry.path().join("pyvenv.cfg").exists())
}

/// The same files give the same archive, whenever they were written. Links are followed.
pub fn pack(folder: &Path) -> Result<TempPath> {
    let (folder, file) = (find(folder)?, NamedTempFile::new().context("cannot make a temporary file")?);
    let refuse = |why: String| InvalidInput::new(format!("cannot upload {}: {why}", folder.display()));
    let mut archive = Builder::new(BufWriter::new(file.as_file()));
    archive.mode(HeaderMode::Deterministic);
    archive.sparse(false);
    let walk = WalkDir::new(&folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let mut bytes = 0;
    for (number, entry) in
        walk.filter_entry(|entry| !is_left_out(entry) && entry.path() != file.path()).enumerate()
    {
        let is_a_broken_link = |path: &&Path| path.is_symlink() && !path.exists();
        if let Some(link) = entry.as_ref().err().and_then(|why| why.path().filter(is_a_broken_link)) {
            tracing::warn!("{} is a link to nothing, and is not uploaded", link.display());
            continue;
        }
        let entry = entry.map_err(|why| refuse(why.to_string()))?;
        let (path, name) = (entry.path(), entry.path().strip_prefix(&folder)?);
        bytes += entry.metadata().map_or(0, |it| it.len());
        if number >= limits::RESOURCE_FILES || bytes > limits::UPLOAD_BYTES {
            let (files, gib) = (limits::RESOURCE_FILES, limits::UPLOAD_BYTES >> 30);
            bail!(refuse(format!("it has more than the limit of {files} files, or of {gib} GiB")));
        } else if entry.file_type().is_file() || entry.file_type().is_dir() {
            archive
                .append_path_with_name(path, name)
                .map_err(|why| refuse(format!("{}: {why}", name.display())))?;
        }
    }
    archive.into_inner().and_then(|mut written| written.flush()).context("cannot write a temporary file")?;
    Ok(file.into_temp_path())
}

/// Returns a folder in `parent`, which appears only when it is whole. Workers on one host share it.
pub fn unpack(archive: &Path, parent: &Path) -> Result<PathBuf> {
    let folder = parent.join(archive.file_name().context("the archive has no name")?);
    let unpack = || -> Result<()> {
        fs::create_dir_all(parent)?;
        let partial = tempfile::Builder::new().prefix("partial-").tempdir_in(parent)?;
        for (number, entry) in Archive::new(BufReader::new(File::open(archive)?)).entries()?.enumerate() {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            ensure!(
                number < limits::RESOURCE_FILES,
                "it has more than the limit of {} files",
                limits::RESOURCE_FILES
            );
            let is_plain = matches!(entry.header().entry_type(), EntryType::Regular | EntryType::Directory);
            ensure!(
                is_plain && name.is_relative() && entry.unpack_in(partial.path())?,
                "{name:?} is not a file or folder inside it"
            );
        }
        fs::rename(partial.path(), &folder)
            .or_else(|why| if folder.is_dir() { Ok(()) } else { Err(why.into()) })
    };
    if !folder.is_dir() {
        unpack()
            .with_context(|| format!("cannot unpack the topology's resources in {}", parent.display()))?;
    }
    Ok(folder)
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn files_arrive_as_they_were_and_pack_the_same_at_any_time() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, long) = (scratch.path().join("resources"), "é".repeat(100));
        fs::create_dir_all(folder.join("__pycache__")).unwrap();
        fs::create_dir(folder.join("empty")).unwrap();
        fs::write(folder.join(&long), "text").unwrap();
        fs::set_permissions(folder.join(&long), fs::Permissions::from_mode(0o700)).unwrap();
        symlink(&long, folder.join("link")).unwrap();
        symlink("gone", folder.join("broken")).unwrap();
        let archive = pack(&folder).unwrap();
        File::open(folder.join(&long)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(fs::read(&archive).unwrap() == fs::read(pack(&folder).unwrap()).unwrap());

        let copy = unpack(&archive, &scratch.path().join("out")).unwrap();
        assert_eq!(fs::read_to_string(copy.join("link")).unwrap(), "text");
        assert_eq!(fs::metadata(copy.join(&long)).unwrap().permissions().mode() & 0o100, 0o100);
        assert!(copy.join("empty").is_dir() && !copy.join("__pycache__").exists());
    }

    #[test]
    fn an_entry_that_would_leave_the_folder_is_refused_and_nothing_stays() {
        for (name, kind) in [
            ("../escaped", EntryType::Regular),
            ("/escaped", EntryType::Regular),
            ("link", EntryType::Symlink),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let (path, parent, mut header) =
                (scratch.path().join("archive"), scratch.path().join("out"), tar::Header::new_gnu());
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(0);
            header.set_cksum();
            fs::write(&path, [header.as_bytes(), &[0; 512], &[0; 512]].map(|it| it.to_vec()).concat())
                .unwrap();
            let why = format!("{:#}", unpack(&path, &parent).unwrap_err());
            assert!(why.contains(name) && fs::read_dir(parent).unwrap().count() == 0, "{why}");
        }
    }
}
