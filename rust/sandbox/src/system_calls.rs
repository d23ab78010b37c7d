//! seccomp: the system calls that would get round Landlock and the namespaces.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::Error;

/// The bits of a socket's type that are not flags.
const SOCKET_KIND: u64 = 0xf;
/// The bits of `open`'s flags that say whether to read or write.
const ACCESS_MODE: c_int = 3;

/// What a seccomp filter allows, beyond the calls that it never looks at.
pub struct CallRules {
    /// IPv4 and IPv6 sockets.
    pub internet: bool,
    /// Unix sockets that can be given an address. Connected pairs are always allowed.
    pub unix_sockets: bool,
    /// Truncating a file that is not open for writing, which Landlock sees only from ABI 3.
    pub truncate: bool,
    /// Setting another process's resource limits, which can end it.
    pub limit_others: bool,
}

impl CallRules {
    /// Installs the filters on the calling thread.
    pub fn enforce(&self) -> Result<(), Error> {
        let mut refused = Refusals::default();
        self.refuse_sockets(&mut refused)?;
        // Typing into a terminal would run commands in whatever shell reads it.
        for request in [libc::TIOCSTI, libc::TIOCLINUX] {
            refused.when(libc::SYS_ioctl, vec![int(1, Eq, request as c_int)?])?;
        }
        if !self.limit_others {
            let sets = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0)?;
            refused.when(libc::SYS_prlimit64, vec![int(0, Ne, 0)?, sets])?;
        }

        // Programs have a fallback for a kernel that lacks these. io_uring makes sockets unseen by
        // seccomp, and the kernel's keyrings hold credentials.
        let mut absent = Refusals::default();
        absent.always(libc::SYS_io_uring_setup);
        for call in [libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key] {
            absent.always(call);
        }

        if !self.truncate {
            refuse_truncation(&mut refused)?;
            absent.always(libc::SYS_openat2); // Its flags are in memory, which seccomp cannot read.
        }
        refused.install(libc::EPERM)?;
        absent.install(libc::ENOSYS)
    }

    /// Refuses sockets by address family, so that all calls on the allowed ones work.
    fn refuse_sockets(&self, refused: &mut Refusals) -> Result<(), Error> {
        let mut families = vec![libc::AF_NETLINK];
        if self.internet {
            families.extend([libc::AF_INET, libc::AF_INET6]);
        }
        if self.unix_sockets {
            families.push(libc::AF_UNIX);
        }
        let is_other = families.into_iter().map(|family| int(0, Ne, family));
        refused.when(libc::SYS_socket, is_other.collect::<Result<_, _>>()?)?;
        // Of netlink, only what lists the network interfaces.
        let not_route = vec![int(0, Eq, libc::AF_NETLINK)?, int(2, Ne, libc::NETLINK_ROUTE)?];
        refused.when(libc::SYS_socket, not_route)?;
        refused.when(libc::SYS_socketpair, vec![int(0, Ne, libc::AF_UNIX)?])?;
        if !self.unix_sockets {
            // One of a pair of datagram sockets can still send to any address.
            for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
                refused.when(libc::SYS_socketpair, vec![int(1, MaskedEq(SOCKET_KIND), kind)?])?;
            }
        }
        Ok(())
    }
}

/// Refuses `truncate`, and `O_TRUNC` with the two access modes that do not write.
fn refuse_truncation(refused: &mut Refusals) -> Result<(), Error> {
    refused.always(libc::SYS_truncate);
    let mask = (libc::O_TRUNC | ACCESS_MODE) as u64;
    for flags in [libc::O_TRUNC | libc::O_RDONLY, libc::O_TRUNC | ACCESS_MODE] {
        refused.when(libc::SYS_openat, vec![int(2, MaskedEq(mask), flags)?])?;
        #[cfg(target_arch = "x86_64")]
        refused.when(libc::SYS_open, vec![int(1, MaskedEq(mask), flags)?])?;
    }
    Ok(())
}

/// A test of a call's `int` argument. Like the kernel, it ignores the register's upper half.
fn int(argument: u8, test: SeccompCmpOp, value: c_int) -> Result<SeccompCondition, Error> {
    let value = u64::from(value.cast_unsigned());
    Ok(SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?)
}

/// System calls that are to fail with one error, by number. No rule means always.
#[derive(Default)]
struct Refusals(BTreeMap<i64, Vec<SeccompRule>>);

impl Refusals {
    fn always(&mut self, call: c_long) {
        self.0.extend(numbers(call).map(|number| (number, Vec::new())));
    }

    /// Refuses `call` when all of `conditions` hold.
    fn when(&mut self, call: c_long, conditions: Vec<SeccompCondition>) -> Result<(), Error> {
        let rule = SeccompRule::new(conditions)?;
        for number in numbers(call) {
            self.0.entry(number).or_default().push(rule.clone());
        }
        Ok(())
    }

    /// Installs the filter. It also kills a program of another architecture, whose numbers differ.
    fn install(self, errno: c_int) -> Result<(), Error> {
        let action = SeccompAction::Errno(errno.cast_unsigned());
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter = SeccompFilter::new(self.0, SeccompAction::Allow, action, architecture)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}

/// The numbers by which `call` can be made. x86-64 has a second set, for the x32 ABI.
fn numbers(call: c_long) -> impl Iterator<Item = i64> {
    const X32: i64 = 0x4000_0000;
    const X32_IOCTL: i64 = 514;
    let x32 = X32 | if call == libc::SYS_ioctl { X32_IOCTL } else { call };
    std::iter::once(call).chain(cfg!(target_arch = "x86_64").then_some(x32))
}
