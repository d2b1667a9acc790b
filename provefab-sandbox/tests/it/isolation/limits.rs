//! The limits on memory and processes.

use provefab_core::ports::sandbox::Exit;

use super::{Kit, kit::shell};

pub async fn memory_is_limited(mut kit: Kit) {
    kit.build_probe();
    let hogs = [
        "./probe take 100 3",
        "for each in 1 2 3 4 5; do ./probe take 20 3 & done; wait",
        "head -c 100000000 /dev/zero > /tmp/file; sleep 3",
    ];
    // The control: within the default limit, each gets what it asks for.
    kit.inside("./probe take 100 0 && head -c 100000000 /dev/zero > /tmp/file").await;
    kit.policy.settings.max_memory = Some("64MB".parse().unwrap());
    for hog in hogs {
        let finished = kit.run(shell(&format!("{hog}; exit 0"))).await;
        assert_eq!(finished.exit, Exit::OutOfMemory, "{hog}");
        assert!(finished.exit.to_string().contains("max_memory"));
    }
    // Neither reserved address space nor pages that forks share count against it.
    kit.inside("./probe share 30").await;
}

pub async fn processes_are_limited(mut kit: Kit) {
    let script = "for each in $(seq 40); do sleep 9 & done";
    kit.inside(&format!("{script}; sleep 0.3")).await;
    kit.policy.settings.max_processes = 20.try_into().ok();
    let finished = kit.run(shell(&format!("({script}); sleep 3; exit 0"))).await;
    assert_eq!(finished.exit, Exit::TooManyProcesses);
    assert!(finished.exit.to_string().contains("max_processes"));
    // Processes that have ended do not count.
    kit.inside("for each in $(seq 40); do sleep 0.005; done").await;
}

/// For runtimes that need a control group, which an ordinary account may lack.
pub async fn limits_are_kept_or_refused(mut kit: Kit) {
    kit.build_probe();
    let (hog, swarm) = (
        "./probe take 100 1; exit 0",
        "(for each in $(seq 40); do sleep 9 & done) && sleep 1; exit 0",
    );
    kit.inside(&format!("({hog}); {swarm}")).await;
    kit.policy.settings.max_memory = Some("64MB".parse().unwrap());
    kit.policy.settings.max_processes = 20.try_into().ok();
    match kit.try_open().await {
        Ok(view) => {
            assert_eq!(view.run(shell(hog)).await.unwrap().exit, Exit::OutOfMemory);
            assert_eq!(view.run(shell(swarm)).await.unwrap().exit, Exit::TooManyProcesses);
        }
        Err(fault) => {
            assert!(!rustix::process::geteuid().is_root(), "{fault}");
            assert!(fault.to_string().contains("max_memory"), "{fault}");
        }
    }
}
