//! The addresses that a delivery may be sent to: public addresses, and the networks that the operator allows.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, Url};

/// The default permits public addresses only.
#[derive(Clone, Debug, Default)]
pub struct AddressGuard {
    allowed: Vec<IpNet>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is neither a network such as 10.0.0.0/8 nor an address such as 10.1.2.3")]
pub struct InvalidNetwork(String);

impl AddressGuard {
    pub fn is_allowed(&self, address: IpAddr) -> bool {
        // The kernel connects to an IPv4-mapped address over IPv4, so it is checked as IPv4.
        let address = address.to_canonical();
        is_public(address) || self.allowed.iter().any(|network| network.contains(&address))
    }

    /// Whether the operator has set `AllowedNetworks`.
    pub fn has_allowed_networks(&self) -> bool {
        !self.allowed.is_empty()
    }

    /// Returns `false` only if the host of `url` is a blocked IP literal. A domain name can be checked only after it is
    /// resolved.
    pub fn is_literal_allowed(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.is_allowed(address.into()),
            Some(Host::Ipv6(address)) => self.is_allowed(address.into()),
            Some(Host::Domain(_)) | None => true,
        }
    }
}

/// Parses networks and single addresses, separated by commas or white space.
impl FromStr for AddressGuard {
    type Err = InvalidNetwork;

    fn from_str(list: &str) -> Result<Self, InvalidNetwork> {
        let entries = list.split(',').flat_map(str::split_whitespace);
        Ok(Self { allowed: entries.map(parse_network).collect::<Result<_, _>>()? })
    }
}

const NON_PUBLIC_V4: [Ipv4Net; 15] = [
    build_ipv4_net([0, 0, 0, 0], 8),       // this network
    build_ipv4_net([10, 0, 0, 0], 8),      // private
    build_ipv4_net([100, 64, 0, 0], 10),   // carrier-grade NAT
    build_ipv4_net([127, 0, 0, 0], 8),     // loopback
    build_ipv4_net([169, 254, 0, 0], 16),  // link-local
    build_ipv4_net([172, 16, 0, 0], 12),   // private
    build_ipv4_net([192, 0, 0, 0], 24),    // protocol assignments
    build_ipv4_net([192, 0, 2, 0], 24),    // documentation
    build_ipv4_net([192, 88, 99, 0], 24),  // 6to4 relays
    build_ipv4_net([192, 168, 0, 0], 16),  // private
    build_ipv4_net([198, 18, 0, 0], 15),   // benchmarking
    build_ipv4_net([198, 51, 100, 0], 24), // documentation
    build_ipv4_net([203, 0, 113, 0], 24),  // documentation
    build_ipv4_net([224, 0, 0, 0], 4),     // multicast
    build_ipv4_net([240, 0, 0, 0], 4),     // reserved, and broadcast
];

/// Ranges from the public address space that a cloud platform routes to its own internal services.
///
/// Google's `private.googleapis.com` ranges are not listed: they serve the same APIs as its public addresses, and
/// Google Chat resolves to them in a network with Private Google Access.
const CLOUD_INTERNAL_V4: [Ipv4Net; 3] = [
    build_ipv4_net([161, 26, 0, 0], 16),    // IBM Cloud infrastructure services
    build_ipv4_net([166, 8, 0, 0], 14),     // IBM Cloud private service endpoints
    build_ipv4_net([168, 63, 129, 16], 32), // Azure WireServer
];

/// Excludes loopback, link-local, unique local, multicast, IPv4-compatible and local NAT64 addresses.
const GLOBAL_UNICAST: Ipv6Net = build_ipv6_net(0x2000, 0, 3);

const NON_PUBLIC_UNICAST: [Ipv6Net; 3] = [
    build_ipv6_net(0x2001, 0, 23),     // protocol assignments, Teredo among them
    build_ipv6_net(0x2001, 0xdb8, 32), // documentation
    build_ipv6_net(0x3fff, 0, 20),     // documentation
];

const NAT64: Ipv6Net = build_ipv6_net(0x64, 0xff9b, 96);
const SIX_TO_FOUR: Ipv6Net = build_ipv6_net(0x2002, 0, 16);

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !NON_PUBLIC_V4.iter().chain(&CLOUD_INTERNAL_V4).any(|range| range.contains(&address)),
        IpAddr::V6(address) => match extract_embedded_ipv4(address) {
            Some(inner) => is_public(inner.into()),
            None => {
                GLOBAL_UNICAST.contains(&address) && !NON_PUBLIC_UNICAST.iter().any(|range| range.contains(&address))
            }
        },
    }
}

/// Returns the IPv4 address in the 32 bits after a NAT64 or 6to4 prefix, to which a gateway would forward.
fn extract_embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let prefix = [NAT64, SIX_TO_FOUR].into_iter().find(|prefix| prefix.contains(&address))?;
    Some(Ipv4Addr::from_bits((address.to_bits() >> (96 - prefix.prefix_len())) as u32))
}

