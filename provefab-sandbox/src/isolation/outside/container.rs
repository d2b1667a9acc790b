//! Podman or Docker: a container without a network for each command.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::Fault;
use rustix::process::{getegid, geteuid};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    Engine, Job, Launch, Variables, ask, on_path, process::START, text, view::OutsideView,
};
use crate::isolation::{
    Host, Policy, Runtime, View,
    account::{Account, LazyAccount, Links},
    protection,
    step::Step,
};

const HOME: &str = "/provefab/home";

/// Both engines would pass on the user's own proxy, with its login.
const PROXY_VARIABLES: &[&str] =
    &["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];

/// The programs in these folders are the image's, whatever a command asks to have shown.
const SYSTEM_PROGRAMS: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Commands in containers of one image, through Podman or else Docker. Trees are copies.
///
/// The image supplies the toolchains. It needs `/bin/sh`, and `perl` for commands with a network.
#[derive(Debug)]
pub struct Container {
    account: Arc<LazyAccount>,
    image: String,
    found: OnceCell<Arc<Client>>,
}

/// An engine that answers and has the image.
#[derive(Debug)]
struct Client {
    program: PathBuf,
    digest: String,
    /// Who commands run as, so that their files are the user's own.
    user: String,
    memory_bytes: u64,
    limits_memory: bool,
    limits_processes: bool,
}

impl Container {
    /// The runtime for this account. The `image` is pulled if it is missing, and from then on used
    /// by its digest.
    pub fn new(host: Host, image: impl Into<String>) -> Self {
        Self {
            account: Arc::new(LazyAccount::new(host)),
            image: image.into(),
            found: OnceCell::new(),
        }
    }

    async fn client(&self) -> Result<&Arc<Client>, Fault> {
        let find = async || Client::find(self.account.get(), &self.image).await.map(Arc::new);
        self.found.get_or_try_init(find).await
    }
}

#[async_trait]
impl Runtime for Container {
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault> {
        let settings = &policy.settings;
        settings.check_for_containers().map_err(Fault::Permanent)?;
        let client = self.client().await?.clone();
        let unkept = [
            ("max_memory", settings.max_memory.is_some() && !client.limits_memory),
            ("max_processes", settings.max_processes.is_some() && !client.limits_processes),
        ];
        if let Some((key, _)) = unkept.iter().find(|(_, unkept)| *unkept) {
            return Err(Fault::Permanent(format!(
                "{:?} has no control group with which to keep `{key}`: delegate one to this \
                 account, or remove that key",
                client.program
            )));
        }
        OutsideView::open(client, self.account.clone(), policy).await
    }

    async fn identity(&self) -> Result<String, Fault> {
        Ok(format!("container {}", self.client().await?.digest))
    }

    fn places_trees(&self) -> bool {
        true
    }
}

impl Client {
    async fn find(account: &Account, image: &str) -> Result<Self, Fault> {
        let program = on_path(account, "podman").or_else(|| on_path(account, "docker"));
        let program = program.ok_or(Fault::Permanent(
            "the `container` runtime needs Podman or Docker, and neither is on PATH: install one"
                .into(),
        ))?;
        let ask = async |arguments: &[&str]| ask(&program, arguments, &account.host.env).await;
        let info = ask(&["info", "--format", "{{json .}}"]).await;
        let info = info.and_then(|info| serde_json::from_str(&info).map_err(|it| it.to_string()));
        let info: Value = info.map_err(|why| {
            Fault::Permanent(format!(
                "{program:?} does not answer: {why}\nStart it, and check with its `info` command"
            ))
        })?;
        let inspect = ["image", "inspect", "--format", "{{.Id}}", "--", image];
        let id = match ask(&inspect).await {
            Err(_) => match ask(&["pull", "--quiet", "--", image]).await {
                Ok(_) => ask(&inspect).await,
                failed => failed,
            },
            found => found,
        };
        let id = id.map_err(|why| {
            Fault::Permanent(format!(
                "the image {image:?} is missing, and could not be pulled: {why}"
            ))
        })?;

        // Podman describes itself under `host`, and Docker at the top.
        let host = &info["host"];
        let has =
            |list: &Value, item: &str| list.as_array().is_some_and(|it| it.contains(&item.into()));
        let rootless =
            host["security"]["rootless"] == true || has(&info["SecurityOptions"], "name=rootless");
        let controls = |name| has(&host["cgroupControllers"], name);
        Ok(Self {
            digest: format!("sha256:{}", id.trim_start_matches("sha256:")),
            // In a rootless engine's namespace, root is the user.
            user: if rootless {
                "0:0".into()
            } else {
                format!("{}:{}", geteuid().as_raw(), getegid().as_raw())
            },
            memory_bytes: host["memTotal"]
                .as_u64()
                .or(info["MemTotal"].as_u64())
                .unwrap_or_default(),
            limits_memory: controls("memory") || info["MemoryLimit"] == true,
            limits_processes: controls("pids") || info["PidsLimit"] == true,
            program,
        })
    }
}

impl Engine for Client {
    fn is_container(&self) -> bool {
        true
    }

    fn program(&self) -> &Path {
        &self.program
    }

    fn environment(&self, account: &Account, policy: &Policy) -> Variables {
        let mut env = account.environment_in_an_image(policy.network);
        env.insert("HOME".into(), HOME.into());
        // Images put these in their own folders, which are read-only here.
        env.insert("CARGO_HOME".into(), format!("{HOME}/.cargo"));
        env.insert("GOPATH".into(), format!("{HOME}/go"));
        env
    }

    fn launch(&self, job: &Job<'_>) -> Result<Launch, Fault> {
        let name = text(job.control.file_name().map_or(job.control, Path::new));
        let fixed = "run --interactive --pull=never --network=none --read-only --cap-drop=ALL \
            --security-opt=no-new-privileges --security-opt=label=disable --ipc=private \
            --log-driver=none --stop-timeout=0 --no-healthcheck --workdir=/";
        let mut arguments: Vec<_> = fixed.split_whitespace().map(String::from).collect();
        arguments.extend([
            format!("--name={name}"),
            format!("--user={}", self.user),
            format!("--env={START}"),
        ]);
        let proxies =
            PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]);
        arguments.extend(proxies.map(|name| format!("--env={name}=")));
        let temporary = ["/tmp", "/var/tmp", "/run"];
        arguments
            .extend(temporary.map(|at| format!("--tmpfs={at}:rw,exec,nosuid,nodev,mode=1777")));
        if self.limits_memory {
            let bytes = job.policy.settings.memory_limit(self.memory_bytes);
            arguments.extend([format!("--memory={bytes}"), format!("--memory-swap={bytes}")]);
        }
        if self.limits_processes {
            arguments.push(format!("--pids-limit={}", job.policy.settings.process_limit()));
        }
        for (at, (from, writable)) in mounts(job)? {
            let field = |key, path: &Path| format!("\"{key}={}\"", text(path).replace('"', "\"\""));
            let mode = if writable { "" } else { ",readonly" };
            arguments.push(format!(
                "--mount=type=bind,{},{}{mode}",
                field("source", &from),
                field("target", &at)
            ));
        }
        arguments.extend([format!("--entrypoint={}", job.argv[0]), self.digest.clone()]);
        arguments.extend_from_slice(&job.argv[1..]);
        let clean_up =
            [&text(&self.program), "rm", "--force", "--volumes", &name].map(String::from).into();
        Ok(Launch { arguments, env: job.account.host.env.clone(), clean_up })
    }
}

