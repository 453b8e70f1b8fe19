//! The same behaviour from etcd and from the store in memory.

use crate::rig::Bench;
use futures_util::StreamExt;
use pampero_store::{
    Change, ClusterState, Condition, MemoryStore, NimbusRecord, Store, StoreError, Update, Write,
};
use pampero_store_etcd::EtcdStore;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(90);

fn put(key: &str, value: &str) -> Write {
    Write::Put { key: key.to_owned(), value: value.into(), lease: None }
}

async fn keeps_its_contract(store: Arc<dyn Store>) {
    let state = ClusterState::open(store.clone(), "/c", PATIENCE).await.unwrap();

    let keys: Vec<String> = (0..100).map(|n| format!("/many/{n:03}")).collect();
    store
        .commit(None, keys.iter().map(|key| put(key, "")).chain([put("/many0", "")]).collect())
        .await
        .unwrap();
    assert_eq!(Vec::from_iter(store.list("/many/").await.unwrap().into_iter().map(|entry| entry.key)), keys);

    let absent = || Some(Condition { key: "/once".to_owned(), created: 0 });
    assert!(store.commit(absent(), vec![put("/once", "first")]).await.unwrap().is_some());
    assert!(store.commit(absent(), vec![put("/once", "second")]).await.unwrap().is_none());

    let lease = store.grant(PATIENCE).await.unwrap();
    store
        .commit(None, vec![Write::Put { key: "/leased".to_owned(), value: vec![], lease: Some(lease) }])
        .await
        .unwrap();
    let mut watch = store.watch("/leased").await.unwrap();
    assert!(matches!(watch.next().await, Some(Ok(Update::Snapshot(entries))) if entries.len() == 1));
    assert_eq!(store.renew(lease).await, Ok(true));
    store.revoke(lease).await.unwrap();
    assert_eq!(store.renew(lease).await, Ok(false));
    let gone = [Update::Snapshot(vec![]), Update::Changes(vec![("/leased".to_owned(), None)])];
    assert!(gone.contains(&watch.next().await.unwrap().unwrap()));

    let nimbus = |address: &str| NimbusRecord {
        address: address.to_owned(),
        version: pampero_store::Version::current(),
    };
    let old = state.campaign(&nimbus("old")).await.unwrap().unwrap();
    assert_eq!(state.campaign(&nimbus("new")).await.unwrap().err(), Some(Some(nimbus("old"))));
    let change = Change::Topology { name: "t".to_owned(), stored: None };
    assert_eq!(old.write(&change).await, Ok(()));
    old.resign().await;
    let new = state.campaign(&nimbus("new")).await.unwrap().unwrap();
    assert_eq!((old.write(&change).await, new.write(&change).await), (Err(StoreError::Deposed), Ok(())));

    assert_eq!(store.list("/c/format").await.unwrap()[0].value, b"1");
    store.commit(None, vec![put("/c/topologies/t", "{"), put("/newer/format", "2")]).await.unwrap();
    assert!(state.topologies().await.unwrap_err().to_string().contains("/c/topologies/t"));
    assert!(
        ClusterState::open(store, "/newer", PATIENCE)
            .await
            .err()
            .unwrap()
            .to_string()
            .contains("has format 2")
    );
}

#[tokio::test]
async fn in_memory() {
    keeps_its_contract(Arc::new(MemoryStore::default())).await;
}

#[tokio::test]
async fn in_etcd_with_one_dead_endpoint() {
    let mut bench = Bench::new();
    let ((_etcd, url), dead) = (bench.etcd(), format!("http://127.0.0.1:{}", bench.port()));
    keeps_its_contract(Arc::new(EtcdStore::new(&[dead, url], &Default::default()).unwrap())).await;
}
