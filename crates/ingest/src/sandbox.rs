//! Leaves a parser nothing but memory and the pipes that it already has: no files, no network, no other programs.

use std::io;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

const ALLOWED: [libc::c_long; 20] = [
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_close,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_munmap,
    libc::SYS_futex,
    libc::SYS_sched_yield,
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// From here on, every other system call of this thread fails. That cannot be undone.
pub fn enter() -> io::Result<()> {
    let rules = ALLOWED.into_iter().map(|call| (call, Vec::new())).collect();
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter =
        SeccompFilter::new(rules, SeccompAction::Errno(libc::EPERM as u32), SeccompAction::Allow, architecture);
    let program = filter.and_then(BpfProgram::try_from).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::PermissionDenied;

    #[test]
    fn files_sockets_and_programs_are_out_of_reach() {
        let attempts = || {
            let outcomes = [
                std::fs::File::open("/dev/null").map(drop),
                std::net::TcpListener::bind("127.0.0.1:0").map(drop),
                std::process::Command::new("true").status().map(drop),
            ];
            outcomes.map(|outcome| outcome.map_err(|error| error.kind()))
        };
        assert_eq!(attempts(), [Ok(()); 3]);
        let confined = std::thread::spawn(move || super::enter().map(|()| attempts()));
        assert_eq!(confined.join().unwrap().unwrap(), [Err(PermissionDenied); 3]);
    }
}
