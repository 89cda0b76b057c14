//! Points other libraries at the interface that leads to the job's other hosts.
//!
//! Left alone, Open MPI, UCX and libfabric also try docker0 or a VPN and fail there, and Gloo takes
//! the address of the host's name, which is often 127.0.1.1.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use crate::environment::{Environment, Variables};

/// The defaults for ranks whose host reaches rank 0's at `address`.
pub fn towards(address: IpAddr, environment: &Environment) -> Variables {
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    // Loopback is the way only where the hosts are one machine, and Open MPI must be told to take it.
    interfaces.retain(|interface| interface.is_loopback() == address.is_loopback());
    let source = source_towards(address);
    let Some(chosen) = interfaces.iter().find(|interface| Some(interface.ip()) == source) else {
        return Vec::new();
    };
    let mut names = vec!["GLOO_SOCKET_IFNAME"];
    let choices = interfaces.iter().map(|interface| &interface.name).collect::<HashSet<_>>().len();
    if choices > 1 || address.is_loopback() {
        names.extend(["FI_TCP_IFACE", "FI_SOCKETS_IFACE"]);
        // Open MPI refuses to have both lists.
        if environment.get("OMPI_MCA_btl_tcp_if_exclude").is_none() {
            names.push("OMPI_MCA_btl_tcp_if_include");
        }
        // This list would shut out the RDMA adapters too.
        if !muster_network::has_rdma_hardware() {
            names.push("UCX_NET_DEVICES");
        }
    }
    names.into_iter().map(|name| (name, chosen.name.clone())).collect()
}

fn source_towards(address: IpAddr) -> Option<IpAddr> {
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    // It only picks the route, and sends nothing.
    socket.connect((address, 1)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_are_one_machine_are_pointed_at_loopback() {
        let environment = Environment::new(std::iter::empty(), &[]);
        let variables = towards(Ipv4Addr::LOCALHOST.into(), &environment);
        assert!(variables.contains(&("OMPI_MCA_btl_tcp_if_include", "lo".to_owned())));
    }
}
