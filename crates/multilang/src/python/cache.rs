//! The virtualenvs on this host, each named by a hash of what it is made from.
//!
//! `KEY.lock` is locked while `KEY/` is built or removed. `KEY/ready` is there once it is whole. Whoever uses it
//! shares a lock on that, and sets its time.

use anyhow::{Context, Result};
use pampero_topology::VIRTUALENVS_VARIABLE;
use std::env::var_os;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Wait<'a> = &'a mut dyn FnMut() -> Result<()>;

fn root() -> Result<PathBuf> {
    let given = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let users = given("XDG_CACHE_HOME").or_else(|| Some(given("HOME")?.join(".cache")));
    let root = given(VIRTUALENVS_VARIABLE).or(users.map(|cache| cache.join("pampero/virtualenvs")));
    Ok(std::path::absolute(
        root.with_context(|| format!("set {VIRTUALENVS_VARIABLE} to a folder for virtualenvs"))?,
    )?)
}

/// Returns the folder, and a file that keeps it from being removed while it is open.
pub fn get(
    key: &str,
    wait: Wait<'_>,
    build: impl FnOnce(&Path, Wait<'_>) -> Result<()>,
) -> Result<(PathBuf, File)> {
    let root = root()?;
    let unusable = || {
        format!("cannot keep virtualenvs in {}; set {VIRTUALENVS_VARIABLE} to another folder", root.display())
    };
    let folder = root.join(key);
    let lock = fs::create_dir_all(&root)
        .and_then(|()| File::create(folder.with_extension("lock")))
        .with_context(unusable)?;
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        wait()?;
        std::thread::sleep(LOOK_EVERY);
    }
    let ready = folder.join("ready");
    if !ready.exists() {
        remove_unused(&root);
        fs::remove_dir_all(&folder).ok();
        build(&folder, wait).inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
        // So that a power cut cannot leave `ready` without the rest. Unlike std, rustix passes EINTR on.
        #[cfg(target_os = "linux")]
        rustix::io::retry_on_intr(|| rustix::fs::syncfs(&lock)).with_context(unusable)?;
    }
    let lease = File::options().create(true).append(true).open(ready);
    let lease =
        lease.and_then(|it| it.lock_shared().and_then(|()| it.set_modified(SystemTime::now())).map(|()| it));
    Ok((folder, lease.with_context(unusable)?))
}

fn remove_unused(root: &Path) {
    let remove = |folder: PathBuf| {
        let (lock, ready) =
            (File::open(folder.with_extension("lock")).ok()?, File::open(folder.join("ready")).ok()?);
        lock.try_lock().and(ready.try_lock()).ok()?;
        (ready.metadata().ok()?.modified().ok()?.elapsed().ok()? > UNUSED_FOR).then_some(())?;
        fs::remove_file(folder.join("ready")).and_then(|()| fs::remove_dir_all(folder)).ok()
    };
    fs::read_dir(root).into_iter().flatten().flatten().for_each(|entry| _ = remove(entry.path()));
}
