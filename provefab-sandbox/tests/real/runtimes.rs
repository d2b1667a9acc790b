//! The promises that SRT and containers keep, against the real programs.
#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process,
    sync::{Arc, LazyLock},
};

use provefab_core::Fault;
use provefab_sandbox::isolation::{Container, Host, Runtime, Srt};

use crate::isolation::{
    Kit, claims,
    kit::{shell, write},
};

const IMAGE: &str = "localhost/provefab-test";

fn srt(mut host: Host) -> Arc<dyn Runtime> {
    host.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", tools().join("bin").display()));
    Arc::new(Srt::new(host, None))
}

fn tools() -> PathBuf {
    env::var_os("PROVEFAB_TEST_TOOLS").expect("run `.ci/run real`").into()
}

/// Podman, with a store of its own that has the test image.
fn container(mut host: Host) -> Arc<dyn Runtime> {
    static PODMAN: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let folder = format!("/tmp/provefab-podman-{}", rustix::process::geteuid().as_raw());
        // Podman's usual limits can exceed those of the machine that runs the tests.
        let engine = "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
                      [engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\n";
        let store = format!(
            "[storage]\ndriver = 'vfs'\nrunroot = '{folder}/run'\ngraphroot = '{folder}/store'\n\
             [storage.options.vfs]\nignore_chown_errors = 'true'\n"
        );
        let mut env =
            vec![("HOME".into(), folder.clone()), ("XDG_RUNTIME_DIR".into(), folder.clone())];
        for (name, text) in [("CONTAINERS_CONF", engine), ("CONTAINERS_STORAGE_CONF", &store)] {
            write(format!("{folder}/{name}"), text);
            env.push((name.to_owned(), format!("{folder}/{name}")));
        }
        let mut import = process::Command::new("podman");
        import.arg("import").arg(tools().join("runtimes-1/image.tar")).arg(IMAGE).envs(env.clone());
        let imported = import.output().unwrap();
        assert!(imported.status.success(), "{imported:?}");
        env
    });
    host.env.extend(PODMAN.clone());
    host.env.insert("PATH".into(), "/usr/bin:/usr/sbin:/bin".into());
    Arc::new(Container::new(host, IMAGE))
}

/// SRT shows no tree below `/dev`, which the promise about deleted paths needs. Its processes end
/// just after a cancelled command has returned, and not before.
mod under_srt {
    super::claims! {
        crate::runtimes::srt;
        commands:
            a_shell_reports_the_status,
            a_broken_sandbox_is_a_fault,
            input_and_output_arrive_whole,
            lines_arrive_while_it_runs,
            secrets_are_redacted_everywhere;
        files:
            writes_stay_in_the_tree,
            a_reading_command_cannot_write_the_tree,
            protected_paths_cannot_change,
            paths_that_cannot_be_protected_are_refused,
            git_and_agent_settings_are_read_only,
            planted_links_show_nothing,
            secrets_are_out_of_sight;
        layers:
            siblings_share_a_checkout,
            layers_that_make_no_tree_are_refused;
        lifetime:
            no_process_outlives_the_caller,
            closing_a_view_ends_its_commands;
        network:
            the_hosts_loopback_is_unreachable,
            only_named_ports_are_forwarded,
            the_proxy_keeps_to_its_allow_list,
            set_up_reaches_the_hosts_loopback_only_for_a_mirror;
        privileges:
            variables_do_not_leak,
            host_processes_are_out_of_sight,
            there_are_no_capabilities,
            no_user_namespace_can_be_made;
    }
}

mod in_containers {
    super::claims! {
        crate::runtimes::container;
        commands:
            a_shell_reports_the_status,
            a_broken_sandbox_is_a_fault,
            input_and_output_arrive_whole,
            lines_arrive_while_it_runs,
            secrets_are_redacted_everywhere;
        files:
            writes_stay_in_the_tree,
            a_reading_command_cannot_write_the_tree,
            protected_paths_cannot_change,
            paths_that_cannot_be_protected_are_refused,
            git_and_agent_settings_are_read_only,
            planted_links_show_nothing,
            secrets_are_out_of_sight;
        layers:
            siblings_share_a_checkout,
            deleted_paths_stay_deleted,
            layers_that_make_no_tree_are_refused;
        lifetime:
            no_daemon_survives_its_command,
            no_process_outlives_the_caller,
            closing_a_view_ends_its_commands;
        network:
            the_hosts_loopback_is_unreachable,
            only_named_ports_are_forwarded,
            the_proxy_keeps_to_its_allow_list,
            set_up_reaches_the_hosts_loopback_only_for_a_mirror;
        privileges:
            variables_do_not_leak,
            host_processes_are_out_of_sight,
            there_are_no_capabilities;
        limits:
            limits_are_kept_or_refused;
    }
}

#[tokio::test]
async fn each_runtime_names_itself() {
    let host = || Host::new([("HOME", "/nowhere")]);
    assert_eq!(srt(host()).identity().await.unwrap(), "srt 0.0.84");
    let digest = container(host()).identity().await.unwrap();
    assert_eq!(digest.strip_prefix("container sha256:").map(str::len), Some(64), "{digest}");
}

#[tokio::test]
async fn an_old_broken_or_interrupted_srt_gives_no_result() {
    let kit = Kit::new(srt);
    let open = async |name: &str, script: &str| {
        let program = kit.top.join(name);
        // Written by another process, so that no fork of this one holds it open.
        kit.outside(&format!("echo '#!/bin/sh\n{script}' > {program:?}"));
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        Srt::new(kit.host.clone(), Some(program)).open(kit.policy.clone()).await
    };
    let refusal = open("old", "echo 0.0.79").await.err().unwrap().to_string();
    assert!(refusal.contains("0.0.84 or later") && refusal.contains("npm install"), "{refusal}");
    for code in [0, 1] {
        let script =
            format!("[ $1 = --version ] && echo 0.1.0 && exit; echo no bwrap >&2; exit {code}");
        let ended = open(&format!("exits-{code}"), &script).await.unwrap().run(shell("true")).await;
        assert!(
            matches!(&ended, Err(Fault::Permanent(why)) if why.contains("no bwrap")),
            "{ended:?}"
        );
    }
}
