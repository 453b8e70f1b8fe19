//! The cluster's [`Store`] in etcd 3.4 or later.
//!
//! etcd-client has no failover: a dead endpoint stays in its balancer and fails its share of
//! calls. So each endpoint has a client of its own, and a failure moves on to the next.

mod member;

pub use member::{Login, MemberReport};

use etcd_client::{
    Client, Compare, CompareOp, Error, EventType, GetOptions, KeyValue, PutOptions, Txn, TxnOp, WatchOptions,
    WatchResponse,
};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream};
use member::{Member, explain};
use pampero_proto::net;
use pampero_store::{Condition, Entry, Lease, Revision, Store, StoreError, Update, Write};
use std::time::Duration;
use tokio::sync::watch;

/// Some etcd releases can lose watch events, so a watch ends after this and is listed anew.
const WATCH_LIFE: Duration = Duration::from_secs(60);
const PAGE_KEYS: i64 = 32;

pub struct EtcdStore {
    members: Vec<Member>,
    /// The member that calls go to first.
    current: watch::Sender<usize>,
}

impl EtcdStore {
    /// Checks the URLs and the login's files. Nothing is dialled until the first call.
    pub fn new(urls: &[String], login: &Login) -> Result<Self, String> {
        let members = urls.iter().map(|url| Member::new(url, login)).collect::<Result<_, _>>()?;
        Ok(Self { members, current: watch::Sender::new(0) })
    }

    /// The URLs that are neither `https` nor on loopback.
    pub fn unprotected(&self) -> Vec<&str> {
        self.members.iter().filter(|member| !member.is_protected).map(|member| member.url.as_str()).collect()
    }

    /// The URL of a member that asks its clients for nothing, if there is one.
    pub async fn open_member(&self, prefix: &str) -> Option<&str> {
        let is_open = join_all(self.members.iter().map(|member| member.is_open(prefix))).await;
        self.members.iter().zip(is_open).find_map(|(member, is_open)| is_open.then_some(member.url.as_str()))
    }

    /// Asks each member how it is, and for a key under `prefix`.
    pub async fn examine(&self, prefix: &str) -> Vec<(&str, Result<MemberReport, String>)> {
        join_all(self.members.iter().map(async |member| (member.url.as_str(), member.examine(prefix).await)))
            .await
    }

    /// Tries up to `attempts` members, beginning with the one that last worked.
    async fn call<T, F>(&self, attempts: usize, call: impl Fn(Client) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut failures = Vec::new();
        let first = *self.current.borrow();
        for (at, member) in self.members.iter().enumerate().cycle().skip(first).take(attempts) {
            match member.call(&call).await {
                Ok(answer) => return Ok(answer),
                Err(why) => failures.push(format!("{} ({why})", member.url)),
            }
            self.current.send_if_modified(|current| {
                let next = if *current == at { (at + 1) % self.members.len() } else { *current };
                std::mem::replace(current, next) != next
            });
        }
        let failures = failures.join(" or ");
        Err(StoreError::Unavailable(format!("cannot use etcd at {failures}; {}", advice(&failures))))
    }

    /// For calls that are safe to repeat.
    async fn call_any<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.call(self.members.len(), call).await
    }
}

/// What to do about a failure. etcd tells its kinds apart only in words.
pub fn advice(failure: &str) -> &'static str {
    let says = |words: &[&str]| words.iter().any(|words| failure.contains(words));
    if says(&["database space exceeded", "NOSPACE"]) {
        "with etcdctl, run `compact`, `defrag` and `alarm disarm`, and give etcd --auto-compaction-retention"
    } else if says(&["authentication", "user name", "etcdserver: permission denied"]) {
        "check --etcd-user and --etcd-password-file, and that the user may read and write --etcd-prefix"
    } else if says(&[
        "ertificate",
        "TLS",
        "alert",
        "connection closed",
        "broken pipe",
        "handshake eof",
        "reset by peer",
    ]) {
        "check that etcd is running, the URL's scheme, and the certificates: etcd's has to name that host, and it refuses a person's (see --etcd-tls)"
    } else {
        "check that etcd is running and healthy there, or correct --etcd"
    }
}

fn key(pair: &KeyValue) -> String {
    String::from_utf8_lossy(pair.key()).into_owned()
}

/// Reads in pages, all at the first page's revision.
async fn snapshot(client: &Client, prefix: &str) -> Result<(Revision, Vec<Entry>), Error> {
    let mut kv = client.kv_client().max_decoding_message_size(net::MOST_MESSAGE_BYTES);
    let (mut from, mut end) = (prefix.as_bytes().to_vec(), prefix.as_bytes().to_vec());
    // UTF-8 has no byte 0xff, so this cannot overflow.
    end.last_mut().into_iter().for_each(|last| *last += 1);
    let (mut revision, mut entries) = (0, Vec::new());
    loop {
        let options = GetOptions::new().with_range(end.clone()).with_limit(PAGE_KEYS).with_revision(revision);
        let page = kv.get(from, Some(options)).await?;
        if revision == 0 {
            revision = page.header().map_or(0, |header| header.revision());
        }
        entries.extend(page.kvs().iter().map(|pair| Entry { key: key(pair), value: pair.value().to_vec() }));
        match page.kvs().last().filter(|_| page.more()) {
            Some(last) => from = [last.key(), &[0]].concat(),
            None => return Ok((revision, entries)),
        }
    }
}

