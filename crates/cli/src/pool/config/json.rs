//! `muster config show --json`.

use muster_cluster::{ALL, Caps, Class, Definition, Reservation};
use serde_json::{Map, Value, json};

use crate::pool::views::entries::time;

/// Every setting appears, with its default if the text has none.
pub fn describe(definition: &Definition, text: &str, revision: u64) -> Value {
    let nodes = definition.nodes.iter().map(|(names, it)| {
        json!({
            "names": names,
            "slots": it.slots,
            "memory_bytes": it.memory_bytes,
            "scratch": it.scratch,
            "features": it.features,
            "resources": it.resources,
        })
    });
    let partitions = definition.partitions.iter().map(|(name, it)| {
        let settings = json!({
            "members": it.members,
            "users": it.access.users,
            "groups": it.access.groups,
            "exclusive": it.exclusive,
            "island": it.island,
        });
        (name.clone(), settings)
    });
    let queueing = &definition.queueing;
    json!({
        "revision": revision,
        "text": text,
        "default_partition": definition.default_partition.as_deref().unwrap_or(ALL),
        "load_servers": definition.load_servers,
        "users": definition.access.users,
        "groups": definition.access.groups,
        "administrators": definition.administrators.users,
        "administrator_groups": definition.administrators.groups,
        "report_period_seconds": definition.report_period.as_secs_f64(),
        "load_average": definition.load_average_minutes,
        "keep_history_seconds": definition.keep_history.as_secs_f64(),
        "health_check": definition.health_check,
        "health_period_seconds": definition.health_period.as_secs_f64(),
        "metrics_port": definition.metrics_port,
        "nodes": Vec::from_iter(nodes),
        "partitions": Map::from_iter(partitions),
        "default_class": queueing.default_class(),
        "classes": Map::from_iter(queueing.all_classes().into_iter().map(class)),
        "caps": caps(&queueing.caps),
        "user_caps": Map::from_iter(queueing.user_caps.iter().map(|(user, it)| (user.clone(), caps(it)))),
        "reservations": Map::from_iter(queueing.reservations.iter().map(reservation)),
        "resources": queueing.resources,
        "aliases": {
            "arch": queueing.architecture_aliases,
            "opsys": queueing.system_aliases,
            "adapter": queueing.adapter_aliases,
        },
        "before_job": queueing.before_job,
        "after_job": queueing.after_job,
        "mail_command": queueing.mail_command,
    })
}

fn class((name, it): (String, Class)) -> (String, Value) {
    let settings = json!({
        "description": it.description,
        "priority": it.priority,
        "users": it.access.users,
        "groups": it.access.groups,
        "partition": it.partition,
        "max_time_seconds": it.max_time.map(|time| time.as_secs()),
        "default_time_seconds": it.default_time.or(it.max_time).map(|time| time.as_secs()),
        "max_slots": it.max_slots,
        "max_running": it.max_running,
        "node_slots": it.node_slots,
    });
    (name, settings)
}

fn caps(it: &Caps) -> Value {
    json!({ "jobs": it.jobs, "slots": it.slots, "gpus": it.gpus, "queued": it.queued })
}

fn reservation(it: &Reservation) -> (String, Value) {
    let settings = json!({
        "nodes": it.nodes,
        "from": time(it.from_ms),
        "until": time(it.until_ms),
        "users": it.access.users,
        "groups": it.access.groups,
    });
    (it.name.clone(), settings)
}
