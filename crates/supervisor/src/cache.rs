use anyhow::{Context, Result};
use pampero_store::Uploads;
use pampero_tls::Security;
use pampero_topology::UploadId;
use std::collections::HashSet;
use std::path::PathBuf;
use tokio::sync::Mutex;

/// The uploads that this host's workers need. They restart from here when nimbus is down.
pub struct Cache {
    uploads: Uploads,
    /// Held while fetching, so that several workers of a topology download it once.
    fetching: Mutex<()>,
}

impl Cache {
    pub fn open(folder: PathBuf) -> Result<Self> {
        Ok(Self { uploads: Uploads::open(folder)?, fetching: Mutex::new(()) })
    }

    pub fn path(&self, id: &UploadId) -> PathBuf {
        self.uploads.path(id)
    }

    /// The path of an upload whose hash has just been checked.
    pub async fn fetch(&self, id: &UploadId, nimbus: Option<String>, security: &Security) -> Result<PathBuf> {
        if !self.uploads.verify(id).await {
            let _turn = self.fetching.lock().await;
            if !self.uploads.verify(id).await {
                let nimbus = nimbus.context("cannot fetch the topology: no nimbus is leading")?;
                self.uploads
                    .download(id, &nimbus, security)
                    .await
                    .with_context(|| format!("cannot fetch the topology from nimbus at {nimbus}"))?;
            }
        }
        Ok(self.path(id))
    }

    pub fn sweep(&self, in_use: &HashSet<&UploadId>) {
        self.uploads.sweep(|id| in_use.contains(id));
    }
}
