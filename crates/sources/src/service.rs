use crate::catalogue::{Catalogue, out_of_turn};
use crate::messages::{Answer, Question};
use futures_util::stream::{BoxStream, StreamExt};
use pampero_nimbus::Overview;
use pampero_proto::net::Caller;
use pampero_proto::v1::{self, sources_server};
use pampero_topology::limits;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

struct Manager {
    overview: Overview,
    catalogue: Mutex<Option<Arc<Catalogue>>>,
}

/// A [`pampero_nimbus::Mount`].
pub fn mount(routes: Routes, overview: Overview) -> Routes {
    let service = sources_server::SourcesServer::new(Manager { overview, catalogue: Mutex::default() });
    routes.add_service(service.max_decoding_message_size(limits::CATALOGUE_TEXT_BYTES + 1024))
}

impl Manager {
    fn catalogue(&self) -> Result<Arc<Catalogue>, Status> {
        let mut current = self.catalogue.lock();
        current.take_if(|it| it.term.is_cancelled());
        let term = self.overview.term()?;
        Ok(current.get_or_insert_with(|| Catalogue::new(self.overview.clone(), term)).clone())
    }
}

#[tonic::async_trait]
impl sources_server::Sources for Manager {
    type DiscoverStream = BoxStream<'static, Result<v1::Selection, Status>>;

    async fn edit(&self, request: Request<v1::EditRequest>) -> Result<Response<v1::EditResponse>, Status> {
        let (caller, catalogue) = (Caller::of(&request)?, self.catalogue()?);
        // It is on record even if the caller leaves.
        let edit = async move {
            let response = catalogue.edit(request.into_inner()).await?;
            catalogue.overview.audit(
                &caller,
                "edit-sources",
                format!("statements added {}, removed {}", response.added, response.removed),
            );
            Ok(Response::new(response))
        };
        tokio::spawn(edit).await.map_err(|why| Status::internal(why.to_string()))?
    }

    async fn list(&self, _: Request<v1::ListSourcesRequest>) -> Result<Response<v1::SourceList>, Status> {
        let Answer::Sources(sources) = self.catalogue()?.ask(Question::List).await? else {
            return Err(out_of_turn());
        };
        Ok(Response::new(v1::SourceList { sources }))
    }

    async fn query(&self, request: Request<v1::QueryRequest>) -> Result<Response<v1::QueryResponse>, Status> {
        let Answer::Json(json) = self.catalogue()?.ask(Question::Query(request.into_inner().sparql)).await?
        else {
            return Err(out_of_turn());
        };
        Ok(Response::new(v1::QueryResponse { json }))
    }

    async fn discover(
        &self,
        request: Request<Streaming<v1::Interest>>,
    ) -> Result<Response<Self::DiscoverStream>, Status> {
        let (caller, catalogue, (outgoing, selections)) =
            (Caller::of(&request)?, self.catalogue()?, mpsc::channel(1));
        tokio::spawn(async move {
            if let Some(Err(status)) = catalogue
                .term
                .run_until_cancelled(catalogue.attend(caller, request.into_inner(), &outgoing))
                .await
            {
                outgoing.send(Err(status)).await.ok();
            }
        });
        Ok(Response::new(ReceiverStream::new(selections).boxed()))
    }

    async fn refine(&self, request: Request<v1::Refinement>) -> Result<Response<v1::RefineResponse>, Status> {
        self.catalogue()?.refine(&Caller::of(&request)?, request.into_inner()).await?;
        Ok(Response::new(v1::RefineResponse {}))
    }
}
