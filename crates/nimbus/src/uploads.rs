use futures_util::stream::{self, BoxStream, StreamExt};
use pampero_proto::net;
use pampero_proto::v1::Chunk;
use pampero_store::Uploads;
use pampero_tls::Security;
use pampero_topology::{Definition, InvalidInput, UploadId};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};
use tokio::fs::File;
use tokio::io::AsyncReadExt;
use tonic::{Status, Streaming};

/// How long an upload waits for its submit.
const CLAIM_WITHIN: Duration = Duration::from_secs(600);
/// Of one user's.
const MOST_UNCLAIMED: usize = 1000;
/// Room for the largest topology file as JSON, with its graph.
const MOST_DEFINITION_BYTES: u64 = 64 << 20;

/// Nimbus's uploads, and which of them have to stay although no topology uses them yet.
pub struct Depot {
    uploads: Uploads,
    /// One entry for each time an upload was received, since two clients may send the same one.
    unclaimed: Mutex<Vec<Unclaimed>>,
    /// Two nimbuses in one folder would sweep each other's uploads away.
    _lock: fs::File,
}

struct Unclaimed {
    id: UploadId,
    received: Instant,
    sender: Option<String>,
}

fn refuse(why: io::Error) -> Status {
    match why.kind() {
        io::ErrorKind::FileTooLarge => Status::invalid_argument(why.to_string()),
        _ => Status::internal(format!("nimbus {why}")),
    }
}

impl Depot {
    pub fn open(dir: &Path) -> Result<Self, InvalidInput> {
        let unusable =
            |why: io::Error| InvalidInput::new(format!("cannot use {} as --dir: {why}", dir.display()));
        let folder = dir.join("uploads");
        let lock = fs::create_dir_all(&folder).and_then(|()| fs::File::open(&folder)).map_err(unusable)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(InvalidInput::new(format!(
                "another nimbus is using {}; give each its own --dir",
                dir.display()
            )));
        }
        Ok(Self {
            uploads: Uploads::open(folder).map_err(unusable)?,
            unclaimed: Mutex::default(),
            _lock: lock,
        })
    }

    pub async fn receive(
        &self,
        sender: Option<String>,
        mut chunks: Streaming<Chunk>,
    ) -> Result<UploadId, Status> {
        if self.unclaimed.lock().iter().filter(|it| it.sender == sender).count() >= MOST_UNCLAIMED {
            return Err(Status::resource_exhausted(format!(
                "{MOST_UNCLAIMED} uploads are waiting for their submits; try again in {CLAIM_WITHIN:?}"
            )));
        }
        let mut upload = self.uploads.begin().map_err(refuse)?;
        while let Some(chunk) = chunks.message().await? {
            upload = upload.append(chunk.data).await.map_err(refuse)?;
        }
        let sealed = upload.seal().await.map_err(refuse)?;
        let id = sealed.id.clone();
        self.expect(&id, sender);
        sealed.keep().await.map_err(refuse)?;
        Ok(id)
    }

    /// Keeps an upload until it is [claimed](Self::claim).
    pub fn expect(&self, id: &UploadId, sender: Option<String>) {
        self.unclaimed.lock().push(Unclaimed { id: id.clone(), received: Instant::now(), sender });
    }

    pub fn has(&self, id: &UploadId) -> bool {
        self.uploads.path(id).exists()
    }

    pub async fn download(&self, id: &UploadId, nimbus: &str, security: &Security) -> anyhow::Result<()> {
        self.uploads.download(id, nimbus, security).await
    }

    pub async fn file(&self, id: &UploadId) -> Result<File, Status> {
        File::open(self.uploads.path(id)).await.map_err(|why| {
            Status::failed_precondition(format!(
                "this nimbus does not have the upload {id} ({why}); submit the topology again"
            ))
        })
    }

    pub async fn send(&self, id: &UploadId) -> Result<BoxStream<'static, Result<Chunk, Status>>, Status> {
        let chunks = stream::try_unfold(self.file(id).await?, async |mut file| {
            let mut data = Vec::with_capacity(net::CHUNK_BYTES);
            let read = file.read_buf(&mut data).await?;
            Ok((read > 0).then_some((Chunk { data }, file)))
        });
        Ok(chunks.boxed())
    }

    /// Reads and validates a definition. What it describes is never run here.
    pub async fn definition(&self, id: &UploadId) -> Result<Definition, Status> {
        let mut bytes = Vec::new();
        self.file(id).await?.take(MOST_DEFINITION_BYTES).read_to_end(&mut bytes).await?;
        Definition::from_bytes(&bytes).map_err(|why| Status::invalid_argument(why.to_string()))
    }

    /// A submit has been answered, so its upload is now in use or not wanted.
    pub fn claim(&self, id: &UploadId) {
        let mut unclaimed = self.unclaimed.lock();
        if let Some(at) = unclaimed.iter().position(|waiting| waiting.id == *id) {
            unclaimed.remove(at);
        }
    }

    pub fn sweep(&self, in_use: &HashSet<UploadId>) {
        let mut unclaimed = self.unclaimed.lock();
        unclaimed.retain(|waiting| waiting.received.elapsed() < CLAIM_WITHIN);
        self.uploads.sweep(|id| in_use.contains(id) || unclaimed.iter().any(|waiting| waiting.id == *id));
    }
}

pub fn upload_id(text: String) -> Result<UploadId, Status> {
    UploadId::try_from(text).map_err(|why| Status::invalid_argument(why.to_string()))
}
