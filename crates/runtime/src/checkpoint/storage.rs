use crate::Result;
use anyhow::Context as _;
use pampero_topology::folder_of;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Files by their whole location. Calls block, and end within about a minute.
pub trait Storage: Send + Sync {
    fn make_folder(&self, folder: &str) -> Result<()>;
    /// When it returns the file is durable. It never appears in part.
    fn put(&self, location: &str, content: Vec<u8>) -> Result<()>;
    fn get(&self, location: &str) -> Result<Option<Vec<u8>>>;
    /// The names of the files and folders in it; none if it does not exist.
    fn list(&self, folder: &str) -> Result<Vec<String>>;
    /// A file, or an empty folder. That there is none is no error.
    fn delete(&self, location: &str) -> Result<()>;
}

/// The file system.
pub struct Folders;

fn sync_folder(folder: impl AsRef<Path>) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(why) if why.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Storage for Folders {
    fn make_folder(&self, folder: &str) -> Result<()> {
        let made = Path::new(folder).ancestors().take_while(|it| !it.exists()).count();
        fs::create_dir_all(folder)
            .and_then(|()| Path::new(folder).ancestors().skip(1).take(made).try_for_each(sync_folder))
            .with_context(|| format!("cannot make the folder {folder}"))
    }

    /// A missing folder is not made again: its disk may only be unmounted.
    fn put(&self, location: &str, content: Vec<u8>) -> Result<()> {
        let partial = format!("{location}.{:08x}.partial", fastrand::u32(..));
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(&content)?;
            file.sync_all()?;
            fs::rename(&partial, location)?;
            sync_folder(folder_of(location))
        };
        write()
            .inspect_err(|_| drop(fs::remove_file(&partial)))
            .with_context(|| format!("cannot write in {}", folder_of(location)))
    }

    fn get(&self, location: &str) -> Result<Option<Vec<u8>>> {
        unless_missing(fs::read(location)).with_context(|| format!("cannot read {location}"))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let names = || {
            let entries = unless_missing(fs::read_dir(folder))?.into_iter().flatten();
            entries
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<_>>()
        };
        names().with_context(|| format!("cannot list {folder}"))
    }

    fn delete(&self, location: &str) -> Result<()> {
        let removed =
            if Path::new(location).is_dir() { fs::remove_dir(location) } else { fs::remove_file(location) };
        unless_missing(removed).map(drop).with_context(|| format!("cannot remove {location}"))
    }
}
