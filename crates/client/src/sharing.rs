//! The calls about shared streams, labels and sources.

use crate::Client;
use anyhow::Result;
use pampero_proto::v1::{self, Clearance, EditRequest, EditResponse, SharedStream, Source};

impl Client {
    pub async fn streams(&mut self) -> Result<Vec<SharedStream>> {
        Ok(self.call(async |nimbus| nimbus.list_streams(v1::ListStreamsRequest {}).await).await?.streams)
    }

    pub async fn forget_stream(&mut self, name: &str) -> Result<()> {
        self.call(async |nimbus| nimbus.forget_stream(v1::StreamRef { name: name.to_owned() }).await)
            .await
            .map(drop)
    }

    pub async fn clearances(&mut self) -> Result<Vec<Clearance>> {
        Ok(self
            .call(async |nimbus| nimbus.list_clearances(v1::ListClearancesRequest {}).await)
            .await?
            .clearances)
    }

    pub async fn grant(&mut self, clearance: Clearance) -> Result<()> {
        self.call(async |nimbus| nimbus.grant(clearance.clone()).await).await.map(drop)
    }

    pub async fn revoke(&mut self, clearance: Clearance) -> Result<()> {
        self.call(async |nimbus| nimbus.revoke(clearance.clone()).await).await.map(drop)
    }

    pub async fn edit_sources(&mut self, edit: EditRequest) -> Result<EditResponse> {
        self.call(async |nimbus| nimbus.sources.edit(edit.clone()).await).await
    }

    pub async fn sources(&mut self) -> Result<Vec<Source>> {
        Ok(self.call(async |nimbus| nimbus.sources.list(v1::ListSourcesRequest {}).await).await?.sources)
    }

    /// Returns SPARQL's JSON.
    pub async fn query_sources(&mut self, sparql: &str) -> Result<String> {
        Ok(self
            .call(async |nimbus| nimbus.sources.query(v1::QueryRequest { sparql: sparql.to_owned() }).await)
            .await?
            .json)
    }
}
