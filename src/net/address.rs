//! What kind of place an IP address is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Error;

/// Cloud metadata services outside the link-local ranges: AWS and Google on IPv6, Alibaba, and Azure's host agent.
const METADATA: [IpAddr; 4] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
];

/// Classes of address, each more sensitive than the one before. Who may dial one may dial those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Public,
    /// Loopback, and every range that the internet does not route.
    Private,
    /// Link-local addresses and cloud metadata services.
    Metadata,
}

impl Reach {
    fn of(address: IpAddr) -> Self {
        match address {
            _ if METADATA.contains(&address) => Self::Metadata,
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [169, 254, ..] => Self::Metadata,
            [0 | 10 | 127, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Clusters also take their Pod and Service ranges from the shared, benchmark and reserved blocks.
            [100, 64..=127, ..] | [198, 18 | 19, ..] | [192, 0, 0, _] | [224..=255, ..] => Self::Private,
            _ if address.is_documentation() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let embedded = |shift: u32| Self::of(Ipv4Addr::from_bits((address.to_bits() >> shift) as u32).into());
        match address.segments() {
            // The mapped form, NAT64 and 6to4 lead to the IPv4 address that they carry.
            [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, ..] => embedded(0),
            [0x2002, ..] => embedded(80),
            // NAT64 for local use, and the old compatible form.
            [0x64, 0xff9b, ..] | [0, 0, 0, 0, ..] => embedded(0).max(Self::Private),
            [0xfe80..=0xfebf, ..] => Self::Metadata,
            // Teredo, benchmarks and documentation.
            [0x2001, 0 | 2 | 0xdb8, ..] => Self::Private,
            [0x2000..=0x3ffe, ..] => Self::Public,
            _ => Self::Private,
        }
    }

    /// Whether this reach takes in `address`, which `host` stands for. The refusal does not give the address away.
    pub fn admit(self, host: &str, address: IpAddr) -> Result<(), Error> {
        match Self::of(address) {
            needed if needed <= self => Ok(()),
            Self::Metadata => {
                Err(Error::refused(format!("{host} is a link-local or metadata address, which is never dialled")))
            }
            _ => Err(Error::refused(format!(
                "{host} is a loopback or private address, which only a sync in the controller's namespace may use; \
                 to open it to all syncs, add it to the controller's --private-hosts"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_the_same_class_in_every_spelling() {
        let metadata = "169.254.7.7 fe80::7 ::ffff:169.254.7.7 64:ff9b::a9fe:707 64:ff9b:1::a9fe:707 2002:a9fe:707:: \
                        fd00:ec2::254 ::ffff:100.100.100.200";
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.96.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 \
                       198.18.0.1 240.0.0.1 255.255.255.255 :: ::1 fd12::1 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 \
                       ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001:db8::1";
        let public = "1.1.1.1 172.15.0.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101";
        for (addresses, class) in [(metadata, Reach::Metadata), (private, Reach::Private), (public, Reach::Public)] {
            for address in addresses.split_whitespace() {
                assert_eq!(Reach::of(address.parse().unwrap()), class, "{address}");
            }
        }
    }
}
