//! Decides what a job takes along to its hosts, and brings back what it wrote there.

mod unlike;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueHint};
use muster_files::{Delivered, Receipt, Shipment, collect_written};
use muster_job::{Architecture, Program};
use muster_prefix::{Folders, Language, find_program};
use muster_tree::Tree;

use crate::job_service::OwnPaths;
use crate::program::{Unrunnable, variable};
use crate::services::Service;
use crate::transfer::bar::Bar;
use crate::transfer::summary::{self, tell};
use crate::transfer::tidy_up_on_signals;
use crate::workshop::{Orders, Project};

const LEFT_BEHIND: &str = "muster: anything written in the shipped folder stays on the hosts, \
    under ~/.local/share/muster/work-v1\n";

#[derive(Args, Default)]
pub struct ShipFlags {
    /// Send the program to the hosts, unless they have it from an earlier job
    #[arg(long)]
    pub ship: bool,

    /// Send this folder, start the ranks in a copy of it, and bring back what they write there
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub ship_dir: Option<PathBuf>,

    /// Run this in that folder first, such as 'make', once for each architecture and C library
    #[arg(long, value_name = "COMMAND", requires = "ship_dir")]
    pub build: Option<OsString>,

    /// The positions of programs that are sent even without `ship`.
    #[arg(skip)]
    pub programs: BTreeSet<usize>,
}

/// What is to be sent, and what each thing stands for.
#[derive(Default)]
pub struct Plan {
    shipment: Shipment,
    folder: Option<Folder>,
    /// By the program's position, and the architecture that it is for, unless that is any.
    executables: BTreeMap<(usize, Option<Architecture>), Executable>,
    /// Builds of muster, and the hosts that need their libraries, in rising order.
    builds: Vec<(Receipt, Vec<usize>)>,
}

/// What the hosts of a tree have been sent.
pub struct Delivery {
    pub paths: Vec<OwnPaths>,
    pub orders: Orders,
    pub loan: Option<Loan>,
}

struct Folder {
    receipt: Receipt,
    /// With no link in it.
    path: PathBuf,
    /// The folder that a host's copy stands for: `path`, or one above it of which it holds no more.
    top: PathBuf,
    /// The folder here whose copy the ranks start in.
    start: PathBuf,
    /// The command of `--build`.
    build: Option<OsString>,
}

enum Executable {
    Shipped(Receipt),
    Source(Receipt),
    /// At this path in the shipped folder.
    Within(Receipt, PathBuf),
}

impl ShipFlags {
    /// Plans all that is the same for any host, so that a slip costs no login.
    ///
    /// `base` is the folder that the programs' paths start from, if that is not this process's.
    pub fn plan(&self, programs: &[Program], base: Option<&Path>) -> Result<Plan> {
        let mut plan = Plan::default();
        if let Some(given) = &self.ship_dir {
            let named = || format!("--ship-dir {}", given.display());
            let path = given.canonicalize().with_context(named)?;
            ensure!(path.is_dir(), "{}: it is not a folder", named());
            let arguments = programs.iter().flat_map(|it| &it.arguments).map(OsString::as_os_str);
            let (top, start) = match std::env::current_dir() {
                Ok(here) if here.starts_with(&path) => (path.clone(), here),
                Ok(here) if is_named_from(&here, &path, arguments) => (here.clone(), here),
                _ => (path.clone(), path.clone()),
            };
            let entry = start.strip_prefix(&top)?;
            let receipt = plan.shipment.add_folder(&top, path.clone(), entry, own_folders())?;
            if self.build.is_some() {
                let around = start.ancestors().take_while(|it| it.starts_with(&path));
                if let Some(folder) = around.chain([&*path]).find(|it| is_configured(it)) {
                    bail!(
                        "--build cannot work in a copy of {}: CMake or Meson has recorded this machine's paths there\n  \
                         ship sources that have not been configured in place, from outside their build folder",
                        folder.display()
                    );
                }
                plan.shipment.leave_out_folders(receipt, is_configured);
            }
            plan.folder = Some(Folder { receipt, path, top, start, build: self.build.clone() });
        }
        for (number, program) in programs.iter().enumerate() {
            if !Architecture::is_wanted_by(&program.executable) {
                let name = program.executable.as_ref();
                let base = base_of(program, base);
                let executable = self.add_program(&mut plan, (number, program), name, base)?;
                plan.executables.extend(executable.map(|it| ((number, None), it)));
            }
        }
        Ok(plan)
    }

