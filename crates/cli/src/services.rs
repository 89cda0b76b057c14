//! What a controller can ask of the hosts in its tree.

use std::process::ExitCode;

use muster_tree::Link;
use serde::{Deserialize, Serialize};

use crate::{OWN_FAILURE, job_service, poe, pool, transfer};

/// The message that starts a conversation. When that is over, a host waits for the next of these.
#[derive(Serialize, Deserialize)]
pub enum Service {
    Job,
    Files,
    Doctor,
    Lookup,
    Kill,
    Pool,
    Logs,
    Inputs,
    Results,
    Terminal,
    Visit,
}

/// Runs on each host, until the controller has gone.
pub fn serve(mut link: Link) -> ExitCode {
    let mut holdings = transfer::holdings();
    while let Ok(service) = link.receive() {
        let is_visit = std::env::var_os(muster_pool::VISIT_VARIABLE).is_some();
        let outcome = match service {
            Service::Job | Service::Terminal if is_visit => {
                Err(anyhow::anyhow!("a visit to a pool's node has no slot for a rank"))
            }
            Service::Job => job_service::serve(&mut link, &mut holdings),
            Service::Files => muster_files::serve(&mut link, &mut holdings).map_err(Into::into),
            Service::Doctor => muster_doctor::serve(&mut link).map_err(Into::into),
            Service::Pool if is_visit => {
                Err(anyhow::anyhow!("a visit to a pool's node starts no daemon"))
            }
            Service::Pool => pool::serve_errand(&mut link),
            Service::Logs => crate::batch::serve_logs(&mut link),
            Service::Inputs => crate::batch::staging::serve_inputs(&mut link),
            Service::Results => crate::batch::staging::serve_results(&mut link),
            Service::Terminal => crate::terminal::serve(&mut link),
            Service::Visit => crate::visit::serve(&mut link),
            Service::Lookup => poe::serve_lookups(&mut link),
            Service::Kill => poe::serve_kills(&mut link),
        };
        if let Err(error) = outcome {
            // The relay passes this on, if the controller is still there.
            eprintln!("{error:#}");
            return ExitCode::from(OWN_FAILURE);
        }
    }
    ExitCode::SUCCESS
}
