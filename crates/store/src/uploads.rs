use anyhow::{anyhow, ensure};
use pampero_proto::net;
use pampero_proto::v1::UploadRef;
use pampero_proto::v1::supervision_client::SupervisionClient;
use pampero_tls::Security;
use pampero_topology::{UploadId, limits};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

const PARTIAL_PREFIX: &str = "partial-";

/// A folder of files named by their hash. A file gets its name only once it is whole and on disk.
#[derive(Debug, Clone)]
pub struct Uploads {
    folder: PathBuf,
}

impl Uploads {
    /// Clears away what a crash left half written.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder).map_err(|why| in_folder(&folder, why))?;
        let uploads = Self { folder };
        uploads.remove_where(|name| name.starts_with(PARTIAL_PREFIX));
        Ok(uploads)
    }

    pub fn path(&self, id: &UploadId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    pub fn begin(&self) -> io::Result<NewUpload> {
        let file = NamedTempFile::with_prefix_in(PARTIAL_PREFIX, &self.folder)
            .map_err(|why| in_folder(&self.folder, why))?;
        Ok(NewUpload { uploads: self.clone(), file, hasher: blake3::Hasher::new() })
    }

    /// Whether the upload is here and undamaged. It reads the whole file.
    pub async fn verify(&self, id: &UploadId) -> bool {
        let path = self.path(id);
        let hash = move || Ok(*blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().as_bytes());
        blocking(hash).await.is_ok_and(|hash| UploadId::from(hash) == *id)
    }

    /// Copies an upload from the nimbus at that address.
    pub async fn download(&self, id: &UploadId, nimbus: &str, security: &Security) -> anyhow::Result<()> {
        let failed = |status| anyhow!(net::explain(&status));
        let mut client = SupervisionClient::new(net::connect(nimbus, security, net::Expect::Nimbus).await?);
        let mut chunks =
            client.download(UploadRef { id: id.to_string() }).await.map_err(failed)?.into_inner();
        let mut upload = self.begin()?;
        while let Some(chunk) = chunks.message().await.map_err(failed)? {
            upload = upload.append(chunk.data).await?;
        }
        let sealed = upload.seal().await?;
        ensure!(sealed.id == *id, "its copy of the upload {id} is damaged; submit the topology again");
        Ok(sealed.keep().await?)
    }

    /// Removes every upload that is not `wanted`.
    pub fn sweep(&self, wanted: impl Fn(&UploadId) -> bool) {
        self.remove_where(|name| UploadId::try_from(name).is_ok_and(|id| !wanted(&id)));
    }

    fn remove_where(&self, doomed: impl Fn(String) -> bool) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if doomed(entry.file_name().to_string_lossy().into_owned()) {
                fs::remove_file(entry.path())
                    .unwrap_or_else(|why| tracing::warn!("{}", in_folder(&self.folder, why)));
            }
        }
    }
}

fn in_folder(folder: &Path, why: io::Error) -> io::Error {
    let advice = match why.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "; free some space there, or move --dir",
        _ => "",
    };
    io::Error::other(format!("cannot keep uploads in {}: {why}{advice}", folder.display()))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

/// An upload that is arriving. Dropping it removes what has come.
pub struct NewUpload {
    uploads: Uploads,
    file: NamedTempFile,
    hasher: blake3::Hasher,
}

impl NewUpload {
    /// Past the limit on uploads the error is of the kind `FileTooLarge`.
    pub async fn append(mut self, data: Vec<u8>) -> io::Result<Self> {
        if self.hasher.count() + data.len() as u64 > limits::UPLOAD_BYTES {
            let message =
                format!("the upload is larger than the limit of {} GiB", limits::UPLOAD_BYTES >> 30);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        blocking(move || {
            self.hasher.update(&data);
            self.file.as_file().write_all(&data).map_err(|why| in_folder(&self.uploads.folder, why))?;
            Ok(self)
        })
        .await
    }

    pub async fn seal(self) -> io::Result<SealedUpload> {
        blocking(move || {
            let Self { uploads, file, hasher } = self;
            let executable = file.as_file().set_permissions(fs::Permissions::from_mode(0o700));
            executable
                .and_then(|()| file.as_file().sync_all())
                .map_err(|why| in_folder(&uploads.folder, why))?;
            Ok(SealedUpload {
                id: (*hasher.finalize().as_bytes()).into(),
                uploads,
                file: file.into_temp_path(),
            })
        })
        .await
    }
}

/// A whole upload that has no name yet, so that its hash can be checked or protected first.
pub struct SealedUpload {
    pub id: UploadId,
    uploads: Uploads,
    file: TempPath,
}

impl SealedUpload {
    pub async fn keep(self) -> io::Result<()> {
        blocking(move || {
            let Self { id, uploads, file } = self;
            let renamed = file.persist(uploads.path(&id)).map_err(io::Error::from);
            renamed
                .and_then(|()| File::open(&uploads.folder)?.sync_all())
                .map_err(|why| in_folder(&uploads.folder, why))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_appears_whole_is_checked_and_goes_when_unwanted() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::open(folder.path().to_owned()).unwrap();
        let files = || fs::read_dir(folder.path()).unwrap().count();
        drop(uploads.begin().unwrap().append(b"half".to_vec()).await.unwrap());
        assert_eq!(files(), 0);

        let sealed = uploads.begin().unwrap().append(b"whole".to_vec()).await.unwrap().seal().await.unwrap();
        let id = sealed.id.clone();
        assert!(!uploads.verify(&id).await);
        sealed.keep().await.unwrap();
        uploads.sweep(|_| true);
        assert!(uploads.verify(&id).await);

        fs::write(uploads.path(&id), "wholf").unwrap();
        assert!(!uploads.verify(&id).await);
        uploads.sweep(|_| false);
        assert_eq!(files(), 0);
    }
}
