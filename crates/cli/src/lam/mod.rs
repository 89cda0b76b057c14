//! `lamboot`, `lamnodes`, `laminfo`, `lamhalt` and their kin.

pub mod session;

use std::ffi::OsString;
use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result, bail, ensure};
use muster_classic::lam::{Fact, Nodes, Tool, ToolRequest};
use muster_job::{Host, Listing, parse_listing};

use crate::hosts::{HostFlags, Machines};
use crate::{mpiexec, prefix, shell, text_file};

const NOT_BOOTED: &str = "no nodes are booted on this machine: run lamboot first";

/// Does what `arguments` ask of `tool`, which was called as `name`.
pub fn run(tool: Tool, name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    let request = match tool.parse(arguments) {
        Ok(request) => request,
        Err(problem) => return Ok(mpiexec::refuse(name, &problem)),
    };
    let booted = || session::load()?.context(NOT_BOOTED);
    let answer = match tool {
        _ if request.wants_help => format!("Usage: {name} {}\n", tool.usage()),
        Tool::Boot => {
            // After a failure, mpirun must not go on with the nodes of an earlier boot.
            session::remove()?;
            let (nodes, report) = check(&request)?;
            session::save(&nodes)?;
            report
        }
        Tool::Recon => check(&request)?.1 + "Every host can be reached.\n",
        Tool::Nodes => {
            let name = |name: &str| match request.style.shows_addresses {
                true => address_of(name),
                false => name.to_owned(),
            };
            booted()?.describe(&request.locations, request.style, name).map_err(Error::msg)?
        }
        Tool::Info => describe_muster(&request)?,
        Tool::Clean => booted().map(|_| String::new())?,
        Tool::Halt | Tool::Wipe => {
            ensure!(session::remove()? || tool == Tool::Wipe, NOT_BOOTED);
            String::new()
        }
    };
    shell::print(answer.as_bytes())
}

/// The hosts of `file`, or else of `LAMBHOST`, a batch job or `lam-bhost.def`, or else this machine.
pub fn read_schema(file: Option<&Path>) -> Result<Listing> {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let read = |file: PathBuf| {
        let named = || format!("boot schema {}", file.display());
        parse_listing(&text_file::read(&file).with_context(named)?).with_context(named)
    };
    if let Some(file) = file.map(Path::to_owned).or(variable("LAMBHOST")) {
        return read(file);
    }
    if let Machines::Allocated(hosts, _) | Machines::Pooled(hosts, _) =
        HostFlags::default().machines()?
    {
        return Ok(Listing::of_hosts(hosts));
    }
    let usual = Some(PathBuf::from("lam-bhost.def")).filter(|file| file.exists());
    let here = Host { user: None, name: session::host_name(), slots: None };
    variable("PBS_NODEFILE").or(usual).map_or(Ok(Listing::of_hosts(vec![here])), read)
}

/// Logs in to every host, which also leaves muster there. It returns what `-v` prints, too.
fn check(request: &ToolRequest) -> Result<(Nodes, String)> {
    let listing = read_schema(request.schema.as_deref())?;
    let machines = Machines::named(listing.hosts.clone());
    if let Some(problem) = request.login_problem.as_ref().filter(|_| machines.need_ssh()) {
        bail!("{problem}");
    }
    let tree = machines.grow(&HostFlags::default().settings()?)?;
    let own_name = session::host_name();
    let is_here = |&node: &usize| tree.facts(node).is_some_and(|it| it.host_name == own_name);
    let here = (0..tree.host_count()).find(is_here);
    let mut report = String::new();
    for (node, platform) in tree.platforms().iter().enumerate().filter(|_| request.is_verbose) {
        report += &format!("n{node} ({}) answers, and is {}\n", tree.name(node), platform.triple());
    }
    Ok((Nodes { listing, here }, report))
}

/// An alias from ssh's configuration has no address, and stays as it is.
fn address_of(name: &str) -> String {
    let first = (name, 0).to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.map_or(name.to_owned(), |address| address.ip().to_string())
}

/// The titles and keys are LAM's, for scripts that look for them.
fn describe_muster(request: &ToolRequest) -> Result<String> {
    let usual = [Fact::Version, Fact::Prefix, Fact::Architecture, Fact::Bindings];
    let folder = |of: fn(&muster_prefix::Prefix) -> PathBuf| {
        Ok::<_, Error>(of(&prefix::unpack()?).display().to_string())
    };
    let mut lines = Vec::new();
    for fact in if request.facts.is_empty() { &usual[..] } else { &request.facts } {
        match fact {
            Fact::Version => {
                lines.push(("muster", "version:muster", env!("CARGO_PKG_VERSION").to_owned()))
            }
            Fact::Prefix => {
                lines.push(("Prefix", "path:prefix", folder(|it| it.path().to_owned())?))
            }
            Fact::Commands => {
                lines.push(("Bindir", "path:bindir", folder(|it| it.path().join("bin"))?))
            }
            Fact::Libraries => {
                lines.push(("Libdir", "path:libdir", folder(|it| it.library_dir())?))
            }
            Fact::Headers => lines.push(("Incdir", "path:incdir", folder(|it| it.include_dir())?)),
            Fact::Architecture => {
                lines.push(("Architecture", "arch", muster_tree::own_platform().triple()))
            }
            Fact::Bindings => lines.extend([
                ("C bindings", "bindings:c", "yes".to_owned()),
                ("C++ bindings", "bindings:cxx", "no".to_owned()),
                ("Fortran bindings", "bindings:fortran", "yes".to_owned()),
            ]),
        }
    }
    let line = |(title, key, value)| match request.is_parsable {
        true => format!("{key}:{value}\n"),
        false => format!("{title:>20}: {value}\n"),
    };
    Ok(lines.into_iter().map(line).collect())
}
