//! Anthropic's sandbox runtime: Seatbelt on macOS, and bubblewrap on Linux.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::Fault;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Engine, Job, Launch, Variables, ask, on_path, text, view::OutsideView};
use crate::isolation::{
    Host, Network, Policy, Runtime, View,
    account::{Account, LazyAccount, Links, SYSTEM},
    step::Step,
};

/// Older ones leave a worktree's `.git` writable, and let commands make user namespaces.
const OLDEST: [u32; 3] = [0, 0, 84];
const INSTALL: &str = "npm install --global @anthropic-ai/sandbox-runtime";

/// Where macOS keeps what is not the system.
const NOT_SYSTEM_ON_MACOS: &[&str] =
    &["/Users", "/Volumes", "/private/tmp", "/private/var/folders", "/private/var/root"];

/// What SRT lets every command write, and so share with other sandboxes.
const ALWAYS_WRITABLE: &str = "/tmp/claude";

/// Commands confined by SRT, 0.0.84 or later. Trees are copies, each at a path of its own.
///
/// A program that runs as root on Linux must have called [`init`](crate::init).
#[derive(Debug)]
pub struct Srt {
    account: Arc<LazyAccount>,
    named: Option<PathBuf>,
    found: OnceCell<Arc<Executable>>,
}

#[derive(Debug)]
struct Executable {
    path: PathBuf,
    version: String,
}

impl Srt {
    /// The runtime for this account, with the `executable`, or else the `srt` on its `PATH`.
    pub fn new(host: Host, executable: Option<PathBuf>) -> Self {
        Self {
            account: Arc::new(LazyAccount::new(host)),
            named: executable,
            found: OnceCell::new(),
        }
    }

    async fn executable(&self) -> Result<&Arc<Executable>, Fault> {
        let refused = |why: String| Fault::Permanent(format!("{why}. Install it:\n  {INSTALL}"));
        let find = async || {
            let account = self.account.get();
            let path = self.named.clone().or_else(|| on_path(account, "srt"));
            let path = path
                .ok_or_else(|| refused("the sandbox needs SRT, and no `srt` is on PATH".into()))?;
            let version = ask(&path, &["--version"], &account.environment(Network::Offline)).await;
            let version =
                version.map_err(|why| refused(format!("SRT at {path:?} does not run: {why}")))?;
            let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
            if numbers.len() < OLDEST.len() || numbers[..] < OLDEST[..] {
                return Err(refused(format!(
                    "the sandbox needs SRT 0.0.84 or later, and {path:?} is {version:?}"
                )));
            }
            Ok(Arc::new(Executable { path, version }))
        };
        self.found.get_or_try_init(find).await
    }
}

#[async_trait]
impl Runtime for Srt {
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault> {
        policy.settings.check_for_srt(cfg!(target_os = "macos")).map_err(Fault::Permanent)?;
        OutsideView::open(self.executable().await?.clone(), self.account.clone(), policy).await
    }

    async fn identity(&self) -> Result<String, Fault> {
        Ok(format!("srt {}", self.executable().await?.version))
    }

    fn places_trees(&self) -> bool {
        false
    }
}

impl Engine for Executable {
    fn is_container(&self) -> bool {
        false
    }

    fn program(&self) -> &Path {
        &self.path
    }

    fn environment(&self, account: &Account, policy: &Policy) -> Variables {
        account.environment_away_from_home(policy.network)
    }

