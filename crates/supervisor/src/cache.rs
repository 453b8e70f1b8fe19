use anyhow::{Context, Result, anyhow, ensure};
use pampero_proto::net;
use pampero_proto::v1::UploadRef;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_store::Uploads;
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
    pub async fn fetch(&self, id: &UploadId, nimbus: Option<String>) -> Result<PathBuf> {
        if !self.uploads.verify(id).await {
            let _turn = self.fetching.lock().await;
            if !self.uploads.verify(id).await {
                let nimbus = nimbus.context("cannot fetch the topology: no nimbus is leading")?;
                self.download(id, &nimbus)
                    .await
                    .with_context(|| format!("cannot fetch the topology from nimbus at {nimbus}"))?;
            }
        }
        Ok(self.path(id))
    }

    async fn download(&self, id: &UploadId, nimbus: &str) -> Result<()> {
        let failed = |status| anyhow!(net::explain(&status));
        let mut client = SupervisionClient::new(net::connect(nimbus).await.map_err(|why| anyhow!(why))?);
        let mut chunks =
            client.download(UploadRef { id: id.to_string() }).await.map_err(failed)?.into_inner();
        let mut upload = self.uploads.begin()?;
        while let Some(chunk) = chunks.message().await.map_err(failed)? {
            upload = upload.append(chunk.data).await?;
        }
        let sealed = upload.seal().await?;
        ensure!(sealed.id == *id, "its copy of the upload {id} is damaged; submit the topology again");
        Ok(sealed.keep().await?)
    }

    pub fn sweep(&self, in_use: &HashSet<&UploadId>) {
        self.uploads.sweep(|id| in_use.contains(id));
    }
}
