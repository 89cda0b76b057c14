//! What the kernel counts of the whole host.

use std::fs::{read_link, read_to_string};
use std::path::Path;

use muster_trace_file::Vitals;

/// `/proc/diskstats` counts in these, whatever the device has.
const SECTOR_BYTES: u64 = 512;

/// A name that is equal where [`muster_trace::now_ns`] is the same clock.
pub fn clock_name() -> String {
    let boot = read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{} {}", boot.trim(), read_link("/proc/self/ns/time").unwrap_or_default().display())
}

/// The host's, now. What cannot be read is 0.
pub fn vitals() -> Vitals {
    let [stat, memory, paging, network, disks] =
        ["stat", "meminfo", "vmstat", "net/dev", "diskstats"]
            .map(|name| read_to_string(format!("/proc/{name}")).unwrap_or_default());
    let row = |text: &str, name: &str, columns: &[usize]| {
        sum(text.lines().filter(|line| line.split(' ').next() == Some(name)), columns)
    };
    let cpu_ms =
        |columns| row(&stat, "cpu", columns) * 1000 / rustix::param::clock_ticks_per_second();
    let interfaces =
        network.lines().filter_map(|it| it.split_once(':')).filter(|(name, _)| name.trim() != "lo");
    let interfaces = interfaces.map(|(_, counts)| counts);
    // Partitions, and devices that are made of others, would count the same bytes again.
    let is_drive = |name| Path::new("/sys/block").join(name).join("device").exists();
    let drives = Vec::from_iter(
        disks.lines().filter(|line| line.split_whitespace().nth(2).is_some_and(is_drive)),
    );
    Vitals {
        time_ns: muster_trace::now_ns(),
        user_ms: cpu_ms(&[1, 2]),
        system_ms: cpu_ms(&[3, 6, 7]),
        idle_ms: cpu_ms(&[4, 5]),
        used_memory_bytes: row(&memory, "MemTotal:", &[1]).saturating_sub(row(
            &memory,
            "MemAvailable:",
            &[1],
        )) << 10,
        page_faults: row(&paging, "pgfault", &[1]),
        major_page_faults: row(&paging, "pgmajfault", &[1]),
        context_switches: row(&stat, "ctxt", &[1]),
        received_bytes: sum(interfaces.clone(), &[0]),
        sent_bytes: sum(interfaces, &[8]),
        read_bytes: sum(drives.iter().copied(), &[5]) * SECTOR_BYTES,
        written_bytes: sum(drives.iter().copied(), &[9]) * SECTOR_BYTES,
    }
}

fn sum<'a>(lines: impl Iterator<Item = &'a str>, columns: &[usize]) -> u64 {
    let cells = lines.flat_map(|line| {
        columns.iter().filter_map(move |&column| line.split_whitespace().nth(column))
    });
    cells.filter_map(|cell| cell.parse::<u64>().ok()).sum()
}
