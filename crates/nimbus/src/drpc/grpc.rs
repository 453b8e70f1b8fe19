//! The service that `pampero call` and the serving tasks use.

use super::{Exchange, Line};
use crate::Nimbus;
use futures_util::stream::{BoxStream, StreamExt};
use pampero_proto::net::Caller;
use pampero_proto::v1::from_task::Message;
use pampero_proto::v1::{self, FromTask, drpc_server};
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

const CALLS_BUFFERED: usize = 16;

async fn next(incoming: &mut Streaming<FromTask>) -> Option<Message> {
    incoming.message().await.ok()??.message
}

async fn attend(exchange: Arc<Exchange>, line: Arc<Line>, mut incoming: Streaming<FromTask>) {
    exchange.lines.send_modify(|lines| lines.push(line.clone()));
    loop {
        match next(&mut incoming).await {
            Some(Message::Open(is_open)) => exchange.lines.send_modify(|_| line.set_open(is_open)),
            Some(Message::Reply(reply)) => line.hear(reply),
            Some(Message::Offer(_)) | None => break,
        }
    }
    exchange.lines.send_modify(|lines| lines.retain(|other| !Arc::ptr_eq(other, &line)));
    line.hang_up();
}

#[tonic::async_trait]
impl drpc_server::Drpc for Nimbus {
    type ServeStream = BoxStream<'static, Result<v1::TaskCall, Status>>;

    async fn call(&self, request: Request<v1::CallRequest>) -> Result<Response<v1::Reply>, Status> {
        let (caller, v1::CallRequest { function, args }) = (Caller::of(&request)?, request.into_inner());
        Ok(Response::new(self.exchange.call(&caller, &function, &args).await.into()))
    }

    async fn serve(
        &self,
        request: Request<Streaming<FromTask>>,
    ) -> Result<Response<Self::ServeStream>, Status> {
        let (caller, mut incoming) = (Caller::of(&request)?, request.into_inner());
        let Some(Message::Offer(offer)) = next(&mut incoming).await else {
            return Err(Status::invalid_argument("the first message is not an offer"));
        };
        if caller.identity.is_some_and(|caller| !caller.is_worker_of(&offer.topology_id)) {
            return Err(Status::permission_denied("a worker may serve only its own topology's functions"));
        }
        let (calls, outgoing) = mpsc::channel(CALLS_BUFFERED);
        tokio::spawn(attend(self.exchange.clone(), Arc::new(Line::new(offer, calls)), incoming));
        Ok(Response::new(ReceiverStream::new(outgoing).map(Ok).boxed()))
    }
}
