//! Where checkpoints are kept: a folder, or with the feature `s3` a bucket.

#[cfg(feature = "s3")]
mod s3;

use anyhow::Result;
use pampero_runtime::checkpoint::{Folders, Storage};
use pampero_topology::S3;

/// Takes each location to the store that it names.
#[derive(Default)]
pub struct AnyStorage {
    #[cfg(feature = "s3")]
    buckets: s3::Buckets,
}

impl AnyStorage {
    fn of(&self, location: &str) -> Result<&dyn Storage> {
        if !location.starts_with(S3) {
            return Ok(&Folders);
        }
        #[cfg(feature = "s3")]
        return Ok(&self.buckets);
        #[cfg(not(feature = "s3"))]
        Err(pampero_topology::InvalidInput::new(format!("{location} needs Pampero's feature `s3`")).into())
    }
}

impl Storage for AnyStorage {
    fn make_folder(&self, folder: &str) -> Result<()> {
        self.of(folder)?.make_folder(folder)
    }

    fn put(&self, location: &str, content: Vec<u8>) -> Result<()> {
        self.of(location)?.put(location, content)
    }

    fn get(&self, location: &str) -> Result<Option<Vec<u8>>> {
        self.of(location)?.get(location)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.of(folder)?.list(folder)
    }

    fn delete(&self, location: &str) -> Result<()> {
        self.of(location)?.delete(location)
    }
}
