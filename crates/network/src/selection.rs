//! The user's choice of network.

use crate::Error;
use ipnet::IpNet;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// The kernel's limit on an interface's name.
const MAX_NAME_BYTES: usize = 15;

/// Interfaces and subnets, best first, as in `ib0,10.1.0.0/16`. The default, `auto`, admits all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection(Vec<Choice>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Choice {
    Interface(String),
    Subnet(IpNet),
}

impl Selection {
    /// Whether the choice is left to muster.
    pub fn is_automatic(&self) -> bool {
        self.0.is_empty()
    }

    /// The place in the list of the first entry that admits this address.
    pub(crate) fn place_of(&self, interface: &str, ip: IpAddr) -> Option<usize> {
        let admits = |choice: &Choice| match choice {
            Choice::Interface(name) => name == interface,
            Choice::Subnet(subnet) => subnet.contains(&ip),
        };
        if self.is_automatic() { Some(0) } else { self.0.iter().position(admits) }
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::default());
        }
        let choices = text.split(',').map(|entry| parse_choice(entry.trim()));
        choices.collect::<Option<_>>().map(Self).ok_or(Error::Expected(
            "interfaces or subnets with commas between them, such as eth1 or 10.1.0.0/16",
        ))
    }
}

fn parse_choice(text: &str) -> Option<Choice> {
    let subnet = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    // A mistyped address must not pass for a name.
    let is_name = text.len() <= MAX_NAME_BYTES
        && text.contains(char::is_alphabetic)
        && !text.contains(|letter: char| letter == '/' || letter.is_whitespace());
    subnet.map(Choice::Subnet).ok().or_else(|| is_name.then(|| Choice::Interface(text.to_owned())))
}

impl fmt::Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let show = |choice: &Choice| match choice {
            Choice::Interface(name) => name.clone(),
            Choice::Subnet(subnet) => subnet.to_string(),
        };
        let entries: Vec<_> = self.0.iter().map(show).collect();
        out.write_str(&if self.is_automatic() { "auto".to_owned() } else { entries.join(",") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_admits_its_interfaces_and_subnets_in_order() {
        let selection: Selection = "ib0, 10.1.0.0/16,fd00::/8".parse().unwrap();
        let place = |interface, ip: &str| selection.place_of(interface, ip.parse().unwrap());
        assert_eq!(place("ib0", "10.1.0.4"), Some(0));
        assert_eq!(place("eth0", "10.1.0.4"), Some(1));
        assert_eq!(place("eth0", "fd00::4"), Some(2));
        assert_eq!(place("eth0", "10.2.0.4"), None);
        assert_eq!(selection.to_string().parse::<Selection>().unwrap(), selection);
    }

    #[test]
    fn a_mistyped_network_is_refused() {
        for text in ["", "eth0,", "10.1.0", "10.1.0.0/33", "eth 0", "an-interface-name-too-long"] {
            assert!(text.parse::<Selection>().is_err(), "{text}");
        }
    }
}
