//! A spout's stream to the source manager, wherever that leads.

use crate::Commons;
use pampero_proto::net;
use pampero_proto::v1::sources_client::SourcesClient;
use pampero_proto::v1::{Interest, Selection, SourceReading};
use pampero_runtime::Waker;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::WatchStream;
use tonic::{Code, Status};

pub const REDIAL_WAIT: Duration = Duration::from_millis(200);
/// An election takes less than this.
const QUIET_OUTAGE: Duration = Duration::from_secs(15);

pub enum News {
    Selection(Selection),
    /// Its query is wrong, or there is no source manager.
    Refused(String),
    Unreachable(String),
}

pub struct Line {
    pub commons: Arc<Commons>,
    pub interest: Interest,
    pub readings: watch::Receiver<Vec<SourceReading>>,
    /// The latest that the spout has not taken.
    pub news: Arc<parking_lot::Mutex<Option<News>>>,
    pub waker: Waker,
}

impl Line {
    pub async fn run(mut self) {
        let mut heard = Instant::now();
        for turn in 0.. {
            let mut was_answered = false;
            let Err(status) = self.attend(turn, &mut was_answered).await;
            heard = if was_answered { Instant::now() } else { heard };
            match status.code() {
                Code::InvalidArgument => self.tell(News::Refused(status.message().to_owned())),
                Code::Unimplemented => self.tell(News::Refused(
                    "this nimbus has no source manager; use `pampero dev` or `pampero nimbus`".to_owned(),
                )),
                _ if heard.elapsed() >= QUIET_OUTAGE => self.tell(News::Unreachable(net::explain(&status))),
                _ => {}
            }
            // A query that is past a limit costs the manager as much each time.
            let is_costly = matches!(status.code(), Code::InvalidArgument | Code::Aborted);
            tokio::time::sleep(if is_costly { QUIET_OUTAGE } else { REDIAL_WAIT }).await;
        }
    }

    fn tell(&self, news: News) {
        let mut waiting = self.news.lock();
        if matches!(news, News::Selection(_)) || !matches!(*waiting, Some(News::Selection(_))) {
            *waiting = Some(news);
        }
        self.waker.wake();
    }

    async fn attend(&mut self, turn: usize, was_answered: &mut bool) -> Result<Infallible, Status> {
        let line = self.commons.nimbus(turn).await.map_err(Status::unavailable)?;
        self.readings.mark_unchanged();
        let readings = WatchStream::from_changes(self.readings.clone())
            .map(|readings| Interest { readings, ..Interest::default() });
        let mut client = SourcesClient::new(line).max_decoding_message_size(net::MOST_MESSAGE_BYTES);
        let mut incoming =
            client.discover(tokio_stream::once(self.interest.clone()).chain(readings)).await?.into_inner();
        while let Some(selection) = incoming.message().await? {
            (self.interest.refinement, *was_answered) = (selection.refinement.clone(), true);
            self.tell(News::Selection(selection));
        }
        Err(Status::unavailable("it closed the stream"))
    }
}
