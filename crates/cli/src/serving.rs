//! What the commands that serve pages share: a port, an address to print, and a browser to open.

use std::io::{IsTerminal, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use muster_web::{Answer, Request, Server};

/// A browser has read the file that leads it here by then.
const OPENING_TIME: Duration = Duration::from_secs(20);

#[derive(Args, Default)]
pub struct ServeFlags {
    /// Listen on this port of 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,

    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl ServeFlags {
    /// Serves until the process is ended. `fragment` chooses the first view, and is empty or starts with `#`.
    pub fn serve(
        &self,
        fragment: &str,
        routes: &(dyn Fn(Request) -> Answer + Sync),
    ) -> Result<ExitCode> {
        let wanted = self.port.unwrap_or(0);
        let server = Server::bind(wanted).with_context(|| {
            format!("cannot listen on port {wanted} of 127.0.0.1; --port names another")
        })?;
        let (address, port) = (server.address()? + fragment, server.port()?);
        writeln!(std::io::stdout(), "{address}")?;
        let is_set = |name| std::env::var_os(name).is_some_and(|it| !it.is_empty());
        if is_set("SSH_CONNECTION") {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            eprintln!(
                "To reach it from your own machine, type there:  ssh -N -L {port}:127.0.0.1:{port} {host}"
            );
        } else if !self.no_open
            && std::io::stdout().is_terminal()
            && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"))
        {
            std::thread::spawn(move || open_browser(&address));
        }
        eprintln!("Open that address, and keep it to yourself. Ctrl-C stops the server.");
        server.serve(routes)
    }
}

/// By way of a private file, since any user could read the token in a command line.
fn open_browser(address: &str) -> std::io::Result<()> {
    let mut file = tempfile::Builder::new().prefix("muster-").suffix(".html").tempfile()?;
    write!(file, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={address}\">")?;
    let mut opener = Command::new("xdg-open");
    let mut opener = opener
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::sleep(OPENING_TIME);
    drop(file);
    opener.wait().map(drop)
}
