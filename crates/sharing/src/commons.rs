use crate::journal::Journal;
use pampero_proto::net::{self, Expect, Line};
use pampero_proto::v1::{Feed, Orders, Outlet, SharingOrders};
use pampero_runtime::{Context, Result};
use pampero_tls::Security;
use pampero_topology::InvalidInput;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// A worker's way to other topologies, and theirs to it.
pub struct Commons {
    pub(crate) topology_id: String,
    pub(crate) security: Security,
    pub(crate) orders: watch::Sender<SharingOrders>,
    /// Of the streams whose tasks are open here.
    pub(crate) journals: parking_lot::Mutex<HashMap<String, Arc<Journal>>>,
    nimbuses: parking_lot::Mutex<Vec<String>>,
    runtime: Handle,
}

impl Commons {
    /// Its work is done on the runtime that this is called on.
    pub fn new(orders: &Orders, security: Security) -> Arc<Self> {
        let commons = Arc::new(Self {
            topology_id: orders.topology_id.clone(),
            security,
            orders: watch::Sender::default(),
            journals: Default::default(),
            nimbuses: Default::default(),
            runtime: Handle::current(),
        });
        commons.follow(orders);
        commons
    }

    pub fn follow(&self, orders: &Orders) {
        let latest = orders.sharing.clone().unwrap_or_default();
        self.orders.send_if_modified(|known| std::mem::replace(known, latest) != *known);
        self.nimbuses.lock().clone_from(&orders.nimbuses);
    }

    pub(crate) fn of(context: &Context) -> Result<Arc<Self>> {
        let commons = context.provisions().commons.clone().and_then(|it| it.downcast().ok());
        Ok(commons
            .ok_or_else(|| InvalidInput::new("it needs a cluster; in a test, feed the spout its tuples"))?)
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.runtime.spawn(work))
    }

    pub(crate) fn refusal(&self, component: &str) -> Option<String> {
        self.orders.borrow().refusals.get(component).cloned()
    }

    /// When a `subscribe` spout was submitted. That is the same after every restart.
    pub(crate) fn submitted_ms(&self, component: &str) -> Option<i64> {
        self.orders.borrow().admissions.iter().find(|it| it.component == component)?.now_ms
    }

    pub(crate) fn outlet(&self, stream: &str) -> Option<Outlet> {
        self.orders.borrow().outlets.iter().find(|it| it.stream == stream).cloned()
    }

    pub(crate) fn feed(&self, component: &str, stream: &str) -> Option<Feed> {
        self.orders.borrow().feeds.iter().find(|it| it.component == component && it.stream == stream).cloned()
    }

    /// Dials the nimbus whose turn it is. Only the leader will answer.
    pub(crate) async fn nimbus(&self, turn: usize) -> Result<Line, String> {
        let address = {
            let all = self.nimbuses.lock();
            all.get(turn % all.len().max(1)).ok_or("no nimbus is running")?.clone()
        };
        Ok(net::connect(&address, &self.security, Expect::Nimbus).await?)
    }
}
