//! Takes away what the namespaces leave: capabilities, stray writes and risky system calls.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, OwnedFd},
};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
};
use provefab_core::Fault;
use rustix::{
    io::Errno,
    thread::{
        CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities,
        set_no_new_privs,
    },
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::isolation::step::Step;

/// Calls that no build or test needs, and that reach past the namespaces or deep into the kernel.
const REFUSED: &[libc::c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// The socket families that a network namespace confines.
const FAMILIES: [libc::c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// The bit that marks a call of the x32 ABI, whose numbers the other rules would miss.
const X32: u32 = 0x4000_0000;

/// The seccomp program.
pub struct Filter(BpfProgram);

impl Filter {
    pub fn compile() -> Result<Self, Fault> {
        let rules =
            Self::rules().map_err(io::Error::other).step("compile its system call filter")?;
        let op = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
        // The flags of `clone3` are out of a filter's reach. Told that it is missing, programs use `clone`.
        let missing = [
            op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
            op(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0, X32),
            op(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1, libc::SYS_clone3 as u32),
            op(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ];
        Ok(Self(missing.into_iter().chain(rules).collect()))
    }

    fn rules() -> Result<BpfProgram, seccompiler::BackendError> {
        // The kernel ignores the high half of these arguments, so the filter must too.
        let argument =
            |index, op, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
        let new_user = libc::CLONE_NEWUSER as u64;
        let nests =
            SeccompRule::new(vec![argument(0, SeccompCmpOp::MaskedEq(new_user), new_user)?])?;
        let unusual = FAMILIES.iter().map(|&family| argument(0, SeccompCmpOp::Ne, family as u64));
        let unusual = SeccompRule::new(unusual.collect::<Result<_, _>>()?)?;
        let types = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| {
            SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, u64::from(request as u32))?])
        });

        let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();
        rules.extend([libc::SYS_clone, libc::SYS_unshare].map(|call| (call, vec![nests.clone()])));
        rules.extend(
            [libc::SYS_socket, libc::SYS_socketpair].map(|call| (call, vec![unusual.clone()])),
        );
        rules.insert(libc::SYS_ioctl, types.into_iter().collect::<Result<_, _>>()?);
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        let arch = std::env::consts::ARCH.try_into()?;
        SeccompFilter::new(rules, SeccompAction::Allow, refuse, arch)?.try_into()
    }
}

/// Confines this process, and all that it starts, for good.
pub fn apply(writable: Vec<OwnedFd>, filter: &Filter) -> Result<(), Fault> {
    set_no_new_privs(true).step("give up privileges")?;
    drop_capabilities().step("give up its capabilities")?;
    restrict_writes(&writable).map_err(io::Error::other).step("apply its Landlock rules")?;
    seccompiler::apply_filter(&filter.0)
        .map_err(io::Error::other)
        .step("apply its system call filter")
}

fn drop_capabilities() -> rustix::io::Result<()> {
    for bit in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            // Past the last capability that this kernel has.
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
}

/// A read-only mount still lets sockets and pipes through. Landlock stops them, as far as the
/// kernel's version of it goes.
fn restrict_writes(writable: &[OwnedFd]) -> Result<(), landlock::RulesetError> {
    // Its first version forbids every rename between folders, which builds cannot do without.
    let strict = Ruleset::default().set_compatibility(CompatLevel::SoftRequirement);
    let known = strict.handle_access(AccessFs::Refer)?.set_compatibility(CompatLevel::BestEffort);
    let writes = AccessFs::from_write(ABI::V9);
    let mut rules = known.handle_access(writes)?.create()?;
    // `> /dev/stdout` opens the caller's file or terminal anew.
    for stream in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
        // A pipe takes no rule, and needs none.
        let _ = (&mut rules).add_rule(PathBeneath::new(stream, writes));
    }
    for place in writable {
        rules = rules.add_rule(PathBeneath::new(place.as_fd(), writes))?;
    }
    rules.restrict_self().map(drop)
}
