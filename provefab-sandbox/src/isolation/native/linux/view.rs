//! An open view: its holder process, and what each of its commands starts from.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::{self, Child, Stdio},
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Finished, Sandbox},
};
use rustix::net::RecvFlags;
use secrecy::ExposeSecret;

use super::{
    launcher,
    layout::Layout,
    plan::CommandPlan,
    run::{self, Running},
    step::Step,
    wire::{self, Channel, Message},
};
use crate::isolation::{
    Network, Policy, View,
    account::Account,
    output::Redactor,
    proxy::{HostsUsed, Proxy, Rules, Upstreams},
};

pub struct NativeView {
    holder: Arc<Holder>,
    layout: Layout,
    env: BTreeMap<String, String>,
    loopback: bool,
    rules: Rules,
    /// The passwords in the addresses of the user's mirrors.
    mirror_logins: Vec<String>,
    upstreams: Arc<Upstreams>,
    used: Arc<HostsUsed>,
}

impl NativeView {
    pub async fn open(account: Arc<Account>, policy: Policy) -> Result<Self, Fault> {
        blocking(move || {
            let layout = Layout::new(&account, &policy)?;
            let mut env = account.environment(policy.network);
            env.extend(policy.env);
            env.insert("CI".into(), "true".into());
            let mirrors = (policy.network == Network::Setup).then(|| account.mirrors(&env));
            let logins =
                mirrors.iter().flatten().map(|url| url.password().unwrap_or(url.username()));
            Ok(Self {
                holder: Arc::new(Holder::start(&account, &layout)?),
                layout,
                env,
                loopback: policy.settings.allow_local_network,
                mirror_logins: logins.map(String::from).collect(),
                rules: mirrors.as_deref().map(Rules::open).unwrap_or_default(),
                upstreams: Arc::new(Upstreams::of(&account.host.env)),
                used: Arc::default(),
            })
        })
        .await
    }

    fn start(&self, command: &Command, streams: [impl AsFd; 3]) -> Result<Running, Fault> {
        let mut rules = self.rules.clone();
        command.hosts.iter().try_for_each(|host| rules.allow(host))?;
        let proxy = Proxy { rules, upstreams: self.upstreams.clone(), used: self.used.clone() };

        let mut env = self.env.clone();
        env.extend(proxy.variables());
        env.extend(command.env.clone());
        env.extend(
            command
                .secret_env
                .iter()
                .map(|(name, value)| (name.clone(), value.expose_secret().into())),
        );
        env.insert("PWD".into(), self.layout.root.to_string_lossy().into());
        let listen = Vec::from_iter(proxy.addresses());
        let plan = CommandPlan {
            places: self.layout.places(command)?,
            argv: command.argv.clone(),
            env,
            folder: self.layout.root.clone(),
            loopback: self.loopback || !listen.is_empty(),
            listen,
        };
        Running::start(&self.holder.control, &plan, streams, proxy, command.timeout)
    }
}

#[async_trait]
impl Sandbox for NativeView {
    fn root(&self) -> PathBuf {
        self.layout.root.clone()
    }

    async fn run(&self, command: Command) -> Result<Finished, Fault> {
        let secrets = command.secret_env.values().map(ExposeSecret::expose_secret);
        let redactor = Redactor::new(secrets.chain(self.mirror_logins.iter().map(String::as_str)))?;
        run::captured(&command, redactor, |streams| self.start(&command, streams)).await
    }
}

#[async_trait]
impl View for NativeView {
    async fn run_attached(&self, command: Command) -> Result<Exit, Fault> {
        use rustix::stdio::{stderr, stdin, stdout};
        self.start(&command, [stdin(), stdout(), stderr()])?.wait().await
    }

    fn hosts_used(&self) -> BTreeSet<String> {
        self.used.list()
    }

    async fn close(&self) -> Result<(), Fault> {
        let holder = self.holder.clone();
        blocking(move || holder.close()).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.step("finish its work")?
}

/// The process that owns a view's mounts.
struct Holder {
    control: Channel,
    process: Mutex<Option<Child>>,
}

impl Holder {
    fn start(account: &Account, layout: &Layout) -> Result<Self, Fault> {
        launcher::require_init()?;
        let (control, theirs) = Channel::pair().step("open a socket")?;
        // This path is the running program, even after its file has been replaced.
        let process = process::Command::new("/proc/self/exe")
            .arg0(launcher::NAME)
            .env_clear()
            .env(launcher::MARK, "1")
            .envs(account.host.env.get_key_value("LD_LIBRARY_PATH"))
            .current_dir("/")
            .process_group(0)
            .stdin(theirs.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step("start its launcher")?;
        let holder = Self { control, process: Mutex::new(Some(process)) };

        let plan = wire::pack(&layout.view).step("write its plan")?;
        let sent = holder.control.send(&Message::Open, &[plan.as_fd()]);
        match sent.and_then(|()| holder.control.receive(RecvFlags::empty())) {
            Ok(Some((Message::Ready, _))) => Ok(holder),
            Ok(Some((Message::Failed(fault), _))) => Err(fault),
            _ => Err(Fault::Transient("the sandbox's launcher ended before it was ready".into())),
        }
    }

    fn close(&self) -> Result<(), Fault> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(mut process) = process.take() else { return Ok(()) };
        let outcome = self.control.finish();
        match process.wait().step("wait for its launcher")? {
            status if status.success() => outcome,
            status => Err(Fault::Transient(format!("the sandbox's launcher broke off ({status})"))),
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if let Err(fault) = self.close() {
            tracing::warn!(%fault, "a view did not close cleanly");
        }
    }
}
