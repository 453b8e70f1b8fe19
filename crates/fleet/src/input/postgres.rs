//! Rows from PostgreSQL.

use super::{Record, wait_for};
use anyhow::Result;
use pampero::{Context, InvalidInput, Secret, Value};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, SimpleQueryMessage};

#[derive(Clone)]
pub struct Database {
    config: Config,
    password: Option<Secret>,
    query: String,
}

impl Database {
    pub fn new(url: &str, password: Option<Secret>, query: String) -> Result<Self, InvalidInput> {
        let mut config: Config = url
            .parse()
            .map_err(|why| InvalidInput::new(format!("--stops: {:#}", anyhow::Error::new(why))))?;
        if config.get_password().is_some() {
            return Err(InvalidInput::new(
                "every viewer would see the password in --stops; use --stops-password",
            ));
        }
        // Many servers offer a certificate that nobody has signed, which is no reason to fail unless TLS was asked for.
        if config.get_ssl_mode() == SslMode::Prefer {
            config.ssl_mode(SslMode::Disable);
        }
        Ok(Self { config, password, query })
    }

    pub fn open(&mut self, context: &Context) -> Result<()> {
        if let Some(secret) = &self.password {
            self.config.password(context.secret(secret)?);
        }
        Ok(())
    }

    pub fn rows(&self) -> Result<Vec<Record>> {
        let mut roots = rustls::RootCertStore::empty();
        if self.config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls =
            tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
        let messages = wait_for(async {
            let (client, connection) =
                self.config.connect(tokio_postgres_rustls::MakeRustlsConnect::new(tls)).await?;
            let connection = tokio::spawn(connection);
            let messages = client.simple_query(&self.query).await;
            drop(client);
            connection.await.ok();
            Ok(messages?)
        })?;
        let rows = messages.iter().filter_map(|message| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            let cells = row
                .columns()
                .iter()
                .enumerate()
                .map(|(at, column)| (column.name().to_owned(), Value::from(row.get(at))));
            Some(Record(cells.collect()))
        });
        Ok(rows.collect())
    }
}