    fn add_program(
        &self,
        plan: &mut Plan,
        (number, program): (usize, &Program),
        name: &Path,
        base: &Path,
    ) -> Result<Option<Executable>> {
        let ships = self.ship || self.programs.contains(&number);
        let start = plan.folder.as_ref().map(|folder| folder.start.as_path());
        let listed = program.search_path.iter().flat_map(std::env::split_paths::<OsString>);
        let listed = listed.map(|it| base.join(it).join(name)).find(|it| it.is_file());
        let (is_listed, beside) = (listed.is_some(), [base].into_iter().chain(start));
        let nearby = listed.or_else(|| beside.map(|it| it.join(name)).find(|it| it.is_file()));
        if let Some(source) = nearby.as_ref().filter(|_| Language::of_source(name).is_some()) {
            return Ok(Some(Executable::Source(plan.shipment.add_source(source)?)));
        }
        if !ships && plan.folder.is_none() {
            return Ok(None);
        }
        let is_bare = !name.as_os_str().as_encoded_bytes().contains(&b'/');
        let on_path = find_program(name.as_ref(), variable(program, "PATH").as_deref());
        let on_path = on_path.filter(|file| is_bare && !is_listed && file.is_absolute());
        let Some(file) = on_path.clone().or(nearby) else {
            if let Some(folder) = plan.folder.as_ref().filter(|it| it.build.is_some()) {
                let file = without_links(&std::path::absolute(base.join(name))?);
                let inside = file.filter(|file| !is_bare && file.starts_with(&folder.path));
                let path =
                    inside.and_then(|it| Some(it.strip_prefix(&folder.top).ok()?.to_owned()));
                return Ok(path.map(|path| Executable::Within(folder.receipt, path)));
            }
            let problem = format!("cannot ship {name:?}: there is no such file on this machine");
            return if ships { Err(Unrunnable(problem).into()) } else { Ok(None) };
        };
        if let Some(folder) = &plan.folder
            && let Ok(inside) = file.canonicalize()?.strip_prefix(&folder.path)
            && (on_path.is_none() || ships)
        {
            let way = folder.path.strip_prefix(&folder.top)?;
            let path = way.join(with_own_name(inside, &file, folder));
            return Ok(Some(Executable::Within(folder.receipt, path)));
        }
        // A relative path would lead nowhere from the copy.
        let is_needed = ships || (on_path.is_none() && name.is_relative());
        Ok(is_needed
            .then(|| plan.shipment.add_program(&file))
            .transpose()?
            .map(Executable::Shipped))
    }
}

fn base_of<'a>(program: &'a Program, base: Option<&'a Path>) -> &'a Path {
    program.folder.as_deref().map(Path::new).or(base).unwrap_or("".as_ref())
}

/// Whether an argument leads from `here` into `folder` beneath it, and would lead nowhere from there.
pub fn is_named_from<'a>(
    here: &Path,
    folder: &Path,
    mut arguments: impl Iterator<Item = &'a OsStr>,
) -> bool {
    let Ok(way) = folder.strip_prefix(here) else { return false };
    !folder.join(way).exists()
        && arguments.any(|it| has_path_into(&it.to_string_lossy(), &way.to_string_lossy()))
}

/// Whether a path in `argument`, which may be `--in=data/x` or a line of shell, starts with `way`.
fn has_path_into(argument: &str, way: &str) -> bool {
    argument.match_indices(&format!("{way}/")).any(|(position, _)| {
        let before = argument[..position].trim_end_matches("./");
        before.is_empty() || before.ends_with([' ', '\t', '\n', '=', '<', '>', '"', '\''])
    })
}

/// Whether it is a build folder of CMake's or Meson's. A build in its copy would follow the paths
/// that it records, into the user's own files.
fn is_configured(folder: &Path) -> bool {
    ["CMakeCache.txt", "meson-private/coredata.dat"].iter().any(|it| folder.join(it).is_file())
}

/// muster's own, by paths with no link in them. They may not exist yet.
pub fn own_folders() -> Vec<PathBuf> {
    let folders = Folders::from_environment().into_iter().flat_map(|own| [own.cache, own.data]);
    folders.filter_map(|folder| without_links(&folder)).collect()
}

/// The real path of what may not exist yet.
pub fn without_links(path: &Path) -> Option<PathBuf> {
    let known =
        |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(known)
}

