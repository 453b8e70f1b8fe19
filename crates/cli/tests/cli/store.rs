//! The same behaviour from etcd and from the store in memory.

use crate::rig::Bench;
use futures_util::StreamExt;
use pampero_store::{
    Change, ClusterState, Condition, Entry, MemoryStore, NimbusRecord, Store, StoreError, Update, Write,
};
use pampero_store_etcd::EtcdStore;
use pampero_topology::{Checkpointing, Committed, Resources};
use serde_json::json;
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
        started_ms: 0,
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

    fences_checkpoints(&*store, &state).await;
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

async fn fences_checkpoints(store: &dyn Store, state: &ClusterState) {
    let assign = async |id: &str, epoch: u64, start: &str| {
        let orders = json!({"plan": Checkpointing::default(), "start": start, "wishes": {"on_trial": false}});
        let share =
            json!({"home": "nowhere", "epoch": epoch, "executors": [], "needs": Resources::default()});
        let assignment = json!({"topology_id": id, "definition": "0".repeat(64), "mode": "active", "executors": [], "shares": [share], "checkpoints": orders});
        store.commit(None, vec![put("/c/assignments/t", &assignment.to_string())]).await.unwrap();
    };
    let begin =
        async |id, epoch| state.begin_attempt(id, epoch, 0).await.unwrap().map(|it| (it.attempt, it.restore));
    let commit = async |id: &str, attempt, number: u64| {
        let checkpoint = Committed {
            topology_id: id.to_owned(),
            owner: None,
            number,
            location: number.to_string(),
            finished: false,
        };
        state.commit_checkpoint(attempt, checkpoint).await.unwrap()
    };
    assign("t-1", 1, "fresh").await;
    assert_eq!(begin("t-1", 1).await, Some((1, None)));
    assert!(commit("t-1", 1, 7).await && commit("t-1", 1, 7).await && !commit("t-1", 1, 6).await);
    assign("t-1", 2, "fresh").await;
    assert_eq!((begin("t-1", 1).await, begin("t-1", 2).await), (None, Some((2, Some("7".to_owned())))));
    assert!(!commit("t-1", 1, 8).await);
    assign("t-2", 1, "fresh").await;
    assert_eq!((begin("t-1", 1).await, begin("t-2", 1).await), (None, Some((3, None))));
    assign("t-3", 1, "resume").await;
    assert_eq!(begin("t-3", 1).await, Some((4, Some("7".to_owned()))));
    assert!(
        !commit("t-2", 4, 1).await
            && !store
                .swap(vec![("/once".to_owned(), None)], Entry { key: "/once".to_owned(), value: vec![] })
                .await
                .unwrap()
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