fn changes(response: Result<WatchResponse, Error>) -> Result<Update, StoreError> {
    let response =
        response.map_err(|why| StoreError::Unavailable(format!("an etcd watch broke: {}", explain(&why))))?;
    if response.canceled() {
        return Err(StoreError::Unavailable(format!("etcd cancelled a watch {}", response.cancel_reason())));
    }
    let change = |event: &etcd_client::Event| {
        event
            .kv()
            .map(|pair| (key(pair), (event.event_type() == EventType::Put).then(|| pair.value().to_vec())))
    };
    Ok(Update::Changes(response.events().iter().filter_map(change).collect()))
}

#[async_trait::async_trait]
impl Store for EtcdStore {
    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, StoreError> {
        Ok(self.call_any(|client| async move { snapshot(&client, prefix).await }).await?.1)
    }

    async fn watch(
        &self,
        prefix: &str,
    ) -> Result<BoxStream<'static, Result<Update, StoreError>>, StoreError> {
        let start = |client: Client| async move {
            let (revision, entries) = snapshot(&client, prefix).await?;
            let options = WatchOptions::new().with_prefix().with_start_revision(revision + 1);
            let mut watches = client.watch_client().max_decoding_message_size(net::MOST_MESSAGE_BYTES);
            Ok((entries, watches.watch(prefix, Some(options)).await?))
        };
        let (entries, watch) = self.call_any(start).await?;
        let responses =
            stream::unfold(watch, async |mut watch| Some((watch.message().await.transpose()?, watch)));
        // The first response only confirms the watch.
        let is_news =
            |update: &Result<Update, _>| std::future::ready(*update != Ok(Update::Changes(Vec::new())));
        // A watch on a member that has stopped answering just goes quiet, so it ends when a call moves on.
        let mut member = self.current.subscribe();
        let end = async move { tokio::time::timeout(WATCH_LIFE, member.changed()).await.is_ok() };
        let changes = responses.map(changes).filter(is_news).take_until(end);
        Ok(stream::iter([Ok(Update::Snapshot(entries))]).chain(changes).boxed())
    }

    async fn commit(
        &self,
        condition: Option<Condition>,
        writes: Vec<Write>,
    ) -> Result<Option<Revision>, StoreError> {
        let compare = |Condition { key, created }| Compare::create_revision(key, CompareOp::Equal, created);
        let operation = |write| match write {
            Write::Put { key, value, lease } => {
                TxnOp::put(key, value, lease.map(|lease| PutOptions::new().with_lease(lease.0)))
            }
            Write::Delete { key } => TxnOp::delete(key, None),
        };
        let txn = Txn::new()
            .when(Vec::from_iter(condition.map(compare)))
            .and_then(Vec::from_iter(writes.into_iter().map(operation)));
        // A write that fails may have been applied, so only the caller can tell whether to repeat it.
        let txn = &txn;
        let response = self.call(1, |mut client| async move { client.txn(txn.clone()).await }).await?;
        Ok(response.header().filter(|_| response.succeeded()).map(|header| header.revision()))
    }

    async fn swap(&self, expected: Vec<(String, Option<Vec<u8>>)>, put: Entry) -> Result<bool, StoreError> {
        let compare = |(key, value)| match value {
            Some(value) => Compare::value(key, CompareOp::Equal, value),
            None => Compare::create_revision(key, CompareOp::Equal, 0),
        };
        let txn = &Txn::new()
            .when(Vec::from_iter(expected.into_iter().map(compare)))
            .and_then([TxnOp::put(put.key, put.value, None)]);
        Ok(self.call(1, |mut client| async move { client.txn(txn.clone()).await }).await?.succeeded())
    }

    async fn grant(&self, time_to_live: Duration) -> Result<Lease, StoreError> {
        let seconds = time_to_live.as_secs() as i64;
        Ok(Lease(
            self.call_any(|mut client| async move { client.lease_grant(seconds, None).await }).await?.id(),
        ))
    }

    async fn renew(&self, lease: Lease) -> Result<bool, StoreError> {
        // Opening a keep-alive stream renews once and reads the reply.
        let renew = |mut client: Client| async move {
            match client.lease_keep_alive(lease.0).await {
                Ok(_) => Ok(true),
                Err(Error::LeaseKeepAliveError(why)) if why.contains("not found") => Ok(false),
                Err(other) => Err(other),
            }
        };
        self.call_any(renew).await
    }

    async fn revoke(&self, lease: Lease) -> Result<(), StoreError> {
        self.call(1, |mut client| async move { client.lease_revoke(lease.0).await }).await.map(drop)
    }
}
