//! The limits on memory and processes.

use provefab_core::ports::sandbox::Exit;

use super::{Kit, kit::shell};

pub async fn memory_is_limited(mut kit: Kit) {
    kit.build_probe();
    let hogs = [
        "./probe hold 100",
        "for each in 1 2 3 4 5; do ./probe hold 20 & done",
        "head -c 100000000 /dev/zero > /tmp/file",
    ];
    // The control: within the default limit, each gets what it asks for.
    kit.inside("./probe take 100 && head -c 100000000 /dev/zero > /tmp/file").await;
    kit.policy.settings.max_memory = Some("64MB".parse().unwrap());
    for hog in hogs {
        let finished = kit.run(shell(&format!("{hog}\n./probe hold 1; exit 0"))).await;
        assert_eq!(finished.exit, Exit::OutOfMemory, "{hog}");
        assert!(finished.exit.to_string().contains("max_memory"));
    }
    // Neither reserved address space nor pages that forks share count against it.
    kit.inside("./probe share 30").await;
}

pub async fn processes_are_limited(mut kit: Kit) {
    let script = "for each in $(seq 40); do sleep 600 & done";
    kit.inside(&format!("{script}; sleep 0.3")).await;
    kit.policy.settings.max_processes = 20.try_into().ok();
    let finished = kit.run(shell(&format!("({script}; wait); exit 0"))).await;
    assert_eq!(finished.exit, Exit::TooManyProcesses);
    assert!(finished.exit.to_string().contains("max_processes"));
    // Processes that have ended do not count.
    kit.inside("for each in $(seq 40); do sleep 0.005; done").await;
}
