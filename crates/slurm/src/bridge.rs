//! The process that runs srun, and joins its standard streams to a socket for each node.
//!
//! It is not the controller, which may block or be stopped while heartbeats must go on.

mod forward;
mod roll_call;
mod srun;

use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::request::Request;
use srun::Srun;

pub fn run() -> io::Result<()> {
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut length = [0; 4];
    control.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    control.read_exact(&mut body)?;
    let request: Request = muster_wire::decode(&body).map_err(io::Error::other)?;
    if let Err(failure) = serve(&request, &control) {
        // A controller that has gone needs no reason.
        let _ = control.write_all(failure.to_string().as_bytes());
    }
    Ok(())
}

fn serve(request: &Request, control: &UnixStream) -> io::Result<()> {
    let mut srun = Srun::start(request)?;
    let tasks = roll_call::hold(&mut srun, request, control)?;
    srun.mute_tasks();
    let mut sockets = Vec::new();
    for task in tasks {
        let (near, far) = UnixStream::pair()?;
        hand_over(control, &far)?;
        sockets.push((task, near));
    }
    forward::run(&mut srun, sockets, control)
}

fn hand_over(control: &UnixStream, socket: &UnixStream) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut attached, sockets) = (SendAncillaryBuffer::new(&mut space), [socket.as_fd()]);
    attached.push(SendAncillaryMessage::ScmRights(&sockets));
    sendmsg(control, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
    Ok(())
}
