//! Finds NVIDIA's GPUs, with none of their libraries in this process.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use muster_cluster::Gpu;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::kernel_files::{field, folders_in, read};

/// Tells CUDA which GPUs to show a program.
pub const VISIBLE_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// Each idle GPU may take a second to wake, and a faulty one hangs its caller.
const LISTING_TIME: Duration = Duration::from_secs(20);
const MOST_LISTING_BYTES: usize = 1 << 20;

/// A board, and the MIG instances into which it is split.
#[derive(Debug)]
struct Board {
    whole: Gpu,
    instances: Vec<Gpu>,
}

impl Board {
    fn offered(&self) -> &[Gpu] {
        if self.instances.is_empty() { std::slice::from_ref(&self.whole) } else { &self.instances }
    }
}

/// The GPUs that this process can use.
pub fn discover() -> Vec<Gpu> {
    let listing = output_within(Command::new("nvidia-smi").arg("-L"), LISTING_TIME);
    let boards = boards(Path::new("/"), listing.as_deref());
    match std::env::var_os(VISIBLE_VARIABLE) {
        Some(visible) => select(&boards, &visible.to_string_lossy()),
        None => boards.iter().flat_map(Board::offered).cloned().collect(),
    }
}

/// Those of `nvidia-smi -L`, which shows only what it could open, or else those of the driver.
fn boards(root: &Path, listing: Option<&str>) -> Vec<Board> {
    let Some(listing) = listing else {
        // A container sees all the host's GPUs in `/proc`.
        let opens = |device: &String| {
            File::options().read(true).write(true).open(root.join(&device[1..])).is_ok()
        };
        let usable = known_to_driver(root).into_iter().filter(|gpu| gpu.devices.iter().all(opens));
        let usable: Vec<_> = usable.map(|gpu| gpu.devices).collect();
        // The driver learns a GPU's UUID when it is first opened.
        let gpus = known_to_driver(root).into_iter();
        let gpus = gpus.filter(|gpu| usable.contains(&gpu.devices) && !gpu.id.contains('?'));
        return gpus.map(|whole| Board { whole, instances: Vec::new() }).collect();
    };
    let known = known_to_driver(root);
    let mut boards: Vec<Board> = Vec::new();
    for line in listing.lines().map(str::trim) {
        let Some((label, id)) = line.strip_suffix(')').and_then(|it| it.rsplit_once("(UUID: "))
        else {
            continue;
        };
        let id = id.to_owned();
        if let Some((_, model)) = label.strip_prefix("GPU ").and_then(|it| it.split_once(':')) {
            let devices = known.iter().find(|gpu| gpu.id == id).map(|gpu| gpu.devices.clone());
            let whole =
                Gpu { id, model: model.trim().into(), devices: devices.unwrap_or_default() };
            boards.push(Board { whole, instances: Vec::new() });
        } else if let (Some(rest), Some(board)) = (label.strip_prefix("MIG "), boards.last_mut()) {
            let profile = rest.split_whitespace().next().unwrap_or_default();
            let model = format!("{} MIG {profile}", board.whole.model);
            board.instances.push(Gpu { id, model, devices: board.whole.devices.clone() });
        }
    }
    boards
}

/// In the order of the bus, as `nvidia-smi` numbers them.
fn known_to_driver(root: &Path) -> Vec<Gpu> {
    let mut folders = Vec::from_iter(folders_in(root.join("proc/driver/nvidia/gpus")));
    folders.sort();
    let describe = |text: String| {
        Some(Gpu {
            id: field(&text, "GPU UUID")?.to_owned(),
            model: field(&text, "Model")?.to_owned(),
            devices: vec![format!("/dev/nvidia{}", field(&text, "Device Minor")?)],
        })
    };
    folders.iter().filter_map(|folder| describe(read(folder.join("information")))).collect()
}

/// Reads the variable as CUDA does: numbers or starts of UUIDs, up to the first that names nothing.
fn select(boards: &[Board], visible: &str) -> Vec<Gpu> {
    let named = |word: &str| -> Option<&[Gpu]> {
        if let Ok(number) = word.parse::<usize>() {
            return Some(boards.get(number)?.offered());
        }
        let wholes = boards.iter().map(|board| (&board.whole, board.offered()));
        let instances = boards.iter().flat_map(|board| &board.instances);
        let all = wholes.chain(instances.map(|gpu| (gpu, std::slice::from_ref(gpu))));
        let mut matches = all.filter(|(gpu, _)| !word.is_empty() && gpu.id.starts_with(word));
        matches.next().filter(|_| matches.next().is_none()).map(|(_, gpus)| gpus)
    };
    let mut chosen = Vec::new();
    for gpu in visible.split(',').map(str::trim).map_while(named).flatten() {
        if !chosen.contains(gpu) {
            chosen.push(gpu.clone());
        }
    }
    chosen
}

