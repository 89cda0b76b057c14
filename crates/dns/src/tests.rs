use std::io::{Read, Write};
use std::net::TcpListener;

use simple_dns::rdata::{RData, TXT};
use simple_dns::{CLASS, CharacterString, Packet, RCODE, ResourceRecord};

use super::*;

/// A server on loopback for so many questions, each answered with the bytes that `answer` gives.
fn serve(questions: usize, answer: fn(Packet) -> Vec<u8>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(questions).map(Result::unwrap) {
            let mut length = [0; 2];
            stream.read_exact(&mut length).unwrap();
            let mut question = vec![0; u16::from_be_bytes(length).into()];
            stream.read_exact(&mut question).unwrap();
            let bytes = answer(Packet::parse(&question).unwrap());
            stream.write_all(&(bytes.len() as u16).to_be_bytes()).unwrap();
            stream.write_all(&bytes).unwrap();
        }
    });
    address
}

/// A pool in two parts, which are cut in the middle of a letter.
fn pool(question: Packet) -> Vec<u8> {
    let name = question.questions[0].qname.clone();
    let strings: &[&[u8]] = match name.to_string().as_str() {
        "_muster.pool.test" => &[b"muster-pool format=1 revision=4 parts=2 seal=c2VhbA=="],
        "1._muster.pool.test" => &[b"muster-part 1 c2VhbA== ", b"users ", b"= 'zo\xc3"],
        "2._muster.pool.test" => &[b"muster-part 2 c2VhbA== ", b"\xab'\n"],
        _ => return failure(question, RCODE::NameError),
    };
    let mut text = TXT::new();
    strings.iter().for_each(|it| text.add_char_string(CharacterString::new(it).unwrap()));
    let mut reply = question.into_reply();
    reply.answers.push(ResourceRecord::new(name, CLASS::IN, 300, RData::TXT(text)));
    reply.build_bytes_vec().unwrap()
}

fn failure(question: Packet, code: RCODE) -> Vec<u8> {
    let mut reply = question.into_reply();
    *reply.rcode_mut() = code;
    reply.build_bytes_vec().unwrap()
}

#[test]
fn a_definition_is_put_together_from_its_parts() {
    let sealed = fetch("Pool.test", Some(serve(3, pool))).unwrap();
    assert_eq!((&*sealed.text, &*sealed.seal), ("users = 'zoë'\n", "c2VhbA=="));
}

#[test]
fn an_error_names_the_server_and_what_it_did() {
    for (server, expected) in [
        (serve(1, pool), "says that _muster.other.test. does not exist (NXDOMAIN)"),
        (serve(1, |it| failure(it, RCODE::Refused)), "refused the question"),
        (serve(1, |it| failure(it, RCODE::ServerFailure)), "failed to find the answer"),
        (serve(1, |it| it.build_bytes_vec().unwrap()), "sent something that is not"),
        (serve(1, |_| b"SSH-2.0".to_vec()), "sent something that is not"),
    ] {
        let error = fetch("other.test", Some(server)).unwrap_err().to_string();
        assert!(error.contains(&format!("the DNS server {server} {expected}")), "{error}");
    }
}

#[test]
fn a_silent_server_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let servers = vec![silent.local_addr().unwrap()];
    let mut resolver = Resolver { servers, answer_time: Duration::from_millis(50) };
    let error = resolver.text_records("pool.test").unwrap_err().to_string();
    assert!(error.contains("is silent"), "{error}");
}

#[test]
fn the_server_that_answered_is_asked_first_from_then_on() {
    let (refusing, serving) = (serve(1, |it| failure(it, RCODE::Refused)), serve(1, pool));
    let mut resolver = Resolver { servers: vec![refusing, serving], answer_time: ANSWER_TIME };
    assert_eq!(resolver.text_records("_muster.pool.test").unwrap().len(), 1);
    assert_eq!(resolver.servers, [serving, refusing]);
}

#[test]
fn servers_are_read_from_the_resolvers_file() {
    let text = "#nameserver 192.0.2.9\nsearch a\nnameserver\t192.0.2.1;x\r\nnameserver 2001:db8::1";
    let servers = Vec::from_iter(listed_servers(text).iter().map(SocketAddr::to_string));
    assert_eq!(servers, ["192.0.2.1:53", "[2001:db8::1]:53"]);
}
