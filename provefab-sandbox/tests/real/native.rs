//! This account's own toolchains in the native sandbox: what set-up installs through the proxy is
//! there for a later view that has no network.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use provefab_core::ports::sandbox::Command;
use provefab_sandbox::isolation::{Host, Layers, Native, Network, Policy, Runtime};

async fn installs_then_works_offline(setup: &str, gate: &str) {
    let folder = tempfile::tempdir().unwrap();
    let native = Native::new(Host::new(std::env::vars_os()));
    let policy = |layers: &dyn Fn(&str) -> Layers| Policy {
        caches: layers("caches"),
        scratch: Some(folder.path().join("scratch")),
        ..Policy::layered(layers("files"))
    };
    let kept = policy(&|name| Layers { lower: Vec::new(), upper: Some(folder.path().join(name)) });
    let warm = policy(&|name| Layers { lower: vec![folder.path().join(name)], upper: None });

    for (policy, script) in [(Policy { network: Network::Setup, ..kept }, setup), (warm, gate)] {
        let view = native.open(policy).await.unwrap();
        let finished = view.run(Command::shell(script, Duration::from_secs(600))).await.unwrap();
        assert!(finished.exit.passed(), "{script}\n{}", finished.excerpt.raw());
        assert_eq!(view.hosts_used().is_empty(), script == gate);
    }
}

#[tokio::test]
async fn cargo() {
    let setup = r#"cargo init --lib --name sample --vcs none && cargo add itoa@=1.0.1 && cargo fetch &&
        echo '#[test] fn one() { assert_eq!(itoa::Buffer::new().format(1), "1") }' > src/lib.rs"#;
    installs_then_works_offline(setup, "cargo test --lib | grep '1 passed'").await;
}

#[tokio::test]
async fn python() {
    let setup = "python3 -m venv .venv && .venv/bin/pip install --no-cache-dir six==1.16.0";
    let gate = ".venv/bin/python -c 'import multiprocessing, pty, six
pty.openpty()
assert multiprocessing.get_context(\"forkserver\").Pool(2).map(abs, [-1]) == [1]'";
    installs_then_works_offline(setup, gate).await;
}

#[tokio::test]
async fn npm() {
    let setup = "npm init -y && npm install --prefer-online --omit-lockfile-registry-resolved=false ms@2.1.3";
    let gate = r#"rm -r node_modules && npm ci --offline && node -e '
        const server = require("http").createServer((_, to) => to.end("1s")).listen(0, async () => {
            const answer = await fetch(`http://localhost:${server.address().port}`);
            process.exit(require("ms")(await answer.text()) === 1000 ? 0 : 1);
        })'"#;
    installs_then_works_offline(setup, gate).await;
}