fn parse_network(entry: &str) -> Result<IpNet, InvalidNetwork> {
    if let Ok(address) = entry.parse::<IpAddr>() {
        return Ok(address.to_canonical().into());
    }
    entry.parse().map_err(|_| InvalidNetwork(entry.into()))
}

const fn build_ipv4_net([a, b, c, d]: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn build_ipv6_net(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKED_V4: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
        192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
        161.26.0.0/16 166.8.0.0/14 168.63.129.16/32";
    const BLOCKED_V6: &str = "::/128 ::1/128 ::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 100::/64 2001::/32 2001:2::/48
        2001:10::/28 2001:db8::/32 3fff::/20 5f00::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8";

    fn is_address_allowed(allowed: &str, address: &str) -> bool {
        allowed.parse::<AddressGuard>().unwrap().is_allowed(address.parse().unwrap())
    }

    fn embed_in_ipv6(address: Ipv4Addr) -> [String; 3] {
        let (high, low) = (address.to_bits() >> 16, address.to_bits() & 0xffff);
        [format!("::ffff:{address}"), format!("64:ff9b::{address}"), format!("2002:{high:x}:{low:x}::1")]
    }

    #[test]
    fn blocks_first_and_last_address_of_each_range() {
        for range in BLOCKED_V4.split_whitespace().chain(BLOCKED_V6.split_whitespace()) {
            let range: IpNet = range.parse().unwrap();
            assert!(!AddressGuard::default().is_allowed(range.network()), "start of {range}");
            assert!(!AddressGuard::default().is_allowed(range.broadcast()), "end of {range}");
        }
    }

    #[test]
    fn allows_addresses_adjacent_to_each_range() {
        for range in BLOCKED_V4.split_whitespace() {
            let range: Ipv4Net = range.parse().unwrap();
            let neighbours = [range.network().to_bits().checked_sub(1), range.broadcast().to_bits().checked_add(1)];
            for address in neighbours.into_iter().flatten().map(Ipv4Addr::from_bits) {
                assert!(AddressGuard::default().is_allowed(address.into()), "{address}");
            }
        }
        for address in ["2001:200::1", "2001:db9::1", "2606:4700::1111", "3fff:1000::1"] {
            assert!(is_address_allowed("", address), "{address}");
        }
    }

    #[test]
    fn ipv4_embedded_in_ipv6_is_checked_as_ipv4() {
        for range in BLOCKED_V4.split_whitespace() {
            for address in embed_in_ipv6(range.parse::<Ipv4Net>().unwrap().broadcast()) {
                assert!(!is_address_allowed("", &address), "{address}");
            }
        }
        for address in embed_in_ipv6(Ipv4Addr::new(93, 184, 216, 34)) {
            assert!(is_address_allowed("", &address), "{address}");
        }
    }

    #[test]
    fn blocks_all_ipv4_compatible_and_teredo_addresses() {
        for address in ["::10.0.0.1", "::93.184.216.34", "2001:0:5db8:d822::f5ff:fffe", "2001:0:5db8:d822::a247:27dd"] {
            assert!(!is_address_allowed("", address), "{address}");
        }
    }

    #[test]
    fn allowlist_accepts_mixed_separators() {
        let list = " 10.1.2.3/16 ,127.0.0.1,, fd00::/8\n192.168.0.7, ";
        for address in ["10.1.0.1", "127.0.0.1", "::ffff:127.0.0.1", "fd00::5", "192.168.0.7", "93.184.216.34"] {
            assert!(is_address_allowed(list, address), "{address}");
        }
        for address in ["10.2.0.1", "127.0.0.2", "::1", "64:ff9b::10.1.0.1", "192.168.0.8"] {
            assert!(!is_address_allowed(list, address), "{address}");
        }
    }

    #[test]
    fn error_contains_invalid_entry() {
        for entry in ["10.0.0.0/33", "intranet.example", "10.0.0"] {
            let error = format!("10.0.0.0/8,{entry}").parse::<AddressGuard>().unwrap_err();
            assert_eq!(error, InvalidNetwork(entry.into()));
        }
    }

    #[test]
    fn blocks_ip_literal_in_any_notation() {
        let permits = |host| AddressGuard::default().is_literal_allowed(&format!("http://{host}/").parse().unwrap());
        for host in
            ["127.1", "2130706433", "0x7f.1", "0177.0.0.1", "127.0.0.1.", "１２７.０.０.１", "0", "[::ffff:7f00:1]"]
        {
            assert!(!permits(host), "{host}");
        }
        assert!(permits("93.184.216.34") && permits("localhost"));
    }
}
