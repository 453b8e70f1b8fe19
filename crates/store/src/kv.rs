use futures_util::stream::BoxStream;
use std::time::Duration;

pub type Revision = i64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lease(pub i64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Update {
    /// Everything under the prefix, replacing what was known.
    Snapshot(Vec<Entry>),
    /// Keys with their new values, or `None` where they were deleted.
    Changes(Vec<(String, Option<Vec<u8>>)>),
}

/// Holds if `key` was created at that revision; 0 means that it does not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub key: String,
    pub created: Revision,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Write {
    Put { key: String, value: Vec<u8>, lease: Option<Lease> },
    Delete { key: String },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Worth another try. A write that ends this way may have been applied.
    #[error("{0}")]
    Unavailable(String),
    /// The store holds something that this release must not touch.
    #[error("{0}")]
    Unreadable(String),
    #[error("another nimbus has taken the lead")]
    Deposed,
}

/// The part of etcd that a cluster needs. Every call returns within seconds.
#[async_trait::async_trait]
pub trait Store: Send + Sync + 'static {
    /// The entries under `prefix`, in order and as of one moment.
    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, StoreError>;

    /// A snapshot, then what follows it. When the stream fails or ends, watch again.
    async fn watch(&self, prefix: &str)
    -> Result<BoxStream<'static, Result<Update, StoreError>>, StoreError>;

    /// Makes all the writes at one new revision, or none and `None` if the condition is false.
    async fn commit(
        &self,
        condition: Option<Condition>,
        writes: Vec<Write>,
    ) -> Result<Option<Revision>, StoreError>;

    /// Puts a value if each `expected` key still has that value, or for `None` does not exist.
    async fn swap(&self, expected: Vec<(String, Option<Vec<u8>>)>, put: Entry) -> Result<bool, StoreError>;

    async fn grant(&self, time_to_live: Duration) -> Result<Lease, StoreError>;

    /// False if the lease is gone, and its keys with it.
    async fn renew(&self, lease: Lease) -> Result<bool, StoreError>;

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError>;
}
