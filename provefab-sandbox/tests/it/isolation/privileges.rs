//! What a command inherits, and what it can ask of the kernel.

use std::{os::fd::AsRawFd, process};

use super::Kit;

pub async fn variables_do_not_leak(mut kit: Kit) {
    kit.set("GH_TOKEN", "CANARY");
    kit.policy.env.extend([("PLAIN".into(), "a b".into()), ("CI".into(), "false".into())]);
    kit.blocks("env | grep CANARY").await;
    kit.inside("! grep -s CANARY /proc/[0-9]*/environ | grep .").await;
    assert_eq!(kit.inside("echo $PLAIN $CI").await, "a b true\n");
}

pub async fn the_locale_is_kept_and_init_is_closed(mut kit: Kit) {
    kit.set("LC_ALL", "C");
    assert_eq!(kit.inside("echo $LC_ALL").await, "C\n");
    kit.inside("cat /proc/self/environ && ! cat /proc/1/environ && ! ls /proc/1/fd/0/").await;
}

pub async fn inherited_descriptors_are_closed(kit: Kit) {
    // `dup` leaves the copy open across `exec`.
    let leaked = rustix::io::dup(std::fs::File::open(&kit.top).unwrap()).unwrap();
    kit.blocks(&format!("test -d /proc/self/fd/{}", leaked.as_raw_fd())).await;
    assert_eq!(kit.inside("ls /proc/$$/fd; true").await, "0\n1\n2\n");
}

pub async fn host_processes_are_out_of_sight(kit: Kit) {
    let mut waiting = process::Command::new("cat").stdin(process::Stdio::piped()).spawn().unwrap();
    let pid = waiting.id();
    kit.blocks(&format!("grep cat /proc/{pid}/comm")).await;
    kit.blocks(&format!("kill -0 {pid}")).await;
    assert!(waiting.wait().unwrap().success());
}

pub async fn host_processes_are_out_of_reach(kit: Kit) {
    kit.build_probe();
    let mut waiting = process::Command::new("cat").stdin(process::Stdio::piped()).spawn().unwrap();
    let pid = waiting.id();
    kit.inside(&format!("./probe trace {pid} 2>&1 | grep 'No such process' && ! ./probe trace 1"))
        .await;
    kit.inside("test -r /proc/sys/kernel/hostname && test ! -w /proc/sys/kernel/hostname").await;
    assert!(waiting.wait().unwrap().success());
}

pub async fn there_are_no_capabilities(kit: Kit) {
    let status = kit.inside("cat /proc/self/status").await;
    for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
        assert!(status.contains(&format!("{set}:\t0000000000000000")), "{status}");
    }
    assert!(status.contains("NoNewPrivs:\t1"), "{status}");
    // Root can make a device, and open a kernel setting for writing. Nothing is written.
    for script in ["mknod null c 1 3", "true >> /proc/sys/vm/swappiness"] {
        if rustix::process::geteuid().is_root() {
            kit.blocks(script).await;
        } else {
            kit.inside(&format!("! {script}")).await;
        }
    }
}

pub async fn no_user_namespace_can_be_made(kit: Kit) {
    kit.build_probe();
    kit.blocks("./probe unshare").await;
}

pub async fn there_are_no_privileges_to_gain(kit: Kit) {
    kit.blocks("grep -q 'CapBnd:.*[1-9a-f]' /proc/self/status").await;
    kit.inside("mknod pipe p && ! mknod null c 1 3").await;
    kit.inside("! grep -v nosuid /proc/self/mounts").await;
    assert_eq!(kit.inside("id -u").await, kit.outside("id -u | sed 's/^0$/65534/'"));
}

pub async fn risky_system_calls_are_refused(kit: Kit) {
    kit.build_probe();
    for call in ["unshare", "clone", "clone3", "vsock", "io_uring", "keyring"] {
        kit.blocks(&format!("./probe {call}")).await;
    }
    // TIOCSTI and TIOCLINUX, also with high bits set.
    for request in ["0x5412", "0x541C", "0x100005412", "0x10000541C"] {
        kit.blocks(&format!("./probe ioctl {request}")).await;
    }
    kit.inside("./probe ioctl 0x5401 && ./probe terminal").await;
    // The same call in the native ABI and in x32.
    kit.inside("./probe getpid 0 && ! ./probe getpid 0x40000000").await;
}
