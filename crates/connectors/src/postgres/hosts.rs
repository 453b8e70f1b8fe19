//! Takes a connection's settings apart, into those for each host and each address that it may be made to.

use anyhow::{Context as _, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, LoadBalanceHosts};

pub fn check(config: &Config) -> Result<(), String> {
    let (hosts, ports, addresses) =
        (config.get_hosts().len(), config.get_ports().len(), config.get_hostaddrs().len());
    if ports > 1 && ports != hosts {
        return Err(format!("give one port, or one for each host; there are {ports} for {hosts}"));
    }
    if addresses > 0 && addresses != hosts {
        return Err(format!("give no `hostaddr`, or one for each host; there are {addresses} for {hosts}"));
    }
    Ok(())
}

fn port_of(config: &Config, host: usize) -> u16 {
    let ports = config.get_ports();
    ports.get(host).or(ports.first()).copied().unwrap_or(5432)
}

pub fn names(config: &Config) -> String {
    let name = |(at, host): (usize, &Host)| match host {
        Host::Tcp(name) => format!("{name}:{}", port_of(config, at)),
        Host::Unix(folder) => format!("{}:{}", folder.display(), port_of(config, at)),
    };
    Vec::from_iter(config.get_hosts().iter().enumerate().map(name)).join(" or ")
}

/// In the order in which to try them.
pub fn each_host(config: &Config) -> Vec<Config> {
    let only = |(at, host): (usize, &Host)| {
        let mut one = without_hosts(config);
        match host {
            Host::Tcp(name) => one.host(name),
            Host::Unix(folder) => one.host_path(folder),
        };
        one.port(port_of(config, at));
        if let Some(&address) = config.get_hostaddrs().get(at) {
            one.hostaddr(address);
        }
        one
    };
    balanced(config, config.get_hosts().iter().enumerate().map(only).collect())
}

pub async fn each_address(host: Config) -> Result<Vec<Config>> {
    let ([Host::Tcp(name)], []) = (host.get_hosts(), host.get_hostaddrs()) else {
        return Ok(vec![host]);
    };
    let found = tokio::net::lookup_host((name.as_str(), 0)).await.context("cannot look up its name")?;
    Ok(balanced(&host, found.map(|it| host.clone().hostaddr(it.ip()).clone()).collect()))
}

fn balanced(config: &Config, mut choices: Vec<Config>) -> Vec<Config> {
    if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        fastrand::shuffle(&mut choices);
    }
    choices
}

/// The library can add hosts, but not take any away.
fn without_hosts(all: &Config) -> Config {
    let mut rest = Config::new();
    rest.ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle())
        .target_session_attrs(all.get_target_session_attrs())
        .channel_binding(all.get_channel_binding())
        .load_balance_hosts(all.get_load_balance_hosts());
    all.get_user().map(|it| rest.user(it));
    all.get_password().map(|it| rest.password(it));
    all.get_dbname().map(|it| rest.dbname(it));
    all.get_options().map(|it| rest.options(it));
    all.get_application_name().map(|it| rest.application_name(it));
    all.get_connect_timeout().map(|it| rest.connect_timeout(*it));
    all.get_tcp_user_timeout().map(|it| rest.tcp_user_timeout(*it));
    all.get_keepalives_interval().map(|it| rest.keepalives_interval(it));
    all.get_keepalives_retries().map(|it| rest.keepalives_retries(it));
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_keeps_its_own_port_and_every_other_setting() {
        let rest = "user=u password=p dbname=d options=o application_name=a sslmode=require sslnegotiation=direct \
            connect_timeout=1 tcp_user_timeout=2 keepalives=0 keepalives_idle=3 keepalives_interval=4 \
            keepalives_retries=5 target_session_attrs=read-write channel_binding=require";
        let config = |hosts: &str| format!("{hosts} {rest}").parse::<Config>().unwrap();
        assert_eq!(each_host(&config("host=a,/b port=1,2")), ["host=a port=1", "host=/b port=2"].map(config));
        assert_eq!(each_host(&config("host=a,b port=1")), ["host=a port=1", "host=b port=1"].map(config));
    }

    #[test]
    fn an_error_names_every_host() {
        assert_eq!(names(&"host=a".parse().unwrap()), "a:5432");
        assert_eq!(names(&"host=a,/b port=1,2".parse().unwrap()), "a:1 or /b:2");
    }

    #[test]
    fn ports_and_addresses_have_to_match_the_hosts() {
        let refusal = |text: &str| check(&text.parse().unwrap()).unwrap_err();
        assert_eq!(refusal("host=a,b port=1,2,3"), "give one port, or one for each host; there are 3 for 2");
        assert_eq!(
            refusal("host=a,b hostaddr=127.0.0.1"),
            "give no `hostaddr`, or one for each host; there are 1 for 2"
        );
    }
}
