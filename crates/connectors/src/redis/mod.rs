//! Redis streams and keys.

mod sink;
mod source;

pub use sink::{RedisSink, RedisSinkSettings};
pub use source::RedisSource;

use crate::net::{self, Address, CONNECT_TIMEOUT, Tls};
use crate::outlet::WRITE_TIMEOUT;
use pampero_runtime::{Context, Error, Result, Secret};
use pampero_topology::InvalidInput;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisError};

#[derive(Clone)]
struct Server {
    address: Address,
    tls: Option<Tls>,
    login: RedisConnectionInfo,
}

impl Server {
    fn new(
        address: &Address,
        tls: &Option<Tls>,
        db: u32,
        login: (&Option<String>, &Option<Secret>),
        context: &Context,
    ) -> Result<Self> {
        let mut info = RedisConnectionInfo::default().set_db(db.into()).set_skip_set_lib_name();
        if let Some(username) = login.0 {
            info = info.set_username(username);
        }
        if let Some(password) = login.1 {
            info = info.set_password(context.secret(password)?);
        }
        Ok(Self { address: address.clone(), tls: tls.clone(), login: info })
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let stream = net::connect(&self.address, self.tls.as_ref()).await?;
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(WRITE_TIMEOUT));
        let greet = async {
            MultiplexedConnection::new_with_config(&self.login, stream, config).await.map_err(judge)
        };
        let (connection, driver) = net::within(CONNECT_TIMEOUT, greet).await?;
        tokio::spawn(driver);
        Ok(connection)
    }
}

/// Tells the user's mistakes from outages.
fn judge(error: RedisError) -> Error {
    let is_mistake = matches!(error.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "WRONGTYPE" | "MOVED"));
    match is_mistake
        || error.to_string().contains("DB index")
        || error.kind() == redis::ErrorKind::AuthenticationFailed
    {
        true => InvalidInput::new(error).into(),
        false => anyhow::anyhow!("{error}"),
    }
}
