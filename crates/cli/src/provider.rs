//! Gets hosts ready: for the first job, and later those that only a spawned job needs.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use muster_job::{Architecture, Host, Layout, Program, Wish};
use muster_launch::{Copies, Provider};
use muster_tree::{Settings, Tree};

use crate::hosts::Machines;
use crate::job_service::{self, Preparation};
use crate::shipping::{Delivery, Loan, ShipFlags};
use crate::spawned;
use crate::workshop::{Products, Workshop};

/// All that it takes to get any host of a run ready.
pub struct Quartermaster {
    pub machines: Machines,
    pub settings: Settings,
    pub preparation: Preparation,
    pub shipping: ShipFlags,
    /// The folder that the programs' paths start from, if that is not this process's.
    pub base: Option<PathBuf>,
    pub records: Mutex<Records>,
}

#[derive(Default)]
pub struct Records {
    /// For each tree, in the order in which they grew.
    loans: Vec<Option<Loan>>,
    /// Where each host keeps a spawned program, so that it is sent once.
    copies: HashMap<(usize, PathBuf), OsString>,
    /// Of each host that has been reached, by its name.
    architectures: HashMap<String, Architecture>,
    products: Products,
    /// The hosts that a PVM program has added.
    added: Vec<Host>,
}

impl Quartermaster {
    /// Logs in to `machines`, ships the files, and leaves them waiting for their ranks.
    pub fn equip(
        &self,
        machines: &Machines,
        settings: &Settings,
        preparation: &Preparation,
    ) -> Result<Tree> {
        let base = self.base.as_deref();
        let mut plan = self.shipping.plan(&preparation.programs, base)?;
        let mut tree = machines.grow(settings)?;
        self.shipping.adapt(&mut plan, &tree, preparation, base)?;
        let Delivery { paths, orders, loan } = plan.deliver(&mut tree)?;
        let mut products = self.records().products.clone();
        let workshop =
            orders.need_workshop(self.machines.names().len()).then_some(|tree: &mut Tree| {
                Workshop::run(tree, (preparation, &paths), &orders, &mut products)
            });
        job_service::prepare_all(&mut tree, preparation, &paths, workshop).inspect_err(|_| {
            loan.iter().filter(|_| preparation.setup.is_some()).for_each(Loan::forfeit);
        })?;
        tree.never_expire();
        let mut records = self.records();
        let architectures = tree.platforms().into_iter().map(|platform| platform.architecture);
        records.architectures.extend(machines.names().into_iter().zip(architectures));
        records.loans.push(loan);
        records.products = products;
        Ok(tree)
    }

    /// Fetches what the run wrote in its shipped folders, and says whether all of it came.
    pub fn settle(&self, trees: &mut [Tree]) -> bool {
        let loans = std::mem::take(&mut self.records().loans);
        let lent = loans.into_iter().zip(trees).filter_map(|(loan, tree)| Some((loan?, tree)));
        lent.map(|(loan, tree)| !loan.settle(tree)).filter(|&failed| failed).count() == 0
    }

    /// The run's list, with the hosts that have been added.
    fn all(&self) -> Machines {
        match (&self.machines, &self.records().added[..]) {
            (Machines::Here, added @ [_, ..]) => {
                let own = Host { user: None, name: "localhost".to_owned(), slots: None };
                Machines::Named([&[own], added].concat())
            }
            (Machines::Named(hosts), added) => Machines::Named([hosts, added].concat()),
            (machines, _) => machines.starting_with(&[]),
        }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().expect("nothing panics while it holds the records")
    }

    /// The file on this machine that must be shipped for `wish` to hosts of `architecture`, if any.
    fn file_to_ship(&self, wish: &Wish, architecture: &Architecture) -> Option<PathBuf> {
        let base = PathBuf::from(self.preparation.folder.as_ref()?);
        let executable = architecture.fill_in(&wish.program.executable);
        let file = spawned::locate_for(
            architecture,
            &Program { executable, ..wish.program.clone() },
            &wish.lookup,
            &base,
        );
        let folder = self.shipping.ship_dir.as_ref().and_then(|folder| folder.canonicalize().ok());
        let real = file.canonicalize().ok().filter(|real| real.is_file())?;
        let is_there =
            wish.lookup.first_program.is_some() || folder.is_some_and(|it| real.starts_with(it));
        (!is_there).then_some(file)
    }

    /// The hosts' services are busy with the run, so this takes logins of its own.
    fn send(&self, file: &PathBuf, hosts: &[usize]) -> Result<()> {
        let program = Program { executable: file.into(), ..Default::default() };
        let plan = ShipFlags { ship: true, ..Default::default() }.plan(&[program], None)?;
        let Delivery { paths, .. } =
            plan.deliver(&mut self.all().later(hosts).grow(&self.settings)?)?;
        for (&host, mut paths) in hosts.iter().zip(paths) {
            let copy = paths.executables.pop().flatten();
            self.records().copies.extend(copy.map(|copy| ((host, file.clone()), copy)));
        }
        Ok(())
    }
}

impl Provider for Quartermaster {
    fn reach(&self, hosts: &[usize]) -> Result<Tree, String> {
        let preparation = Preparation { layout: Layout::default(), ..self.preparation.clone() };
        let tree = self.equip(&self.all().later(hosts), &self.settings, &preparation);
        tree.map_err(|error| format!("{error:#}"))
    }

    fn enlist(&self, host: &Host) -> Result<(), String> {
        if !matches!(self.machines, Machines::Here | Machines::Named(_)) {
            return Err(
                "a run has only the hosts that its pool or its allocation has given it".to_owned()
            );
        }
        self.records().added.push(host.clone());
        Ok(())
    }

    fn inquire(&self) -> Option<String> {
        self.machines.lease()?.inquire()
    }

    fn ships(&self) -> bool {
        self.shipping.ship
    }

    fn ship(&self, hosts: &[usize], wishes: &[Wish]) -> Result<Copies, String> {
        let (mut copies, mut kinds) = (Copies::new(), BTreeMap::<_, Vec<_>>::new());
        let names = self.all().names();
        for &host in hosts {
            kinds.entry(self.records().architectures[&names[host]].clone()).or_default().push(host);
        }
        let numbered = wishes.iter().enumerate();
        for ((number, wish), (architecture, hosts)) in
            numbered.flat_map(|it| kinds.iter().map(move |kind| (it, kind)))
        {
            let Some(file) = self.file_to_ship(wish, architecture) else { continue };
            let copy = |host: usize| self.records().copies.get(&(host, file.clone())).cloned();
            let lacking: Vec<_> = hosts.iter().copied().filter(|&it| copy(it).is_none()).collect();
            if !lacking.is_empty() {
                self.send(&file, &lacking).map_err(|error| format!("{error:#}"))?;
            }
            copies.extend(hosts.iter().filter_map(|&host| Some(((host, number), copy(host)?))));
        }
        Ok(copies)
    }
}
