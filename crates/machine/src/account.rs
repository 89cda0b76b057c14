//! Users and their groups, from wherever the system keeps them, and becoming one.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{chdir, geteuid};

const USER_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const ROOT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A group's entry holds the names of all its members.
const MOST_ENTRY_BYTES: usize = 64 << 20;
/// The kernel's limit.
const MOST_GROUPS: usize = 65_536;

/// A user of this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    /// The login name.
    pub name: String,
    /// The user's number.
    pub uid: u32,
    /// The primary group's number.
    pub gid: u32,
    /// The home folder, which need not exist.
    pub home: PathBuf,
    /// The login shell.
    pub shell: PathBuf,
}

impl Account {
    /// Fails with [`io::ErrorKind::NotFound`] if there is none.
    pub fn named(name: &str) -> io::Result<Account> {
        let described = format!("named {name:?}");
        let Ok(name) = CString::new(name) else { return explain(Ok(None), &described) };
        // SAFETY: `getpwnam_r` is such a function, and the name outlives the call.
        explain(
            unsafe { look_up(libc::getpwnam_r, name.as_ptr(), |it| Account::copy_from(it)) },
            &described,
        )
    }

    /// Fails with [`io::ErrorKind::NotFound`] if there is none.
    pub fn with_id(uid: u32) -> io::Result<Account> {
        // SAFETY: `getpwuid_r` is such a function.
        let found = unsafe { look_up(libc::getpwuid_r, uid, |it| Account::copy_from(it)) };
        explain(found, &format!("with the number {uid}"))
    }

    /// The primary group and the others. One that has no name is left out.
    pub fn group_names(&self) -> Vec<String> {
        let name = |gid| {
            // SAFETY: `getgrgid_r` is such a function, and the entry's name is a string.
            unsafe {
                look_up(libc::getgrgid_r, gid, |it| text(it.gr_name).to_str().map(String::from))
            }
        };
        self.group_ids().into_iter().filter_map(|gid| name(gid).ok()??).collect()
    }

    /// Has the child run as this user with all their groups, in their home folder or else `/`.
    ///
    /// It gets a login's variables and those set on `command`, and inherits none. Unless this
    /// process is root or that user already, the spawn fails.
    pub fn assume(&self, command: &mut Command) {
        let kept = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let kept = Vec::from_iter(kept);
        command.env_clear().env("HOME", &self.home).env("SHELL", &self.shell);
        command.env("USER", &self.name).env("LOGNAME", &self.name);
        command.env("PATH", if self.uid == 0 { ROOT_PATH } else { USER_PATH }).envs(kept);

        let (uid, gid, groups) = (self.uid, self.gid, self.group_ids());
        let is_change = geteuid().is_root() || geteuid().as_raw() != uid;
        // The root of a user namespace may be unable to set groups, and has no need to.
        let may_keep_groups = uid == 0 && geteuid().is_root();
        let home = CString::new(self.home.as_os_str().as_bytes()).unwrap_or_default();
        let enter = move || {
            // SAFETY: the list has that length, and the rest are numbers.
            let has_changed = || unsafe {
                (libc::setgroups(groups.len(), groups.as_ptr()) == 0 || may_keep_groups)
                    && libc::setgid(gid) == 0
                    && libc::setuid(uid) == 0
            };
            if is_change && !has_changed() {
                return Err(io::Error::last_os_error());
            }
            // As the user, since a file server may refuse root.
            Ok(chdir(home.as_c_str()).or_else(|_| chdir(c"/"))?)
        };
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
    }

    fn group_ids(&self) -> Vec<u32> {
        let Ok(name) = CString::new(&*self.name) else { return vec![self.gid] };
        let mut groups = vec![self.gid; 64];
        loop {
            let mut count = groups.len() as c_int;
            // SAFETY: the list has room for `count` groups.
            unsafe { libc::getgrouplist(name.as_ptr(), self.gid, groups.as_mut_ptr(), &mut count) };
            // It says how many there are, whether or not they fitted.
            let count = (count as usize).clamp(1, MOST_GROUPS);
            let has_fitted = count <= groups.len();
            groups.resize(count, self.gid);
            if has_fitted {
                return groups;
            }
        }
    }

    /// # Safety
    ///
    /// The entry's strings must be valid.
    unsafe fn copy_from(entry: &libc::passwd) -> Account {
        // SAFETY: the caller vouches for them.
        let [name, home, shell] =
            [entry.pw_name, entry.pw_dir, entry.pw_shell].map(|it| unsafe { text(it) });
        Account {
            name: name.to_string_lossy().into_owned(),
            uid: entry.pw_uid,
            gid: entry.pw_gid,
            home: home.into(),
            shell: if shell.is_empty() { "/bin/sh".into() } else { shell.into() },
        }
    }
}

fn explain(found: io::Result<Option<Account>>, described: &str) -> io::Result<Account> {
    let found = found.map_err(|error| {
        io::Error::other(format!("cannot look up the account {described}: {error}"))
    })?;
    found.ok_or_else(|| {
        let message =
            format!("this machine has no account {described}; ask its administrator for one");
        io::Error::new(io::ErrorKind::NotFound, message)
    })
}

/// Calls `function` with ever more room, and lets `copy` see the entry while its strings live.
///
/// # Safety
///
/// `function` must behave as getpwnam_r(3), and `key` be valid for it.
unsafe fn look_up<Key: Copy, Entry, Copied>(
    function: unsafe extern "C" fn(Key, *mut Entry, *mut c_char, usize, *mut *mut Entry) -> c_int,
    key: Key,
    copy: impl FnOnce(&Entry) -> Copied,
) -> io::Result<Option<Copied>> {
    let mut room = vec![0; 4096];
    loop {
        let (mut entry, mut found) = (MaybeUninit::uninit(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the function, and all that it writes to is here.
        match unsafe {
            function(key, entry.as_mut_ptr(), room.as_mut_ptr(), room.len(), &mut found)
        } {
            // SAFETY: it is null, or points to the entry, which has been filled.
            0 => return Ok(unsafe { found.as_ref() }.map(copy)),
            libc::ENOENT | libc::ESRCH => return Ok(None),
            libc::ERANGE if room.len() < MOST_ENTRY_BYTES => room.resize(room.len() * 4, 0),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

/// # Safety
///
/// `string` must be null, or a C string that outlives the result.
unsafe fn text<'a>(string: *const c_char) -> &'a OsStr {
    // SAFETY: the caller vouches for it.
    let string = if string.is_null() { c"" } else { unsafe { CStr::from_ptr(string) } };
    OsStr::from_bytes(string.to_bytes())
}
