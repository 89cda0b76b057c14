//! The one place to wait, and asking the controller.

use std::time::{Duration, Instant};

use muster_pvm_talk::{Answer, Code, Request};
use muster_transport::{Idle, Nap};

use crate::library::{self, Library};
use crate::testimony::Wish;
use crate::{Result, fail, receiving};

/// While known senders keep a task busy, or it spins, one look in so many is thorough.
const LOOKS_PER_THOROUGH: u32 = 128;

enum Pause {
    Over,
    Late,
    Sleep(Nap),
}

/// Moves messages until `check` gives something, or it is past `deadline`.
#[inline]
pub fn until<Value>(
    wish: Wish,
    deadline: Option<Instant>,
    mut check: impl FnMut() -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    // Whoever answers the other kinds needs the processor.
    let fresh =
        || if matches!(wish, Wish::Message { .. }) { Idle::default() } else { Idle::sleepy() };
    let (mut idle, mut is_first) = (fresh(), true);
    loop {
        if let Some(value) = check()? {
            return Ok(Some(value));
        }
        let is_new = std::mem::take(&mut is_first);
        match library::with(|library| library.pause(&mut idle, wish, deadline, is_new))? {
            Pause::Over => idle = fresh(),
            Pause::Late => return Ok(None),
            Pause::Sleep(nap) => {
                let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
                let _ = nap.take(left.unwrap_or(Duration::MAX));
                library::with(|library| library.task().map(|task| task.roamer.wake()))?;
            }
        }
    }
}

impl Library {
    #[inline]
    fn pause(
        &mut self,
        idle: &mut Idle,
        wish: Wish,
        deadline: Option<Instant>,
        is_new: bool,
    ) -> Result<Pause> {
        self.task()?.testimony.events += u64::from(is_new);
        let mut is_spinning = true;
        loop {
            let is_late = deadline.is_some_and(|it| it <= Instant::now());
            let task = self.task()?;
            task.looks = task.looks.wrapping_add(1);
            let is_thorough =
                is_late || !is_spinning || task.looks.is_multiple_of(LOOKS_PER_THOROUGH);
            if self.progress(is_thorough)? {
                return Ok(Pause::Over);
            }
            is_spinning = !is_late && self.task()?.roamer.spin(idle);
            if is_spinning || !is_thorough {
                continue;
            }
            let is_due = is_late || idle.is_about_to_sleep();
            if is_due && self.testify(if deadline.is_some() { Wish::Nothing } else { wish })? {
                return Ok(Pause::Over);
            }
            let task = self.task()?;
            if is_late {
                task.roamer.note_fruitless_poll();
                return Ok(Pause::Late);
            }
            // One that has only ended has been forgotten by now.
            if let Some((_, sentence)) =
                task.roamer.take_loss().filter(|it| task.roamer.knows(it.0))
            {
                fail(&sentence);
            }
            let others =
                Vec::from_iter([task.line.socket()].into_iter().chain(task.testimony.socket()));
            if let Some(nap) = task.roamer.rest(idle, &others) {
                return Ok(Pause::Sleep(nap));
            }
        }
    }
}

pub fn ask(request: Request) -> Result<Answer> {
    let is_meeting = request.is_meeting();
    let may_last = matches!(request, Request::Mailbox(_) | Request::Locate { .. }) || is_meeting;
    library::with(|library| {
        let task = library.task()?;
        if !is_meeting && std::mem::replace(&mut task.is_asking, true) {
            return Err(Code::Already);
        }
        task.line.ask(&request);
        Ok(())
    })?;
    let answer = until(if may_last { Wish::Others } else { Wish::Nothing }, None, || {
        if is_meeting {
            receiving::run_handlers()?;
        }
        library::with(|library| {
            let task = library.task()?;
            if is_meeting {
                return Ok(task.release.take());
            }
            task.is_asking = task.answer.is_none();
            Ok(task.answer.take())
        })
    })?;
    answer.ok_or(Code::SysErr)?
}

pub fn ask_number(request: Request) -> Result<i32> {
    if let Answer::Number(number) = ask(request)? { Ok(number) } else { Err(Code::DSysErr) }
}

pub fn ask_numbers(request: Request) -> Result<Vec<i32>> {
    if let Answer::Numbers(numbers) = ask(request)? { Ok(numbers) } else { Err(Code::DSysErr) }
}
