//! The terminal, for as long as the view has it.

use std::io::{self, Write};

use rustix::stdio::{stdin, stdout};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp, tcgetwinsize,
    tcsetattr,
};

use super::frame::{Line, Look};

/// The second screen, with no cursor. Lines do not wrap, since some characters are wider than others.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";
const CLEAR: &str = "\x1b[2J";

/// For a terminal that does not know its own.
pub const USUAL_SIZE: Size = Size { columns: 80, rows: 24 };

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// The terminal is as it was before when this is dropped.
pub struct Screen {
    usual_modes: Termios,
    has_colour: bool,
    shown: Vec<Line>,
}

pub fn size() -> Option<Size> {
    let size = tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    Some(Size { columns: size.ws_col.into(), rows: size.ws_row.into() })
}

/// Then the terminal's modes are another program's, and not those to go back to.
pub fn is_in_background() -> bool {
    tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

impl Screen {
    pub fn take_over() -> io::Result<Screen> {
        let mut screen = Screen {
            usual_modes: tcgetattr(stdin())?,
            has_colour: std::env::var_os("NO_COLOR").is_none_or(|text| text.is_empty()),
            shown: Vec::new(),
        };
        write(ENTER)?;
        screen.prepare()?;
        Ok(screen)
    }

    /// Starts afresh, after something else may have changed the terminal.
    pub fn prepare(&mut self) -> io::Result<()> {
        let mut modes = self.usual_modes.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(stdin(), OptionalActions::Now, &modes)?;
        self.shown.clear();
        write(CLEAR)
    }

    /// Sends only the lines that have changed.
    pub fn show(&mut self, lines: Vec<Line>) -> io::Result<()> {
        let changed = lines.iter().enumerate().filter(|&(row, it)| self.shown.get(row) != Some(it));
        let draw = |(row, line): (usize, &Line)| {
            format!("\x1b[{}H\x1b[2K{}{}\x1b[m", row + 1, self.code(line.look), line.text)
        };
        write(&changed.map(draw).collect::<String>())?;
        self.shown = lines;
        Ok(())
    }

    fn code(&self, look: Look) -> &'static str {
        match look {
            Look::Heading => "\x1b[1m",
            Look::Selected => "\x1b[7m",
            Look::Warning if self.has_colour => "\x1b[33m",
            Look::Trouble if self.has_colour => "\x1b[31m",
            _ => "",
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // Both fail only if the terminal has gone.
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.usual_modes);
        let _ = write(LEAVE);
    }
}

fn write(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())?;
    io::stdout().flush()
}
