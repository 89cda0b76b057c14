//! Spawning, and the name service.

use std::os::unix::ffi::OsStrExt;

use super::{Answer, Client, Error, check_fit};
use crate::line::{Line, percent_decode, percent_encode};
use crate::spawn::{MAX_REQUEST_BYTES, SpawnCommand, SpawnRequest};
use crate::{MAX_NAME_BYTES, SPAWNED_VARIABLE};

impl Client {
    /// Whether another job has spawned this one.
    pub fn is_spawned(&self) -> bool {
        self.is_spawned
    }

    /// Starts a job whose store holds `preput`, and waits until its processes exist.
    ///
    /// It returns a code for each process that was asked for. With the info key `soft` some may be
    /// left out, and their codes are not 0. If none is started, the error is [`Error::Denied`].
    pub fn spawn(
        &mut self,
        commands: &[SpawnCommand],
        preput: &[(String, String)],
    ) -> Result<Vec<i32>, Error> {
        for (key, value) in preput {
            check_fit(key, self.max_key_bytes)?;
            check_fit(value, self.max_value_bytes)?;
        }
        let folder = std::env::current_dir().ok().map(Into::into);
        let request = SpawnRequest { commands: commands.to_vec(), preput: preput.to_vec(), folder };
        let blocks = request.encode(self.is_ours()).map_err(|value| {
            Error::Denied(format!("{value:?} holds a newline, which only `muster run` can pass on"))
        })?;
        if blocks.is_empty() || blocks.iter().map(Vec::len).sum::<usize>() > MAX_REQUEST_BYTES {
            let limit = MAX_REQUEST_BYTES >> 20;
            return Err(Error::Denied(format!(
                "a spawn takes at least one program, and at most {limit} MiB of arguments"
            )));
        }
        blocks.iter().try_for_each(|block| self.send_bytes(block))?;
        let answer = self.receive("mcmd=spawn", "spawn_result")?.granted()?;

        let started: Vec<u32> = answer.list("started");
        let mut codes: Vec<i32> = answer.list("errcodes");
        if codes.is_empty() {
            for (position, command) in commands.iter().enumerate() {
                let count = started.get(position).copied().unwrap_or(command.count);
                codes.extend((0..command.count).map(|process| i32::from(process >= count)));
            }
        }
        Ok(codes)
    }

    /// Lets others find `port` by the name `service`. A name that is taken is [`Error::Denied`].
    pub fn publish(&mut self, service: &str, port: &str) -> Result<(), Error> {
        let request = format!("cmd=publish_name service={} port={}", word(service)?, word(port)?);
        self.demand(request, "publish_result")
    }

    /// The port that is published as `service`, if any is.
    pub fn lookup(&mut self, service: &str) -> Result<Option<String>, Error> {
        let request = format!("cmd=lookup_name service={}", word(service)?);
        let answer = self.ask(&request, "lookup_result")?;
        let port = answer.field("port").filter(|_| answer.succeeded());
        Ok(port.map(|port| String::from_utf8_lossy(&percent_decode(port.as_bytes())).into_owned()))
    }

    /// Withdraws a name. One that this run has not published is [`Error::Denied`].
    pub fn unpublish(&mut self, service: &str) -> Result<(), Error> {
        let request = format!("cmd=unpublish_name service={}", word(service)?);
        self.demand(request, "unpublish_result")
    }

    fn demand(&mut self, mut request: String, expected: &str) -> Result<(), Error> {
        if self.is_ours() {
            request += " reasons=1";
        }
        self.ask(&request, expected)?.granted().map(drop)
    }
}

impl Answer<'_> {
    fn granted(self) -> Result<Self, Error> {
        if self.succeeded() {
            return Ok(self);
        }
        let unexplained = || format!("the launcher answered {:?}", self.reply);
        Err(Error::Denied(Line(&self.reply).reason().unwrap_or_else(unexplained)))
    }

    fn list<T: std::str::FromStr>(&self, name: &str) -> Vec<T> {
        self.field(name).unwrap_or_default().split(',').flat_map(str::parse).collect()
    }
}

/// Reads the mark of a spawned job.
pub fn is_marked_as_spawned() -> bool {
    std::env::var_os(SPAWNED_VARIABLE).is_some_and(|value| value.as_bytes() == b"1")
}

fn word(text: &str) -> Result<String, Error> {
    if !(1..=MAX_NAME_BYTES).contains(&text.len()) {
        return Err(Error::Denied(format!(
            "a service or a port takes 1 to {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(percent_encode(text.as_bytes()))
}
