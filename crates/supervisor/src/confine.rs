//! Running workers as another user, and with a limit on their memory.

use crate::folder::Folder;
use anyhow::{Context, Result};
use pampero_topology::InvalidInput;
use rustix::process::{Resource, Rlimit, setrlimit};
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, chown, fchown, lchown};
use std::path::{Path, PathBuf};
use tokio::process::Command;

#[derive(Clone, Default)]
pub struct Confinement {
    pub user: Option<WorkerUser>,
    /// For each process. It is a resource limit and not a control group, so that it needs no
    /// privilege and works the same in a container.
    pub memory_bytes: Option<u64>,
    /// What the user must not be able to read.
    pub private_files: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct WorkerUser {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
}

impl Confinement {
    /// Lets the user through the supervisor's folders, and refuses a set-up in which it could not
    /// run or would not be confined.
    pub(crate) async fn prepare(&self, folder: &Folder, own_executable: &Path) -> Result<()> {
        let Some(WorkerUser { name, .. }) = &self.user else { return Ok(()) };
        let refuse = |why: String| Err(InvalidInput::new(format!("--worker-user {name}: {why}")).into());
        let folders = [folder.root().to_owned(), folder.own(), folder.cache(), folder.workers()];
        for folder in &folders {
            self.let_through(folder).with_context(|| format!("cannot prepare {}", folder.display()))?;
        }
        for path in folders.iter().map(PathBuf::as_path).chain([own_executable]) {
            match (self.can("-x", path).await, self.can("-w", path).await) {
                (Err(why), _) | (_, Err(why)) => {
                    return refuse(format!("cannot become that user: {why}; run the supervisor as root"));
                }
                (Ok(false), _) => {
                    return refuse(format!(
                        "it cannot reach {}; move that, or open the folders above it",
                        path.display()
                    ));
                }
                (_, Ok(true)) => {
                    return refuse(format!("it can change {}; give that to root", path.display()));
                }
                _ => {}
            }
        }
        for file in &self.private_files {
            if self.can("-r", file).await? {
                return refuse(format!("it can read {}; give that to root, with mode 600", file.display()));
            }
        }
        Ok(())
    }

    /// Asks as the user, since access lists and the folders above count too.
    async fn can(&self, access: &str, path: &Path) -> io::Result<bool> {
        let mut test = Command::new("test");
        self.apply(test.arg(access).arg(path));
        Ok(test.status().await?.success())
    }

    #[allow(unsafe_code)]
    pub(crate) fn apply(&self, command: &mut Command) {
        let (memory_bytes, changes_user) = (self.memory_bytes, self.user.is_some());
        if let Some(WorkerUser { name, uid, gid }) = &self.user {
            // This drops the supervisor's other groups too.
            command.uid(*uid).gid(*gid).env("USER", name).env("LOGNAME", name);
        }
        let confine = move || {
            if memory_bytes.is_some() {
                setrlimit(Resource::Data, Rlimit { current: memory_bytes, maximum: memory_bytes })?;
            }
            #[cfg(target_os = "linux")]
            if changes_user {
                rustix::thread::set_no_new_privs(true)?;
            }
            Ok(())
        };
        if changes_user || memory_bytes.is_some() {
            // SAFETY: between the fork and the exec it only makes system calls, and allocates nothing.
            unsafe { command.pre_exec(confine) };
        }
    }

    /// Makes a folder that the user can pass through.
    pub(crate) fn let_through(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let passable = Permissions::from_mode(fs::metadata(folder)?.permissions().mode() | 0o011);
        self.user.iter().try_for_each(|_| fs::set_permissions(folder, passable.clone()))
    }

    /// Lets the user read and run a file, but not change it.
    pub(crate) fn lend(&self, file: &Path) -> io::Result<()> {
        let Some(user) = &self.user else { return Ok(()) };
        chown(file, None, Some(user.gid))?;
        fs::set_permissions(file, Permissions::from_mode(0o750))
    }

    /// `path` has to be in a folder that the user cannot change.
    pub(crate) fn give(&self, path: &Path) -> io::Result<()> {
        self.user.iter().try_for_each(|user| lchown(path, Some(user.uid), Some(user.gid)))
    }

    /// So that the user can open `/dev/stdout`.
    pub(crate) fn give_pipe(&self, pipe: impl AsFd) -> io::Result<()> {
        self.user.iter().try_for_each(|user| fchown(&pipe, Some(user.uid), Some(user.gid)))
    }
}
