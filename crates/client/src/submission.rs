//! A topology on its way to nimbus, with its uploads.

use crate::leader::Nimbus;
use futures_util::stream;
use pampero_proto::net;
use pampero_proto::v1::Chunk;
use pampero_topology::{Definition, Platform, Program, Start, UploadId};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use tokio::io::{AsyncRead, AsyncReadExt};
use tonic::Status;

/// A topology to submit. If it has a `binary`, that takes the place of the definition's program.
pub struct Submission {
    pub definition: Definition,
    pub binary: Option<PathBuf>,
    /// An archive of its resources.
    pub resources: Option<PathBuf>,
    pub inactive: bool,
    /// Part of its id, and the name of its folder for checkpoints. It is random unless set.
    pub request_id: u64,
    /// `None` is refused if the name has a last checkpoint.
    pub start: Option<Start>,
    /// The components that start without their saved state.
    pub discard: Vec<String>,
}

impl Submission {
    pub fn new(definition: Definition) -> Self {
        Self {
            definition,
            binary: None,
            resources: None,
            inactive: false,
            request_id: fastrand::u64(..),
            start: None,
            discard: Vec::new(),
        }
    }

    /// Returns the definition's id.
    pub(crate) async fn upload(&self, nimbus: &mut Nimbus) -> Result<String, Status> {
        let mut definition = self.definition.clone();
        if let Some(binary) = &self.binary {
            let file = tokio::fs::File::open(binary).await.map_err(unreadable)?;
            definition.program =
                Program::Binary { upload: upload(nimbus, file).await?, platform: Platform::current() };
        }
        if let Some(archive) = &self.resources {
            let file = tokio::fs::File::open(archive).await.map_err(unreadable)?;
            definition.resources = Some(upload(nimbus, file).await?);
        }
        let bytes = definition.to_bytes().map_err(|why| Status::invalid_argument(why.to_string()))?;
        Ok(upload(nimbus, std::io::Cursor::new(bytes)).await?.to_string())
    }
}

fn unreadable(why: std::io::Error) -> Status {
    Status::invalid_argument(format!("cannot read what is to be uploaded: {why}"))
}

async fn upload(
    nimbus: &mut Nimbus,
    source: impl AsyncRead + Unpin + Send + 'static,
) -> Result<UploadId, Status> {
    // A request stream cannot fail, only end, so a read error is passed round it.
    let failure = Arc::new(OnceLock::new());
    let chunks = stream::unfold((source, failure.clone()), async |(mut source, failure)| {
        let mut data = Vec::with_capacity(net::CHUNK_BYTES);
        let read = source.read_buf(&mut data).await.map_err(|why| failure.set(unreadable(why))).ok()?;
        (read > 0).then_some((Chunk { data }, (source, failure)))
    });
    let id = nimbus.upload(chunks).await?.into_inner().id;
    failure.get().cloned().map_or(Ok(()), Err)?;
    UploadId::try_from(id).map_err(|why| Status::internal(why.to_string()))
}