/// For each place in the container, the host's path and whether it is writable.
fn mounts(
    Job { account, reach, control, .. }: &Job<'_>,
) -> Result<BTreeMap<PathBuf, (PathBuf, bool)>, Fault> {
    let read = reach.read.iter().cloned().chain(account.certificates_and_local_mirrors());
    let read = read.filter(|path| !SYSTEM_PROGRAMS.iter().any(|up| path.starts_with(up)));
    let own_place =
        read.map(|it| (it, false)).chain(reach.write.iter().map(|it| (it.clone(), true)));
    let mut mounts: BTreeMap<_, _> =
        own_place.map(|(at, writable)| (at.clone(), (at, writable))).collect();
    for link in reach.links.0.keys().filter(|link| !link.starts_with(&reach.root)) {
        let in_sight = mounts.keys().any(|shown| link.starts_with(shown));
        let target = mounts.get(&Links::default().follow(link)).filter(|_| !in_sight).cloned();
        mounts.extend(target.map(|target| (link.clone(), target)));
    }
    mounts.insert(HOME.into(), (reach.home.clone(), true));
    mounts.insert(reach.root.clone(), (reach.tree.clone(), reach.writes_tree));

    let mut hidden = reach.hidden.clone();
    hidden.retain(|path| mounts.keys().any(|shown| path.starts_with(shown)));
    hidden.sort();
    hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    if reach.writes_tree && !reach.hides_tree() {
        // A mount point cannot be renamed.
        let fixed = hidden.iter().filter_map(|path| path.strip_prefix(&reach.root).ok());
        let pinned = protection::pinned(fixed.chain(reach.sealed.iter().map(PathBuf::as_path)));
        for path in pinned.iter().chain(&reach.sealed) {
            let at = reach.root.join(path);
            if !hidden.iter().any(|hidden| at.starts_with(hidden)) {
                let writable = !reach.sealed.iter().any(|sealed| path.starts_with(sealed));
                mounts.insert(at, (reach.tree.join(path), writable));
            }
        }
    }
    for (index, at) in hidden.into_iter().enumerate() {
        let (empty, is_folder) =
            (control.join(format!("empty-{index}")), reach.on_host(&at).is_dir());
        if is_folder { fs::create_dir(&empty) } else { fs::write(&empty, "") }
            .step(format_args!("hide {at:?}"))?;
        // The engine may have to make mount points in it.
        mounts.insert(at, (empty, is_folder));
    }
    Ok(mounts)
}
