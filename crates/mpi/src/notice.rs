//! What a rank says that it waits for before it sleeps. `docs/messages.md` gives the format.

use crate::engine::{ANY, Engine, Selector, Stage};
use crate::runtime::Call;
use muster_transport::MAX_NOTICE;

const FORMAT_VERSION: u32 = 1;
const MORE: &str = "more\n";

/// Something whose absence keeps a wait from ending.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    Transfer(u32),
    Probe(Selector),
}

pub(crate) fn compose(engine: &Engine, call: Call, awaited: &[Awaited]) -> String {
    let mut text =
        format!("wait version={FORMAT_VERSION} call={} site={:#x}\n", call.name, call.site);
    for line in awaited.iter().map(|&awaited| describe(engine, call, awaited)) {
        if text.len() + line.len() + MORE.len() > MAX_NOTICE {
            return text + MORE;
        }
        text += &line;
    }
    text
}

fn describe(engine: &Engine, call: Call, awaited: Awaited) -> String {
    let (verb, envelope, peer, site) = match awaited {
        Awaited::Probe(selector) => ("probe", selector.pattern, selector.from, call.site),
        Awaited::Transfer(id) => {
            let transfer = engine.transfer(id);
            let verb = if matches!(transfer.stage, Stage::Posted | Stage::Filling) {
                "receive"
            } else {
                "send"
            };
            (verb, transfer.envelope, transfer.peer, transfer.site)
        }
    };
    let tag = if envelope.tag == ANY { "any".to_owned() } else { envelope.tag.to_string() };
    let peer = peer.map_or("any".to_owned(), |peer| {
        let (sent, received) = engine.traffic(peer);
        format!("{} sent={sent} received={received}", peer.0)
    });
    format!("{verb} peer={peer} tag={tag} context={} site={site:#x}\n", envelope.context)
}
