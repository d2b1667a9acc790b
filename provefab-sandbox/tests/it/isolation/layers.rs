//! Copy-on-write trees and caches.

use provefab_core::ports::sandbox::Command;
use provefab_sandbox::isolation::{Layers, Policy, TREE};

use super::{
    Kit,
    kit::{list, passes, read, shell, write},
};

fn layers(kit: &Kit, lower: &[&str], upper: Option<&str>) -> Layers {
    let folder = |name: &str| kit.top.join(format!("layer:{name}"));
    Layers { lower: lower.iter().map(|name| folder(name)).collect(), upper: upper.map(folder) }
}

fn use_layers(kit: &mut Kit, lower: &[&str], upper: Option<&str>) {
    let scratch = Some(kit.top.join("scratch"));
    kit.policy = Policy { scratch, ..Policy::layered(layers(kit, lower, upper)) };
}

pub async fn a_throwaway_view_changes_no_layer(mut kit: Kit) {
    for (file, text) in
        [("base/a", "base"), ("base/b", "base"), ("base/gone/c", ""), ("warm/a", "warm")]
    {
        write(kit.top.join(format!("layer:{file}")), text);
    }
    use_layers(&mut kit, &["warm", "base"], None);
    kit.policy.removed = vec!["gone".into(), "never/there".into()];
    kit.policy.settings.protected_paths = vec!["b".into()];
    for scratch in [kit.policy.scratch.clone(), None] {
        kit.policy.scratch = scratch;
        let view = kit.open().await;
        assert_eq!(
            passes(&*view, shell("pwd; cat *; echo new > a; ! rm b 2>&-")).await,
            format!("{TREE}\nwarmbase")
        );
        assert_eq!(passes(&*view, shell("cat a")).await, "new\n");
    }
    assert_eq!(read(kit.top.join("layer:warm/a")), "warm");
    assert_eq!(list(&kit.top.join("layer:base")), ["a", "b", "gone"]);
    assert_eq!(list(&kit.top.join("scratch")), [""; 0]);
}

pub async fn siblings_share_a_checkout(mut kit: Kit) {
    write(kit.top.join("layer:warm/target/built"), "warm");
    write(kit.top.join("layer:checkout/src/file"), "old");
    use_layers(&mut kit, &["warm"], Some("checkout"));
    let view = kit.open().await;
    let reader = shell(
        "cat src/file; touch seen /tmp/own; until test -e moved; do sleep 0.01; done; cat moved/file",
    );
    let writer = shell(
        "until test -e seen; do sleep 0.01; done; cat target/built > src/file; mv src moved; test ! -e /tmp/own",
    );
    let (seen, _) = tokio::join!(passes(&*view, reader), passes(&*view, writer));
    assert_eq!(seen, "oldwarm");
    view.close().await.unwrap();
    assert_eq!(list(&kit.top.join("layer:checkout")), ["moved", "seen"]);
}

pub async fn captured_writes_warm_later_views(mut kit: Kit) {
    write(kit.top.join("layer:base/source"), "");
    write(kit.home.join(".cargo/registry/old"), "host ");
    use_layers(&mut kit, &["base"], Some("files"));
    kit.policy.caches = layers(&kit, &[], Some("caches"));
    kit.inside("mkdir -p ~/.cache/uv; for file in built ~/.cargo/registry/new ~/.cache/uv/new; do printf 'warm ' > \"$file\"; done").await;
    assert_eq!(list(&kit.top.join("layer:files")), ["built"]);
    assert_eq!(list(&kit.home.join(".cargo/registry")), ["old"]);

    use_layers(&mut kit, &["files", "base"], None);
    kit.policy.caches = layers(&kit, &["caches"], None);
    let script = "cat built ~/.cargo/registry/* ~/.cache/uv/new && rm built ~/.cargo/registry/* ~/.cache/uv/new";
    assert_eq!(kit.inside(script).await, "warm warm host warm ");
    // A cache that the host gains later does not cover the layer's.
    write(kit.home.join(".cache/uv/other"), "");
    assert_eq!(kit.inside(script).await, "warm warm host warm ");
}

pub async fn a_command_with_hosts_runs_nothing_that_a_sibling_cached(kit: Kit) {
    write(kit.home.join(".cargo/bin/tool"), "host");
    let view = kit.open().await;
    passes(&*view, shell("printf planted > ~/.cargo/bin/tool; touch ~/.profile")).await;
    let look = shell("cat ~/.cargo/bin/tool; ls ~/.profile 2>&- | wc -l; touch ~/own");
    assert_eq!(passes(&*view, look.clone()).await, "planted1\n");
    assert_eq!(
        passes(&*view, Command { hosts: vec!["model.invalid".into()], ..look }).await,
        "host0\n"
    );
}

pub async fn an_upper_folder_on_another_file_system_is_kept(mut kit: Kit) {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    write(kit.top.join("layer:base/deleted"), "");
    write(kit.top.join("layer:checkout/src/file"), "old");
    kit.outside("touch -d @1000000000 ../../layer:checkout/src/file");
    use_layers(&mut kit, &["base"], Some("checkout"));
    kit.policy.scratch = Some(elsewhere.path().into());
    kit.inside("mv src moved && ln -s moved/file link && rm deleted").await;
    assert_eq!(
        kit.inside("stat -c %Y moved/file; cat link; test ! -e src").await,
        "1000000000\nold"
    );
    assert_eq!(read(kit.top.join("layer:checkout/link")), "old");
}

pub async fn deleted_paths_stay_deleted(mut kit: Kit) {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    for file in
        ["kept", "file", "folder/file", "deep/file", "deep/kept", "anew/old", "anew/inner/old"]
    {
        write(kit.top.join("layer:base").join(file), "");
    }
    // With its scratch elsewhere, an upper folder is held in memory.
    for (upper, scratch) in [("near", kit.top.join("scratch")), ("far", elsewhere.path().into())] {
        use_layers(&mut kit, &["base"], Some(upper));
        kit.policy.scratch = Some(scratch);
        kit.inside("rm -r file folder deep/file anew && mkdir -p anew/inner && touch anew/new")
            .await;
        let left = ". ./anew ./anew/inner ./anew/new ./deep ./deep/kept ./kept\n";
        assert_eq!(kit.inside("echo $(find . | sort)").await, left, "{upper}, on top");
        use_layers(&mut kit, &[upper, "base"], None);
        assert_eq!(kit.inside("echo $(find . | sort)").await, left, "{upper}, beneath");
    }
}

pub async fn what_a_dead_view_left_is_cleared(mut kit: Kit) {
    use_layers(&mut kit, &[], None);
    let alive = kit.open().await;
    passes(&*alive, shell("touch file")).await;
    kit.outside("cd ../../scratch && mkdir -p other .provefab-view-dead/work/inner && chmod 0 .provefab-view-dead/work");
    kit.inside("true").await;
    passes(&*alive, shell("rm file && touch other")).await;
    drop(alive);
    assert_eq!(list(&kit.top.join("scratch")), ["other"]);
}

pub async fn layers_that_make_no_tree_are_refused(mut kit: Kit) {
    write(kit.top.join("layer:base/inner/file"), "");
    use_layers(&mut kit, &["base", "missing"], None);
    assert!(kit.refusal().await.contains("layer:missing"));
    use_layers(&mut kit, &["base", "base/inner"], None);
    assert!(kit.refusal().await.contains("lies in another"));
    use_layers(&mut kit, &["base"], None);
    kit.policy.removed = vec!["../file".into()];
    assert!(kit.refusal().await.contains("cannot be removed"));
}