/// What `command` prints, if it starts and has finished printing within `time`.
///
/// Its status is ignored, since `nvidia-smi` fails for one faulty GPU and still lists the others.
fn output_within(command: &mut Command, time: Duration) -> Option<String> {
    let deadline = Instant::now() + time;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let mut pipe = child.stdout.take()?;
    let mut output = Vec::new();
    let mut read_all = || {
        while output.len() < MOST_LISTING_BYTES {
            let left = Timespec::try_from(deadline.checked_duration_since(Instant::now())?).ok()?;
            if poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&left)) == Ok(1) {
                let mut piece = [0; 4096];
                match pipe.read(&mut piece).ok()? {
                    0 => return Some(String::from_utf8_lossy(&output).into_owned()),
                    count => output.extend(&piece[..count]),
                }
            }
        }
        None
    };
    let text = read_all();
    let _ = child.kill();
    // One that is stuck in the driver cannot even be killed, and is left.
    let deadline = Instant::now() + Duration::from_secs(1);
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::tree;

    const LISTING: &str = "GPU 0: Big (80GB) (UUID: GPU-aa1)\n\
        Unable to determine the device handle for gpu 0000:02:00.0: Unknown Error\n\
        GPU 1: Split (UUID: GPU-aa2)\r\n  MIG 1g.10gb     Device  0: (UUID: MIG-c1)\n  \
        MIG 3g.40gb     Device  1: (UUID: MIG-c2)\n";

    fn machine() -> tempfile::TempDir {
        let information = |bus, id, minor| {
            let text = format!("Model: \t\t Any\nGPU UUID: \t {id}\nDevice Minor: \t {minor}\n");
            (format!("proc/driver/nvidia/gpus/0000:0{bus}:00.0/information"), text)
        };
        let device = ("dev/nvidia0".to_owned(), String::new());
        tree(&[information(1, "GPU-aa1", 3), information(3, "GPU-aa2", 0), device])
    }

    fn shown(boards: &[Board]) -> Vec<String> {
        let gpus = boards.iter().flat_map(Board::offered);
        gpus.map(|gpu| format!("{}|{}|{}", gpu.id, gpu.model, gpu.devices.join(","))).collect()
    }

    #[test]
    fn a_split_board_is_offered_as_its_instances() {
        let expected = [
            "GPU-aa1|Big (80GB)|/dev/nvidia3",
            "MIG-c1|Split MIG 1g.10gb|/dev/nvidia0",
            "MIG-c2|Split MIG 3g.40gb|/dev/nvidia0",
        ];
        assert_eq!(shown(&boards(machine().path(), Some(LISTING))), expected);
    }

    #[test]
    fn without_a_listing_only_gpus_that_open_count() {
        assert_eq!(shown(&boards(machine().path(), None)), ["GPU-aa2|Any|/dev/nvidia0"]);
    }

    #[test]
    fn the_variable_picks_and_orders() {
        let boards = boards(machine().path(), Some(LISTING));
        for (visible, ids) in [
            ("1, 0", "MIG-c1 MIG-c2 GPU-aa1"),
            ("MIG-c2,GPU-aa1,0", "MIG-c2 GPU-aa1"),
            ("0,-1,1", "GPU-aa1"),
            ("GPU-aa", ""),
            ("7", ""),
            ("", ""),
        ] {
            let chosen = Vec::from_iter(select(&boards, visible).into_iter().map(|gpu| gpu.id));
            assert_eq!(chosen.join(" "), ids, "for {visible:?}");
        }
    }

    #[test]
    fn a_lister_that_hangs_or_floods_is_given_up() {
        let run = |script, time| output_within(Command::new("sh").args(["-c", script]), time);
        assert_eq!(run("echo some; exit 15", LISTING_TIME).as_deref(), Some("some\n"));
        assert_eq!(run("echo some; exec sleep 600", Duration::from_millis(20)), None);
        assert_eq!(run("exec yes", LISTING_TIME), None);
    }
}
