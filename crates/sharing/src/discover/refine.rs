use super::line::REDIAL_WAIT;
use crate::Commons;
use anyhow::anyhow;
use pampero_proto::v1::Refinement;
use pampero_proto::v1::sources_client::SourcesClient;
use pampero_runtime::{Bolt, BoltOutput, Context, Declarer, Result, States, Tuple, Waker};
use pampero_topology::{Sharing, limits};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::Code;

const REPEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A query that was cut off may have been the cause, or only beside it.
const ABORTED_TRIES: u32 = 3;

/// Gives a `discover` spout of its topology another query: the latest that a tuple has brought. Null brings the
/// spout's own back.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefineSettings {
    /// The spout's name.
    spout: String,
    /// The field with the query.
    field: String,
}

pub struct Refine {
    settings: RefineSettings,
    /// The latest that the manager has not refused.
    query: Option<String>,
    wanted: watch::Sender<Option<String>>,
    refusal: Arc<Mutex<Option<Refusal>>>,
    asker: Option<AbortOnDropHandle<()>>,
}

struct Refusal {
    query: Option<String>,
    why: String,
    instead: Option<String>,
}

impl From<RefineSettings> for Refine {
    fn from(settings: RefineSettings) -> Self {
        Self { settings, query: None, wanted: watch::Sender::default(), refusal: Arc::default(), asker: None }
    }
}

/// The manager forgets a refinement with its spout's stream, so it is told again and again.
async fn keep_asking(
    commons: Arc<Commons>,
    mut request: Refinement,
    mut wanted: watch::Receiver<Option<String>>,
    refusal: Arc<Mutex<Option<Refusal>>>,
    waker: Waker,
) {
    let (mut accepted, mut aborted) = (request.query.clone(), 0);
    for turn in 0.. {
        let mut client = commons.nimbus(turn).await.map(SourcesClient::new);
        while let Ok(client) = &mut client {
            if wanted.has_changed().unwrap_or(false) {
                request.query.clone_from(&wanted.borrow_and_update());
            }
            match client.refine(request.clone()).await {
                Ok(_) => (accepted, aborted) = (request.query.clone(), 0),
                Err(status) if status.code() == Code::Aborted && aborted + 1 < ABORTED_TRIES => aborted += 1,
                Err(status) if matches!(status.code(), Code::InvalidArgument | Code::Aborted) => {
                    (accepted, aborted) = (accepted.filter(|it| Some(it) != request.query.as_ref()), 0);
                    let query = std::mem::replace(&mut request.query, accepted.clone());
                    *refusal.lock() =
                        Some(Refusal { query, why: status.message().to_owned(), instead: accepted.clone() });
                    waker.wake();
                }
                Err(_) => break,
            }
            if tokio::time::timeout(REPEAT_INTERVAL, wanted.changed()).await.is_ok() {
                wanted.mark_changed();
            }
        }
        tokio::time::sleep(REDIAL_WAIT).await;
    }
}

impl Bolt for Refine {
    fn declare(&self, declarer: &mut Declarer) {
        let RefineSettings { spout, field } = self.settings.clone();
        declarer
            .reads([field])
            .shares(Sharing::Refines { spout })
            .single_task("a spout has one query")
            .sets_aside()
            .never_blocks();
    }

    fn state(&mut self, states: &mut States<'_>) {
        states.replicated("query", &mut self.query);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        if let Ok(commons) = Commons::of(context) {
            let request = Refinement {
                topology_id: commons.topology_id.clone(),
                component: self.settings.spout.clone(),
                query: self.query.clone(),
            };
            let asking = keep_asking(
                commons.clone(),
                request,
                self.wanted.subscribe(),
                self.refusal.clone(),
                context.waker(),
            );
            self.asker = Some(commons.spawn(asking));
        }
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        match input.get::<Option<String>>(self.settings.field.as_str()) {
            Ok(Some(query)) if query.len() > limits::SPARQL_BYTES => {
                out.set_aside(input, anyhow!("a query has {} MiB at most", limits::SPARQL_BYTES >> 20))
            }
            Ok(query) => {
                self.query = query.filter(|it| !it.is_empty());
                self.wanted.send_replace(self.query.clone());
                out.ack(input);
            }
            Err(why) => out.set_aside(input, why),
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        if let Some(Refusal { query, why, instead }) = self.refusal.lock().take() {
            out.report(anyhow!(
                "`{}` keeps its last query, since the new one is refused: {why}",
                self.settings.spout
            ));
            if self.query == query {
                self.query = instead;
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.asker = None;
        Ok(())
    }
}
