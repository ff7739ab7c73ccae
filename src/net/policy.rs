//! The operator's rules on which hosts may be dialled, and for whom.

use super::Error;
use super::address::Reach;

/// A host in a list is written as `git.example.com`, `*.example.com` or `git.example.com:8443`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    local: bool,
    allowed_hosts: Vec<String>,
    private_hosts: Vec<String>,
    namespace: Option<String>,
}

/// On whose word an address is dialled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Trust {
    Operator,
    Tenant,
}

impl Policy {
    /// For the controller: no link-local address, and only `allowed_hosts` unless that is empty.
    pub fn controller(allowed_hosts: Vec<String>) -> Self {
        Self { allowed_hosts: patterns(allowed_hosts), ..Self::default() }
    }

    /// Syncs in `namespace` are the operator's. All others are tenants, who get no loopback or private address but
    /// those of `private_hosts` and of the allowed hosts.
    pub fn with_tenants(self, namespace: &str, private_hosts: Vec<String>) -> Self {
        Self { namespace: Some(namespace.into()), private_hosts: patterns(private_hosts), ..self }
    }

    /// For a user's own machine: any address, with the user's own git and SSH settings.
    pub fn local() -> Self {
        Self { local: true, ..Self::default() }
    }

    pub fn is_local(&self) -> bool {
        self.local
    }

    pub(super) fn trust(&self, namespace: &str) -> Trust {
        if self.local || self.namespace.as_deref() == Some(namespace) { Trust::Operator } else { Trust::Tenant }
    }

    /// The addresses that `host` may stand for. An address that is given as the host is checked at once.
    pub(super) fn reach(&self, trust: Trust, host: &str, port: u16) -> Result<Reach, Error> {
        if self.local {
            return Ok(Reach::Metadata);
        }
        let is_in = |list: &[String]| list.iter().any(|pattern| matches(pattern, host, port));
        let listed = is_in(&self.allowed_hosts);
        if !listed && !self.allowed_hosts.is_empty() {
            return Err(Error::refused(format!(
                "host {host} is not allowed; add it to the controller's --allowed-hosts"
            )));
        }
        let private = trust == Trust::Operator || listed || is_in(&self.private_hosts);
        let reach = if private { Reach::Private } else { Reach::Public };
        host.parse().map_or(Ok(()), |address| reach.admit(host, address))?;
        Ok(reach)
    }
}

fn patterns(hosts: Vec<String>) -> Vec<String> {
    hosts.iter().map(|host| host.trim().to_lowercase()).collect()
}

fn matches(pattern: &str, host: &str, port: u16) -> bool {
    let host = host.trim_end_matches('.');
    let name = pattern.strip_suffix(&format!(":{port}")).unwrap_or(pattern).trim_matches(['[', ']']);
    pattern == host || name == host || (name.starts_with("*.") && host.ends_with(name.trim_start_matches('*')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::request::host_and_port;

    fn reach(policy: &Policy, namespace: &str, url: &str) -> Option<Reach> {
        let url = url.parse().unwrap();
        let (host, port) = host_and_port(&url).unwrap();
        policy.reach(policy.trust(namespace), host, port).ok()
    }

    #[test]
    fn link_local_addresses_are_refused_to_the_operator_too_even_when_listed() {
        let policy = Policy::controller(vec![]).with_tenants("system", vec!["169.254.7.7".into()]);
        for url in ["http://169.254.7.7/r", "http://0xa9fe0707/r", "https://[fe80::7]/r"] {
            assert_eq!(reach(&policy, "system", url), None, "{url}");
            assert_eq!(reach(&policy, "shop", url), None, "{url}");
            assert_eq!(reach(&Policy::local(), "shop", url), Some(Reach::Metadata), "{url}");
        }
    }

    #[test]
    fn a_tenant_gets_a_private_address_only_of_a_listed_host() {
        let policy =
            Policy::controller(vec![]).with_tenants("system", vec!["*.corp.test".into(), "10.0.0.7:81".into()]);
        for url in ["http://10.0.0.7/", "http://2130706433/", "http://0/", "http://[::1]/", "http://[::ffff:a00:7]/"] {
            assert_eq!(reach(&policy, "shop", url), None, "{url}");
            assert_eq!(reach(&policy, "system", url), Some(Reach::Private), "{url}");
        }
        assert_eq!(reach(&policy, "shop", "https://example.test/"), Some(Reach::Public));
        assert_eq!(reach(&policy, "shop", "https://charts.corp.test/"), Some(Reach::Private));
        assert_eq!(reach(&policy, "shop", "http://10.0.0.7:81/"), Some(Reach::Private));
    }

    #[test]
    fn allowed_hosts_match_whole_names_subdomains_and_ports() {
        let policy = Policy::controller(["Git.test", "*.corp.test", "alt.test:8443"].map(String::from).into());
        for url in ["https://GIT.test/r", "https://a.b.corp.test/r", "https://alt.test:8443/r"] {
            assert_eq!(reach(&policy, "shop", url), Some(Reach::Private), "{url}");
        }
        for url in [
            "https://notgit.test/r",
            "https://git.test.other.test/r",
            "https://git.test@other.test/r",
            "https://corp.test/r",
            "https://xcorp.test/r",
            "https://alt.test/r",
        ] {
            assert_eq!(reach(&policy, "shop", url), None, "{url}");
        }
    }
}