/// The link that `file` is, if that is in `folder` too: some programs go by the name they are given.
fn with_own_name(real: &Path, file: &Path, folder: &Folder) -> PathBuf {
    let link = || {
        let parent = Path::new(".").join(file.parent()?).canonicalize().ok()?;
        let is_portable = file.read_link().ok()?.is_relative();
        let inside = parent.strip_prefix(&folder.path).ok().filter(|_| is_portable)?;
        Some(inside.join(file.file_name()?))
    };
    link().unwrap_or_else(|| real.to_owned())
}

impl Plan {
    /// Sends what the hosts lack.
    pub fn deliver(self, tree: &mut Tree) -> Result<Delivery> {
        if self.shipment.is_empty() {
            let paths = vec![OwnPaths::default(); tree.host_count()];
            return Ok(Delivery { paths, orders: Orders::default(), loan: None });
        }
        tree.broadcast(&Service::Files);
        let delivered = Bar::if_slow().during(|observer| self.shipment.deliver(tree, observer))?;
        tell(&summary::notes(&delivered.report));
        if !delivered.report.succeeded() {
            bail!("the job's files could not be shipped, so no rank was started");
        }
        let platforms = tree.platforms().into_iter().enumerate();
        let paths = platforms.map(|(host, it)| self.paths(&delivered, host, &it.architecture));
        let (paths, orders) = (paths.collect(), self.orders(&delivered));
        Ok(Delivery { paths, orders, loan: self.folder.map(|folder| Loan { delivered, folder }) })
    }

    fn paths(&self, delivered: &Delivered, host: usize, own: &Architecture) -> OwnPaths {
        let mut executables = Vec::new();
        for ((number, architecture), executable) in &self.executables {
            if architecture.as_ref().is_none_or(|it| it == own) {
                executables.resize(*number, None);
                executables.push(Some(OsString::from(match executable {
                    Executable::Shipped(it) | Executable::Source(it) => delivered.path(*it, host),
                    Executable::Within(it, path) => delivered.folder(*it, host).join(path),
                })));
            }
        }
        let builds = self.builds.iter().filter(|(_, hosts)| hosts.binary_search(&host).is_ok());
        OwnPaths {
            folder: self.folder.as_ref().map(|folder| delivered.path(folder.receipt, host).into()),
            executables,
            builds: builds.map(|&(receipt, _)| delivered.folder(receipt, host).into()).collect(),
        }
    }

    fn orders(&self, delivered: &Delivered) -> Orders {
        let project = |folder: &Folder| {
            let way = folder.path.strip_prefix(&folder.top).ok()?.to_owned();
            let fingerprint = delivered.fingerprint(folder.receipt);
            Some(Project { command: folder.build.clone()?, way, fingerprint })
        };
        let sources = self.executables.iter().filter(|(_, it)| matches!(it, Executable::Source(_)));
        Orders {
            project: self.folder.as_ref().and_then(project),
            sources: sources.map(|((number, _), _)| *number).collect(),
        }
    }
}

/// A folder that the hosts are working in.
pub struct Loan {
    delivered: Delivered,
    folder: Folder,
}

impl Loan {
    /// For when the hosts may have written something, and can no longer be asked for it.
    pub fn forfeit(&self) {
        tell(LEFT_BEHIND);
    }

    /// Fetches what the job wrote, tells the user where it is, and says whether all of it came.
    pub fn settle(self, tree: &mut Tree) -> bool {
        tree.broadcast(&Service::Files);
        let returned = Bar::if_slow().during(|observer| {
            tidy_up_on_signals(LEFT_BEHIND)?;
            collect_written(tree, "".as_ref(), observer)
        });
        let failed: Vec<_> = match returned {
            Ok(mut returned) => {
                let hosts = &mut returned.report.hosts;
                let failed = (0..hosts.len()).filter(|&host| !hosts[host].succeeded()).collect();
                // The job has said how a host was lost.
                hosts.iter_mut().for_each(|host| host.loss = None);
                let amount = summary::amount(hosts.iter().map(|host| host.outcome.copied).sum());
                tell(&summary::notes(&returned.report));
                if let Some(folder) = returned.folder {
                    tell(&format!("muster: the job wrote {amount}, now in {}\n", folder.display()));
                }
                failed
            }
            Err(error) => {
                tell(&format!("error: {error:#}\n"));
                (0..tree.host_count()).collect()
            }
        };
        for &host in &failed {
            let (name, path) = (tree.name(host), self.delivered.folder(self.folder.receipt, host));
            tell(&format!(
                "muster: anything that the job wrote on {name} stays in {}\n",
                path.display()
            ));
        }
        failed.is_empty()
    }
}
