//! A host's addresses, and the order in which another host tries them.

use crate::{Error, Selection};
use if_addrs::{IfAddr, Interface};
use ipnet::IpNet;
use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// A host offers at most this many addresses, which fit one value of any launcher's store.
pub const MAX_ADDRESSES: usize = 16;

/// An address and its subnet. Its text is `10.1.0.4/16`, with `~` in front if it is a tunnel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    subnet: IpNet,
    is_tunnel: bool,
}

impl Address {
    /// The address alone.
    pub fn ip(&self) -> IpAddr {
        self.subnet.addr()
    }

    fn of(interface: &Interface) -> Self {
        let prefix = match &interface.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) => address.prefixlen,
        };
        let subnet = IpNet::new(interface.ip(), prefix).unwrap_or(interface.ip().into());
        Self { subnet, is_tunnel: interface.is_p2p() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.is_tunnel { "~" } else { "" }, self.subnet)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let subnet = text.trim_start_matches('~').parse();
        let subnet = subnet.or(Err(Error::Expected("an address such as 10.1.0.4/16")))?;
        Ok(Self { subnet, is_tunnel: text.starts_with('~') })
    }
}

/// This host's addresses within `selection`, best first. There is always at least one.
///
/// Left to choose, it offers loopback only if there is nothing else.
pub fn local_addresses(selection: &Selection) -> Result<Vec<Address>, Error> {
    let mut interfaces = if_addrs::get_if_addrs()
        .map_err(|cause| Error::System("list this host's addresses", cause))?;
    interfaces.retain(Interface::is_oper_up);
    let present: Vec<_> =
        interfaces.iter().map(|it| format!("{} ({})", it.name, Address::of(it).subnet)).collect();

    interfaces.retain(|interface| selection.place_of(&interface.name, interface.ip()).is_some());
    if selection.is_automatic() && !interfaces.iter().all(Interface::is_loopback) {
        interfaces.retain(|interface| !interface.is_loopback());
    }
    interfaces.sort_by_cached_key(|interface| {
        let place = selection.place_of(&interface.name, interface.ip());
        (place, Reverse(megabits(&interface.name)), interface.ip().is_ipv6())
    });
    if interfaces.is_empty() {
        return Err(Error::NoAddress { selection: selection.clone(), present: present.join(", ") });
    }
    Ok(interfaces.iter().take(MAX_ADDRESSES).map(Address::of).collect())
}

/// The speed of an adapter, or of a bond, bridge or VLAN on top of one. Virtual links claim any
/// speed, and count as 0.
fn megabits(interface: &str) -> u32 {
    let folder = format!("/sys/class/net/{interface}");
    if !has_adapter(&folder, 3) {
        return 0;
    }
    let speed = std::fs::read_to_string(format!("{folder}/speed"));
    speed.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(1)
}

fn has_adapter(folder: &str, depth: u32) -> bool {
    std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_lower = depth > 0 && name.starts_with("lower_");
        name == "device" || is_lower && has_adapter(&format!("{folder}/{name}"), depth - 1)
    })
}

/// The order in which a host with the addresses `mine` should try another host's.
///
/// First come those on a shared subnet, then routed ones, then tunnels. Those that lead back to the
/// caller, like docker0's, are left out, unless all do: then the two hosts are one machine.
pub fn candidates(theirs: &[Address], mine: &[Address]) -> Vec<IpAddr> {
    let is_own = |address: &Address| mine.iter().any(|own| own.ip() == address.ip());
    let is_near = |address: &Address| mine.iter().any(|own| own.subnet.contains(&address.ip()));
    let mut ordered = theirs.to_vec();
    if !theirs.iter().all(is_own) {
        ordered.retain(|address| !is_own(address));
    }
    ordered.sort_by_key(|address| (address.is_tunnel, !is_near(address)));
    ordered.iter().map(Address::ip).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(theirs: &str, mine: &str) -> String {
        let parse = |list: &str| -> Vec<Address> {
            list.split(' ').map(|it| it.parse().unwrap()).collect()
        };
        let ordered = candidates(&parse(theirs), &parse(mine));
        ordered.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_shared_subnet_comes_first_and_a_look_alike_is_left_out() {
        assert_eq!(
            order(
                "172.17.0.1/16 ~100.64.0.2/10 192.168.9.2/24 10.0.0.2/24",
                "172.17.0.1/16 ~100.64.0.1/10 10.0.0.1/24"
            ),
            "10.0.0.2 192.168.9.2 100.64.0.2"
        );
        assert_eq!(order("10.0.0.1/24", "10.0.0.1/24"), "10.0.0.1");
    }

    #[test]
    fn the_owners_order_breaks_ties() {
        let theirs = "fd00::2/64 10.0.0.2/24";
        assert_eq!(order(theirs, "10.0.0.1/24 fd00::1/64"), "fd00::2 10.0.0.2");
    }

    #[test]
    fn loopback_can_be_asked_for_and_an_absent_network_is_explained() {
        let addresses = local_addresses(&"127.0.0.0/8".parse().unwrap()).unwrap();
        assert!(addresses[0].ip().is_loopback());
        let error = local_addresses(&"absent0".parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains("network absent0; it has lo (127.0.0.1/8)"), "{error}");
    }
}
