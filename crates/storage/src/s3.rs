use anyhow::{Result, anyhow};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use pampero_runtime::checkpoint::Storage;
use pampero_topology::{InvalidInput, S3};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

/// Without one of these the client would try the instance's metadata address, and fail slowly and
/// obscurely anywhere but on EC2. There, `AWS_METADATA_ENDPOINT` asks for it.
const CREDENTIALS: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
    "AWS_SKIP_SIGNATURE",
];

/// Driven by the threads that wait for it, so that snapshots never hold up a worker's links.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build());

#[derive(Default)]
pub struct Buckets(Mutex<HashMap<String, AmazonS3>>);

fn connect(bucket: &str) -> Result<AmazonS3, InvalidInput> {
    let refuse = |why: &dyn std::fmt::Display| InvalidInput::new(format!("cannot use {S3}{bucket}: {why}"));
    if !CREDENTIALS.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty())) {
        return Err(refuse(
            &"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; workers have their supervisor's environment",
        ));
    }
    // A failure is soon shown, and the next checkpoint is the real retry.
    let retry =
        RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    builder.build().map_err(|why| refuse(&why))
}

impl Buckets {
    fn call<T>(
        &self,
        verb: &str,
        location: &str,
        call: impl AsyncFnOnce(AmazonS3, Path) -> object_store::Result<T>,
    ) -> Result<T> {
        let rest = location.trim_start_matches(S3);
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        let known = self.0.lock().get(name).cloned();
        let bucket = known.map_or_else(|| connect(name), Ok)?;
        self.0.lock().entry(name.to_owned()).or_insert_with(|| bucket.clone());
        let runtime = RUNTIME.as_ref().map_err(|why| anyhow!("cannot start: {why}"))?;
        runtime.block_on(call(bucket, Path::from(key))).map_err(|why| {
            let cause = std::iter::successors(Some(&why as &dyn std::error::Error), |it| it.source()).last();
            let cause = cause.map(ToString::to_string).unwrap_or_default();
            anyhow!("cannot {verb} {S3}{name}: {}", cause.split_whitespace().collect::<Vec<_>>().join(" "))
        })
    }
}

impl Storage for Buckets {
    fn make_folder(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn put(&self, location: &str, content: Vec<u8>) -> Result<()> {
        self.call("write to", location, async |bucket, key| bucket.put(&key, content.into()).await.map(drop))
    }

    fn get(&self, location: &str) -> Result<Option<Vec<u8>>> {
        self.call("read from", location, async |bucket, key| match bucket.get(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.bytes().await?.into())),
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listed =
            self.call("list", folder, async |bucket, key| bucket.list_with_delimiter(Some(&key)).await)?;
        let paths = listed.common_prefixes.iter().chain(listed.objects.iter().map(|object| &object.location));
        Ok(paths.filter_map(Path::filename).map(str::to_owned).collect())
    }

    fn delete(&self, location: &str) -> Result<()> {
        self.call("remove from", location, async |bucket, key| match bucket.delete(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            removed => removed,
        })
    }
}
