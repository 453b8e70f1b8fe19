//! PostgreSQL. Values travel as parameters, and names are quoted by the server, so neither is ever SQL.

mod hosts;
mod lookup;
mod rows;
mod sink;
mod table;

pub use lookup::LookupSettings;
pub use sink::{PostgresSink, PostgresSinkSettings};

use crate::net::{CONNECT_TIMEOUT, Tls, within};
use crate::outlet::WRITE_TIMEOUT;
use anyhow::anyhow;
use pampero_runtime::{Context, Error, Result, Secret};
use pampero_topology::InvalidInput;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};

/// `postgres://USER@HOST:PORT/DATABASE`, or libpq's `host=… user=…`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Url(Box<Config>);

impl TryFrom<String> for Url {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // With TLS the server's name is always verified.
        let text = text
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        let expected = "expected postgres://USER@HOST:PORT/DATABASE";
        match text.parse::<Config>().map_err(|why| format!("{expected}: {:#}", Error::from(why)))? {
            config if config.get_password().is_some() => {
                Err("a topology is stored as it is written; give the password as `password: env:VARIABLE`"
                    .to_owned())
            }
            config if config.get_hosts().is_empty() => Err(format!("{expected}, and it has no host")),
            config => hosts::check(&config).map(|()| Self(config.into())),
        }
    }
}

struct Database {
    config: Config,
    tls: Option<Tls>,
}

impl Url {
    fn peer(&self) -> String {
        format!("PostgreSQL at {}", hosts::names(&self.0))
    }

    fn database(&self, password: &Option<Secret>, tls: &Option<Tls>, context: &Context) -> Result<Database> {
        let mut config = (*self.0).clone();
        let tls = tls.clone().or((config.get_ssl_mode() == SslMode::Require).then(Tls::default));
        config.ssl_mode(if tls.is_some() { SslMode::Require } else { SslMode::Disable });
        config.application_name(crate::stable_name(context));
        if let Some(password) = password {
            config.password(context.secret(password)?);
        }
        Ok(Database { config, tls })
    }
}

impl Database {
    async fn connect(&self) -> Result<Client> {
        let client = self.log_in_anywhere().await?;
        // The server gives up with the client, so that no abandoned transaction keeps its locks.
        let limit = WRITE_TIMEOUT.as_millis();
        let setup = format!(
            "SET TIME ZONE UTC; SET statement_timeout = {limit}; SET idle_in_transaction_session_timeout = {limit}"
        );
        within(CONNECT_TIMEOUT, async { client.batch_execute(&setup).await.map_err(judge) }).await?;
        Ok(client)
    }

    /// The library tells only of the last address, which would hide a refused login as an outage.
    async fn log_in_anywhere(&self) -> Result<Client> {
        let mut outage = anyhow!("its name has no address");
        for host in hosts::each_host(&self.config) {
            let addresses =
                within(CONNECT_TIMEOUT, hosts::each_address(host)).await.map_err(|why| outage = why);
            for address in addresses.unwrap_or_default() {
                match within(CONNECT_TIMEOUT, self.log_in(&address)).await {
                    Err(why) if !why.is::<InvalidInput>() => outage = why,
                    outcome => return outcome,
                }
            }
        }
        Err(outage)
    }

    async fn log_in(&self, config: &Config) -> Result<Client> {
        let connected = match &self.tls {
            Some(tls) => {
                let connector = tokio_postgres_rustls::MakeRustlsConnect::new(tls.config()?);
                config.connect(connector).await.map(|(client, driver)| (client, tokio::spawn(driver)))
            }
            None => config
                .connect(tokio_postgres::NoTls)
                .await
                .map(|(client, driver)| (client, tokio::spawn(driver))),
        };
        Ok(connected.map_err(judge)?.0)
    }
}

fn explain(error: &tokio_postgres::Error) -> Option<String> {
    let error = error.as_db_error()?;
    Some(
        error.detail().map_or(error.message().to_owned(), |detail| format!("{} ({detail})", error.message())),
    )
}

fn is_of_class(error: &tokio_postgres::Error, classes: &[&str]) -> bool {
    error.code().is_some_and(|state| classes.iter().any(|class| state.code().starts_with(class)))
}

/// Why a row's own values are refused, if that is the error: by their types, a constraint, a limit or a trigger.
fn fault_of_row(error: &tokio_postgres::Error) -> Option<String> {
    // The standard leaves these classes to others, and the server itself uses only `XX` and `P0` of them.
    let is_own = error.code().is_some_and(|it| it.code().starts_with(|first| ('I'..='Z').contains(&first)));
    let is_of_row = is_of_class(error, &["21", "22", "23", "27", "44", "45", "54"])
        || (is_own && !is_of_class(error, &["XX"]));
    explain(error).filter(|_| is_of_row)
}

/// Tells the user's mistakes, in a login, a name or a statement, from outages.
fn judge(error: tokio_postgres::Error) -> Error {
    match explain(&error) {
        Some(why) if is_of_class(&error, &["0A", "28", "3D", "3F", "42"]) => InvalidInput::new(why).into(),
        Some(why) => anyhow!(why),
        None if error.to_string() == "invalid configuration" => {
            InvalidInput::new(format!("{:#}", Error::from(error))).into()
        }
        None => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    #[tokio::test]
    async fn a_refused_login_is_not_hidden_by_a_host_or_an_address_that_is_down() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                client.write_all(b"E\0\0\0\x1aSFATAL\0C28P01\0Mwrong\0\0").await.unwrap();
                client.read_to_end(&mut Vec::new()).await.ok();
            }
        });
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let addresses = "127.0.0.2,127.0.0.1,127.0.0.3";
        for hosts in [
            format!("localhost port={port}"),
            format!("{addresses} port={port}"),
            format!("a,b,c hostaddr={addresses} port={port}"),
            format!("127.0.0.1,127.0.0.1 port={},{port}", silent.local_addr().unwrap().port()),
        ] {
            let config = format!("host={hosts} user=ana sslmode=disable").parse().unwrap();
            let refusal = Database { config, tls: None }.connect().await.err().unwrap();
            assert_eq!(refusal.downcast_ref(), Some(&InvalidInput::new("wrong")), "{hosts}: {refusal:#}");
        }
    }
}
