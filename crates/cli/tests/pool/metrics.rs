//! `muster metrics`, and the manager's `/metrics`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use muster_pool::own_host_name;

use crate::Pool;
use crate::config::define;
use crate::support::{DEADLINE, Run, wait_until};

/// One that is taken until the listener is dropped.
fn own_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// The addresses that listen on `port`, as the kernel writes them.
fn listeners(port: u16) -> Vec<String> {
    let tables = ["tcp", "tcp6"].map(|it| std::fs::read_to_string(format!("/proc/net/{it}")));
    let address = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let address = fields[1].strip_suffix(&format!(":{port:04X}"))?;
        (fields[3] == "0A").then(|| address.to_owned())
    };
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(address).collect()
}

fn call(port: u16, request: &[u8]) -> String {
    let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    // A server that has heard enough hangs up.
    let _ = socket.write_all(request);
    let _ = socket.read_to_string(&mut reply);
    reply
}

fn get(port: u16, path: &str, token: &str) -> String {
    call(port, format!("GET {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n").as_bytes())
}

#[test]
fn the_figures_follow_the_jobs() {
    let pool = Pool::with_slots(3);
    for script in ["true", "true", "false"] {
        pool.run("", script).finish();
    }
    let _running = pool.occupy("-n 2 --memory 512M");
    let waiting = pool.run("-n 2 --wait", "true").start();
    wait_until("the run waits", || waiting.stderr().contains("waits"));
    let page =
        pool.muster(&["metrics"]).succeed().replace(&format!("\"{}\"", own_host_name()), "N");
    for sample in [
        r#"muster_nodes{pool="default",state="up"} 1"#,
        r#"muster_node_slots{pool="default",node=N} 3"#,
        r#"muster_node_used_slots{pool="default",node=N} 2"#,
        r#"muster_node_reserved_memory_bytes{pool="default",node=N} 1073741824"#,
        r#"muster_jobs{pool="default",state="running"} 1"#,
        r#"muster_jobs{pool="default",state="waiting"} 1"#,
        r#"muster_jobs_ended_total{pool="default",outcome="finished"} 2"#,
        r#"muster_jobs_ended_total{pool="default",outcome="failed"} 1"#,
    ] {
        assert!(page.lines().any(|line| line == sample), "{sample}\n{page}");
    }
    let memory =
        page.split_once("muster_manager_resident_memory_bytes{pool=\"default\"} ").unwrap();
    assert!(memory.1.trim().parse::<u64>().unwrap() > 1 << 20, "{page}");
}

#[test]
fn the_port_follows_the_definition_and_serves_only_the_bearer_of_the_token() {
    let pool = Pool::with_slots(1);
    let ((occupant, first), (other, second)) = (own_port(), own_port());
    let warnings_for = |port: u16| {
        pool.shell(&format!("echo 'metrics_port = {port}' | \"$0\" config apply -")).finish().stderr
    };
    assert!(warnings_for(first).contains("cannot serve metrics on port"));
    drop(occupant);
    wait_until("the manager listens", || pool.muster(&["metrics"]).finish().stderr.is_empty());
    assert_eq!(listeners(first), [format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]))]);

    let token = pool.muster(&["metrics", "--token"]).succeed().trim().to_owned();
    let _silent = [(); 100].map(|()| TcpStream::connect(("127.0.0.1", first)).unwrap());
    assert!(call(first, b"\x16\x03\x01\xff").starts_with("HTTP/1.1 400"));
    assert!(!call(first, &[b'A'; 100_000]).contains("muster_"));
    for refused in
        [call(first, b"GET /metrics HTTP/1.1\r\n\r\n"), get(first, "/metrics", &token[1..])]
    {
        assert!(refused.starts_with("HTTP/1.1 401") && !refused.contains("muster_"), "{refused}");
    }
    assert!(get(first, "/", &token).starts_with("HTTP/1.1 404"));
    assert!(get(first, "/metrics", &token).contains("\nmuster_node_slots{"));
    pool.run("", "true").succeed();

    drop(other);
    wait_until("the port is free", || listeners(second).is_empty());
    assert_eq!(warnings_for(second), "");
    assert!(get(second, "/metrics", &token).starts_with("HTTP/1.1 200"));
    define(&pool, "format = 1");
    assert_eq!([first, second].map(listeners).concat(), [""; 0]);
}
