//! The name of a port: `muster-port,SECRET,MACHINE,NUMBER,ADDRESS,...`.
//!
//! It has no character that a shell or a launcher's store takes for something else.

use crate::secret::Secret;
use muster_network::Address;

const PREFIX: &str = "muster-port";

/// With a terminator it fits the shortest `MPI_MAX_PORT_NAME` that programs are built with.
const MAX_BYTES: usize = 255;

pub struct PortName {
    pub secret: Secret,
    pub machine: u64,
    pub number: u16,
    /// Best first.
    pub addresses: Vec<Address>,
}

impl PortName {
    /// Addresses that do not fit are left out.
    pub fn text(&self) -> String {
        let mut text = format!("{PREFIX},{},{:x},{}", self.secret, self.machine, self.number);
        for address in self.addresses.iter().map(|address| format!(",{address}")) {
            if text.len() + address.len() <= MAX_BYTES {
                text += &address;
            }
        }
        text
    }

    /// Names travel through files, so it takes them as an editor may have saved them.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
        let mut fields = text.strip_prefix(PREFIX)?.strip_prefix(',')?.split(',');
        let name = Self {
            secret: Secret::parse(fields.next()?)?,
            machine: u64::from_str_radix(fields.next()?, 16).ok()?,
            number: fields.next()?.parse().ok()?,
            addresses: fields.map(|address| address.parse().ok()).collect::<Option<_>>()?,
        };
        (!name.addresses.is_empty() && text.len() <= MAX_BYTES).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(addresses: impl Iterator<Item = String>) -> PortName {
        let addresses = addresses.map(|address| address.parse().unwrap()).collect();
        let secret = Secret::parse(&"f".repeat(32)).unwrap();
        PortName { secret, machine: u64::MAX, number: 65_535, addresses }
    }

    #[test]
    fn the_best_addresses_that_fit_are_kept() {
        let long = (1..16).map(|it| format!("~fd00:1111:2222:3333:4444:5555:6666:{it:x}000/128"));
        let whole = name(long.chain(["::1/128".to_owned()]));
        let read = PortName::parse(&whole.text()).unwrap();
        assert_eq!(read.addresses, [0, 1, 2, 3, 15].map(|place| whole.addresses[place]));
    }

    #[test]
    fn a_name_reads_the_same_from_any_file_and_other_text_is_refused() {
        let text = name(["fd00::a/64".to_owned()].into_iter()).text();
        for saved in [format!("\u{feff}{text}\r\n"), format!("\n\t{text}  "), text.to_uppercase()] {
            assert_eq!(PortName::parse(&saved).unwrap().text(), text);
        }
        for other in ["", "myhost:27", PREFIX, &text[..text.len() - 3], "muster-port,1,1,80"] {
            assert!(PortName::parse(other).is_none(), "{other}");
        }
    }
}
