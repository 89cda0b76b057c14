//! What `llclass` prints.

use std::time::Duration;

use muster_cluster::Class;

use super::layout::{labelled, limit, or_empty, plain};

/// A class, and the room that it has.
#[derive(Debug, Clone, Default)]
pub struct Room {
    /// What it is called.
    pub name: String,
    /// Its rules.
    pub class: Class,
    /// The slots that its jobs could take now.
    pub free_slots: u64,
    /// And if nothing ran.
    pub slots: u64,
}

/// The usual listing. A class limits the wall clock, and never processor time.
pub fn table(rooms: &[Room]) -> Vec<String> {
    let line = |[name, job, process, free, most, description]: [&str; 6]| {
        plain(&format!("{name:15} {job:>14} {process:>14} {free:>5} {most:>5} {description:21}"))
    };
    let mut lines = vec![
        line(["Name", "MaxJobCPU", "MaxProcCPU", "Free", "Max", "Description"]),
        line(["", "d+hh:mm:ss", "d+hh:mm:ss", "Slots", "Slots", ""]),
        [15, 14, 14, 5, 5, 21].map(|width| "-".repeat(width)).join(" "),
    ];
    lines.extend(rooms.iter().map(|Room { name, class, free_slots, slots }| {
        let (free, most) = (free_slots.to_string(), slots.to_string());
        line([name, "undefined", "undefined", &free, &most, &class.description])
    }));
    lines
}

/// What `-l` prints of one.
pub fn block(Room { name, class, free_slots, slots }: &Room) -> Vec<String> {
    let time = |time: Option<Duration>| limit(time.map(|it| it.as_secs()));
    let most = |count: Option<u32>| count.map_or(-1, i64::from).to_string();
    let rows = [
        ("Name", name.clone()),
        ("Priority", class.priority.to_string()),
        ("Include_Users", class.access.users.join(" ")),
        ("Include_Groups", class.access.groups.join(" ")),
        ("Pool", or_empty(class.partition.as_ref())),
        ("Max_total_tasks", most(class.max_slots)),
        ("Maxjobs", most(class.max_running)),
        ("Class_comment", class.description.clone()),
        ("Wall_clock_limit", time(class.max_time)),
        ("Def_wall_clock_limit", time(class.default_time.or(class.max_time))),
        ("Free_slots", free_slots.to_string()),
        ("Maximum_slots", slots.to_string()),
    ];
    let heading = format!("=============== Class {} ===============", plain(name));
    let rows = rows.iter().map(|(label, value)| labelled(label, value));
    [heading].into_iter().chain(rows).chain([String::new()]).collect()
}
