use crate::{Credentials, Pem};
use pampero_topology::InvalidInput;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

const REREAD_INTERVAL: Duration = Duration::from_secs(1);

/// A process's credentials, which may be renewed while it runs. The default is no TLS.
#[derive(Clone, Default)]
pub struct Security(Option<Arc<Mutex<Held>>>);

struct Held {
    credentials: Arc<Credentials>,
    folder: Option<Watched>,
}

struct Watched {
    path: PathBuf,
    read_at: Instant,
    /// What was wrong with it then.
    trouble: Option<String>,
}

impl Security {
    /// Credentials that follow the files in a folder.
    pub fn in_folder(folder: &Path) -> Result<Self, InvalidInput> {
        let loaded = Pem::read(folder).map_err(|why| why.to_string()).and_then(Credentials::new);
        let credentials = Arc::new(loaded.map_err(|why| {
            InvalidInput::new(format!(
                "cannot use {} as --tls: {why}; `pampero certs issue` makes such a folder",
                folder.display()
            ))
        })?);
        let folder = Some(Watched { path: folder.to_owned(), read_at: Instant::now(), trouble: None });
        Ok(Self(Some(Arc::new(Mutex::new(Held { credentials, folder })))))
    }

    /// Credentials that are handed over, and [replaced](Self::replace) the same way.
    pub fn given(pem: Option<Pem>) -> Result<Self, String> {
        let credentials = pem.map(Credentials::new).transpose()?.map(Arc::new);
        Ok(Self(credentials.map(|credentials| Arc::new(Mutex::new(Held { credentials, folder: None })))))
    }

    pub fn replace(&self, pem: Pem) -> Result<(), String> {
        self.0.as_ref().ok_or("there is no TLS")?.lock().adopt(pem).map(drop)
    }

    /// `None` without TLS.
    pub fn current(&self) -> Option<Arc<Credentials>> {
        let mut held = self.0.as_ref()?.lock();
        if let Some(mut folder) = held.folder.take_if(|folder| folder.read_at.elapsed() >= REREAD_INTERVAL) {
            let adopted =
                Pem::read(&folder.path).map_err(|why| why.to_string()).and_then(|pem| held.adopt(pem));
            let path = folder.path.display();
            match &adopted {
                Ok(true) => match held.credentials.flaw() {
                    None => tracing::info!("using the changed credentials in {path}"),
                    Some(why) => tracing::warn!("using the changed credentials in {path}, although {why}"),
                },
                // Files that are being copied do not match for a moment.
                Err(why) if folder.trouble.as_ref() != Some(why) => {
                    tracing::warn!("keeping the last credentials from {path}: {why}")
                }
                _ => {}
            }
            (folder.read_at, folder.trouble) = (Instant::now(), adopted.err());
            held.folder = Some(folder);
        }
        Some(held.credentials.clone())
    }
}

impl Held {
    /// Whether they differ from the last.
    fn adopt(&mut self, pem: Pem) -> Result<bool, String> {
        let next = self.credentials.successor(pem)?;
        Ok(next.map(|next| self.credentials = Arc::new(next)).is_some())
    }
}
