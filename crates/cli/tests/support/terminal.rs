//! An interactive shell on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::{DEADLINE, Run, Running, binary};

pub const PROMPT: &str = "prompt> ";
pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const CTRL_Z: &str = "\x1a";

pub struct Terminal {
    pub keyboard: File,
    /// What has been shown since the last text that was expected.
    screen: String,
    _shell: Running,
}

impl Terminal {
    /// `shell` is `sh`, in which `$MUSTER` will be the binary.
    pub fn open(shell: &mut Command) -> Terminal {
        let keyboard =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&keyboard).unwrap();
        rustix::fs::fcntl_setfl(&keyboard, OFlags::NONBLOCK).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();

        shell.arg("-i").stdin(device()).stdout(device()).stderr(device());
        shell.env("PS1", PROMPT).env("TERM", "dumb").env("HISTFILE", "").env_remove("ENV");
        shell.env("MUSTER", binary());
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the hook makes two system calls, and neither allocates nor locks.
        unsafe { shell.pre_exec(take_terminal) };
        let mut terminal =
            Terminal { keyboard: keyboard.into(), screen: String::new(), _shell: shell.start() };
        terminal.expect(PROMPT);
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line, in which `$RUN` stands for `muster run`.
    pub fn enter(&mut self, line: &str) {
        self.press(&format!("{}\n", line.replace("$RUN", r#""$MUSTER" run --bind none"#)));
    }

    /// Waits until `text` is shown, and gives what came before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let start = std::time::Instant::now();
        super::wait_until(text, || {
            let mut bytes = Vec::new();
            // It always fails in the end, as the terminal has no more for now.
            let _ = self.keyboard.read_to_end(&mut bytes);
            self.screen += &String::from_utf8_lossy(&bytes);
            assert!(start.elapsed() < DEADLINE / 2, "no {text:?} in {:?}", self.screen);
            self.screen.contains(text)
        });
        let shown = std::mem::take(&mut self.screen);
        let (before, after) = shown.split_once(text).unwrap();
        self.screen = after.to_owned();
        before.to_owned()
    }

    #[track_caller]
    pub fn expect_status(&mut self, status: u8) {
        self.expect(PROMPT);
        self.enter("echo status=$?.");
        self.expect(&format!("status={status}."));
    }
}
