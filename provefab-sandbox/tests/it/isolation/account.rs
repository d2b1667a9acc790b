//! Toolchains work with no settings, and bring nothing else of the home folder with them.

use provefab_sandbox::isolation::Network;

use super::{
    Kit,
    kit::{read, write},
};

/// How each tool lays out its files: the folder on `PATH`, the file that its program loads, and a
/// script that makes the rest. `program FILE` writes a program that prints the loaded file.
const LAYOUTS: &[(&str, &str, &str)] = &[
    (".cargo/bin", ".rustup/toolchains/stable/file", "program .cargo/bin/tool"),
    (".pyenv/shims", ".pyenv/versions/3/file", "program .pyenv/shims/tool"),
    ("conda/condabin", "conda/envs/a/file", "program conda/condabin/tool; mkdir conda/conda-meta"),
    (".nvm/versions/node/v1/bin", ".nvm/alias/default", "program .nvm/versions/node/v1/bin/tool"),
    (".volta/bin", ".volta/tools/file", "program .volta/bin/tool"),
    (".asdf/shims", ".asdf/installs/file", "program .asdf/shims/tool"),
    (
        ".local/share/mise/shims",
        ".local/share/mise/installs/file",
        "program .local/bin/mise; ln -s ~/.local/bin/mise $ENTRY/tool",
    ),
    ("sdk/go/bin", "sdk/go/src/file", "program sdk/go/bin/tool; mkdir -p sdk/go/pkg/tool"),
    (
        "brew/bin",
        "brew/opt/lib/file",
        "program brew/Cellar/a/1/bin/tool; ln -s ../Cellar/a/1/bin/tool brew/bin",
    ),
    (
        "node/bin",
        ".cache/node/corepack/file",
        "program node/lib/node_modules/corepack/tool; ln -s ../lib/node_modules/corepack/tool node/bin",
    ),
    (
        ".local/bin",
        "kit/node_modules/b/file",
        "program kit/node_modules/a/tool; ln -s ~/kit/node_modules/a/tool .local/bin",
    ),
    (
        ".local/bin",
        "tools/a/file",
        "program tools/a/bin/tool; touch tools/a/pyvenv.cfg; ln -s ~/tools/a/bin/tool .local/bin",
    ),
    (
        "project/.venv/bin",
        "python/lib/file",
        "program $ENTRY/tool; mkdir python/bin; echo \"home = $HOME/python/bin\" > project/.venv/pyvenv.cfg",
    ),
    (
        ".local/state/fnm/1/bin",
        ".local/share/fnm/v1/lib/file",
        "program .local/share/fnm/v1/bin/tool; rm -r .local/state/fnm/1; ln -s ~/.local/share/fnm/v1 .local/state/fnm/1",
    ),
    ("project/bin", "project/lib/file", "program project/bin/tool"),
];

pub async fn toolchains_on_the_path_work(mut kit: Kit) {
    for (entry, loaded, rest) in LAYOUTS {
        kit.set("PATH", format!("{}:/usr/bin:/bin", kit.home.join(entry).display()));
        kit.outside("cd && find . -mindepth 1 -maxdepth 1 ! -name '*tree' -exec rm -r {} +");
        write(kit.home.join(loaded), "loaded");
        for secret in [
            "notes",
            "project/.env",
            ".local/share/keyrings/key",
            "brew/var/data",
            ".cargo/credentials.toml",
            ".nvm/versions/node/v1/etc/npmrc",
        ] {
            write(
                kit.home.join(secret),
                if secret.contains("npmrc") && !entry.contains("nvm") { "" } else { "CANARY" },
            );
        }
        kit.outside(&format!(
            r#"set -e; cd; ENTRY={entry}; mkdir -p $ENTRY
            program() {{ mkdir -p "${{1%/*}}"; printf '#!/bin/sh\ncat ~/{loaded}' > "$1"; chmod +x "$1"; }}
            {rest}"#
        ));
        assert_eq!(kit.inside("tool").await, "loaded", "{entry}");
        kit.blocks("grep -rqs CANARY ~").await;
        kit.inside(&format!("echo changed > ~/{loaded}; true")).await;
        assert_eq!(read(kit.home.join(loaded)), "loaded", "{entry}");
    }
}

pub async fn a_wide_folder_on_the_path_shows_nothing(mut kit: Kit) {
    write(kit.home.join("notes"), "CANARY");
    write(kit.home.join("state/bin/tool"), "CANARY");
    kit.host.hidden.push(kit.home.join("state"));
    kit.set("PATH", format!("{0}:{0}/state/bin:/tmp:/:.::/usr/bin:/bin", kit.home.display()));
    kit.blocks("grep -rqs CANARY ~").await;
}

pub async fn mirrors_are_shown_without_their_tokens(mut kit: Kit) {
    write(
        kit.home.join(".npmrc"),
        "registry=https://npm.invalid/\n//npm.invalid/:_authToken=CANARY\n",
    );
    write(
        kit.home.join(".cargo/config.toml"),
        "[registries.a]\nindex = 'https://cargo.invalid/'\ntoken = 'CANARY'\n",
    );
    write(kit.top.join("authority.pem"), "trusted\n");
    kit.set("SSL_CERT_FILE", kit.top.join("authority.pem").display().to_string());
    kit.set("PIP_INDEX_URL", "https://maintainer:LOGIN@pip.invalid/");
    let script = r#"cat ~/.npmrc ~/.cargo/config.toml "$SSL_CERT_FILE"; echo $PIP_INDEX_URL"#;
    assert!(kit.outside(script).contains("CANARY"));
    for (network, pip) in
        [(Network::Offline, "//pip.invalid"), (Network::Setup, ":[redacted]@pip.invalid")]
    {
        kit.policy.network = network;
        let shown = kit.inside(script).await;
        let expected = ["npm.invalid", "cargo.invalid", "trusted", pip];
        assert!(
            expected.iter().all(|part| shown.contains(part)) && !shown.contains("CANARY"),
            "{shown}"
        );
    }
}
