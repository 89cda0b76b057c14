//! Calls between hosts, by the addresses and ports that ranks would use.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use muster_network::{Address, candidates, listen, local_addresses};
use serde::{Deserialize, Serialize};

/// How long a connection, and then its answer, may take. It leaves time for one lost packet.
pub const CALL_LIMIT: Duration = Duration::from_secs(2);

/// Up to this many hosts, each calls all the others.
const ALL_PAIRS_UP_TO: usize = 16;

/// How many callers are served at once.
const MAX_CALLERS: usize = 256;

/// How to call a host, and how to know that it was that host which answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Door {
    pub addresses: Vec<String>,
    port: u16,
    password: u128,
    reply: u128,
}

/// One host's attempt to reach another.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    /// The host that was called.
    pub to: String,
    /// The address at which it answered.
    pub address: Option<String>,
    /// If it did not, what happened at each address.
    pub failures: Vec<String>,
}

/// The positions of the hosts that the one at `caller` calls, out of `count`.
///
/// Past a few, they are those 1, 2, 4 and so on places away, on both sides of a ring.
pub fn callees(caller: usize, count: usize) -> BTreeSet<usize> {
    let is_called = |distance: &usize| count <= ALL_PAIRS_UP_TO || distance.is_power_of_two();
    let both_sides = |distance| [(caller + distance) % count, (caller + count - distance) % count];
    (1..=count / 2).filter(is_called).flat_map(both_sides).collect()
}

/// Listens as a rank would, and answers calls until the process ends.
pub fn open_door(network: &str, ports: &str) -> Result<Door, Box<dyn std::error::Error>> {
    let addresses = local_addresses(&network.parse()?)?;
    let listener = listen(&addresses, ports.parse()?)?;
    listener.set_nonblocking(false)?;
    let (port, password, reply) = (listener.local_addr()?.port(), crate::token()?, crate::token()?);
    thread::Builder::new().spawn(move || answer_calls(&listener, password, reply))?;
    Ok(Door {
        addresses: addresses.iter().map(Address::to_string).collect(),
        port,
        password,
        reply,
    })
}

fn answer_calls(listener: &TcpListener, password: u128, reply: u128) {
    let callers = Arc::new(());
    for caller in
        listener.incoming().flatten().filter(|_| Arc::strong_count(&callers) <= MAX_CALLERS)
    {
        let place = Arc::clone(&callers);
        // A caller that gets no answer reports that itself.
        let _ = thread::Builder::new().spawn(move || {
            if read_token(&caller).is_ok_and(|token| token == password) {
                let _ = (&caller).write_all(&reply.to_le_bytes());
            }
            drop(place);
        });
    }
}

/// Calls all of the named hosts at once, from the host that has `own`.
pub fn call_all(own: &Door, doors: &[(String, Door)]) -> Vec<Call> {
    let parse = |door: &Door| door.addresses.iter().flat_map(|it| it.parse()).collect::<Vec<_>>();
    let start = |(name, door): &(String, Door)| {
        let (sender, outcomes) = mpsc::channel();
        for ip in candidates(&parse(door), &parse(own)) {
            let (sender, door) = (sender.clone(), door.clone());
            thread::spawn(move || sender.send((ip, knock(SocketAddr::new(ip, door.port), &door))));
        }
        (Call { to: name.clone(), ..Default::default() }, outcomes)
    };
    let finish =
        |(mut call, outcomes): (Call, mpsc::Receiver<(std::net::IpAddr, io::Result<()>)>)| {
            for (ip, outcome) in outcomes {
                match outcome {
                    Ok(()) => {
                        return Call {
                            address: Some(ip.to_string()),
                            failures: Vec::new(),
                            ..call
                        };
                    }
                    Err(error) if error.kind() == ErrorKind::TimedOut => {
                        call.failures.push(format!("{ip}: no answer"));
                    }
                    Err(error) if error.kind() == ErrorKind::Other => {
                        call.failures.push(format!("{ip}: {error}"));
                    }
                    Err(error) => call.failures.push(format!("{ip}: {}", error.kind())),
                }
            }
            call.failures.sort();
            call
        };
    doors.iter().map(start).collect::<Vec<_>>().into_iter().map(finish).collect()
}

fn knock(address: SocketAddr, door: &Door) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&address, CALL_LIMIT)?;
    stream.write_all(&door.password.to_le_bytes())?;
    match read_token(&stream) {
        Ok(token) if token == door.reply => Ok(()),
        _ => Err(io::Error::other("something else answers there")),
    }
}

fn read_token(mut stream: &TcpStream) -> io::Result<u128> {
    let mut bytes = [0; 16];
    stream.set_read_timeout(Some(CALL_LIMIT))?;
    stream.read_exact(&mut bytes)?;
    Ok(u128::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_hosts_call_all_others_and_many_a_logarithm_of_them() {
        assert_eq!(callees(0, 1), [].into());
        assert_eq!(callees(2, 6), [0, 1, 3, 4, 5].into());
        let called = callees(5, 10_000);
        assert!(called.len() == 26 && called.iter().all(|&it| callees(it, 10_000).contains(&5)));
    }

    #[test]
    fn another_host_at_the_same_address_does_not_pass() {
        let [door, other] = [(); 2].map(|()| open_door("127.0.0.1", "any").unwrap());
        let look_alike = Door { port: other.port, ..door.clone() };
        let calls = call_all(&other, &[("a".into(), door), ("b".into(), look_alike)]);
        assert_eq!(calls[0].address.as_deref(), Some("127.0.0.1"));
        assert_eq!(calls[1].failures, ["127.0.0.1: something else answers there"]);
    }
}