    fn launch(&self, job: &Job<'_>) -> Result<Launch, Fault> {
        let Job { account, reach, control, .. } = job;
        let mut write = [&reach.write[..], std::slice::from_ref(&reach.home)].concat();
        let mut read = [&reach.read[..], &account.toolchains, &account.caches].concat();
        // Its own sockets and its own helpers are used from inside.
        let package = Links::default().follow(&self.path);
        read.extend(
            package.ancestors().find(|up| up.join("package.json").exists()).map(PathBuf::from),
        );
        let sockets = control.join("srt");
        fs::create_dir(&sockets).step("make a folder for SRT")?;
        read.push(sockets.clone());
        match (reach.hides_tree(), reach.writes_tree) {
            (true, _) => {}
            (false, true) => write.push(reach.tree.clone()),
            (false, false) => read.push(reach.tree.clone()),
        }
        let mut hidden = reach.hidden.clone();
        if cfg!(target_os = "linux") {
            // Each folder of the root becomes an empty one in memory, `/tmp` among them.
            hidden.push("/".into());
            read.extend(SYSTEM.iter().map(PathBuf::from));
        } else {
            hidden.extend(
                NOT_SYSTEM_ON_MACOS.iter().map(PathBuf::from).chain([account.home.clone()]),
            );
        }
        // What is named in both lists would be shown.
        let denied = &job.policy.settings.deny_read;
        read.retain(|path| {
            path.exists() && !hidden.contains(path) && !denied.iter().any(|it| path.starts_with(it))
        });
        // A link that is allowed shows all that it leads to.
        let links = account.links.0.keys().chain(reach.links.0.keys()).filter(|link| {
            let target = Links::default().follow(link);
            read.iter().chain(&write).any(|shown| target.starts_with(shown))
        });
        read.extend(links.cloned().collect::<Vec<_>>());

        let sealed = reach.sealed.iter().map(|path| reach.tree.join(path));
        let in_common = Path::new(ALWAYS_WRITABLE).canonicalize().ok();
        hidden.extend(in_common.clone());
        let argv = as_root(&job.argv, &mut read, &write)?;
        let mut settings = json!({
            "network": { "allowedDomains": [], "deniedDomains": [] },
            "filesystem": {
                "denyRead": literally(hidden),
                "allowRead": literally(read),
                "allowWrite": literally(write),
                "denyWrite": literally(sealed.chain(in_common)),
            },
        });
        for (key, port) in ["httpProxyPort", "socksProxyPort"].iter().zip(job.host_ports) {
            settings["network"][key] = (*port).into();
        }
        let file = control.join("srt.json");
        fs::write(&file, settings.to_string()).step("write SRT's settings")?;

        let mut env = account.environment(Network::Offline);
        // SRT looks for its programs there, and runs them unconfined.
        let path = std::env::split_paths(account.search_path());
        let path = path
            .filter(|it| it.is_absolute() && !Links::default().follow(it).starts_with(&reach.tree));
        env.insert("PATH".into(), Vec::from_iter(path.map(|it| text(&it))).join(":"));
        env.insert("TMPDIR".into(), text(&sockets));
        // Without `--`, SRT takes the shell's `-c` for its own.
        let arguments = ["-s".into(), text(&file), "--".into()].into_iter().chain(argv).collect();
        Ok(Launch { arguments, env, clean_up: Vec::new() })
    }
}

/// SRT reads a plain string as a pattern, and skips some patterns without a word.
fn literally(paths: impl IntoIterator<Item = PathBuf>) -> Vec<Value> {
    paths.into_iter().map(|path| json!({ "path": text(&path), "literal": true })).collect()
}

/// `argv`, with a further step for root, to whom SRT leaves its capabilities and `/proc/sys`.
#[cfg(target_os = "linux")]
fn as_root(
    argv: &[String],
    read: &mut Vec<PathBuf>,
    write: &[PathBuf],
) -> Result<Vec<String>, Fault> {
    if !rustix::process::geteuid().is_root() {
        return Ok(argv.to_vec());
    }
    let this = std::env::current_exe().step("find its launcher")?;
    let confined = crate::isolation::native::confined(&this, write, argv)?;
    read.push(this);
    Ok(confined)
}

#[cfg(not(target_os = "linux"))]
fn as_root(argv: &[String], _: &mut Vec<PathBuf>, _: &[PathBuf]) -> Result<Vec<String>, Fault> {
    Ok(argv.to_vec())
}
