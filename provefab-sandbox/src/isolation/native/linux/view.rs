//! An open view: its holder process, and what each of its commands starts from.

use std::{
    collections::BTreeSet,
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

use super::{
    launcher,
    layout::Layout,
    plan::{CommandPlan, Limits, ViewPlan},
    run::Running,
    wire::{self, Channel, Message},
};
use crate::{
    disk::blocking,
    isolation::{Host, Policy, View, account::LazyAccount, output, start::Start, step::Step},
};

/// Holders that have done their work, while the kernel takes their namespaces down. That takes
/// longer than the rest of a view, so they are reaped later, when another one closes.
static LEAVING: Mutex<Vec<Child>> = Mutex::new(Vec::new());

pub struct NativeView {
    holder: Arc<Holder>,
    layout: Layout,
    start: Start,
    loopback: bool,
    limits: Limits,
}

impl NativeView {
    pub async fn open(account: Arc<LazyAccount>, policy: Policy) -> Result<Self, Fault> {
        blocking(move || {
            // It loads and makes its namespaces while this thread works out its plan.
            let mut holder = Holder::start(&account.host)?;
            let account = account.get();
            let layout = Layout::new(account, &policy)?;
            holder.open(&layout.view)?;
            let memory = rustix::system::sysinfo();
            #[allow(clippy::unnecessary_cast, reason = "its width depends on the target")]
            let installed = memory.totalram as u64 * u64::from(memory.mem_unit);
            Ok(Self {
                holder: Arc::new(holder),
                layout,
                start: Start::new(account, &policy, account.environment(policy.network)),
                loopback: policy.settings.allow_local_network.unwrap_or(true),
                limits: Limits {
                    memory_bytes: policy.settings.memory_limit(installed),
                    processes: policy.settings.process_limit(),
                },
            })
        })
        .await
    }

    fn start(&self, command: &Command, streams: [impl AsFd; 3]) -> Result<Running, Fault> {
        let proxy = self.start.proxy(command)?;
        let mut env = self.start.env(command, proxy.address());
        env.insert("PWD".into(), self.layout.root.to_string_lossy().into());
        let listen = Vec::from_iter(proxy.addresses());
        let plan = CommandPlan {
            places: self.layout.places(command)?,
            argv: command.argv.clone(),
            env,
            folder: self.layout.root.clone(),
            loopback: self.loopback || !listen.is_empty(),
            listen,
            limits: self.limits,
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
        let start = |streams| self.start(&command, streams).map(Running::wait);
        output::captured(&command, self.start.redactor(&command)?, start).await
    }
}

#[async_trait]
impl View for NativeView {
    async fn run_attached(&self, command: Command) -> Result<Exit, Fault> {
        use rustix::stdio::{stderr, stdin, stdout};
        self.start(&command, [stdin(), stdout(), stderr()])?.wait().await
    }

    fn hosts_used(&self) -> BTreeSet<String> {
        self.start.hosts_used()
    }

    async fn close(&self) -> Result<(), Fault> {
        let holder = self.holder.clone();
        blocking(move || holder.close(true)).await
    }
}

/// The process that owns a view's mounts.
struct Holder {
    control: Channel,
    process: Mutex<Option<Child>>,
    /// Whether it has folders to save or remove when it closes.
    uses_disk: bool,
}

impl Holder {
    fn start(host: &Host) -> Result<Self, Fault> {
        launcher::require_init()?;
        let (control, theirs) = Channel::pair().step("open a socket")?;
        // This path is the running program, even after its file has been replaced.
        let process = process::Command::new("/proc/self/exe")
            .arg0(launcher::NAME)
            .env_clear()
            .env(launcher::MARK, "1")
            .envs(host.env.get_key_value("LD_LIBRARY_PATH"))
            .current_dir("/")
            .process_group(0)
            .stdin(theirs.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step("start its launcher")?;
        Ok(Self { control, process: Mutex::new(Some(process)), uses_disk: false })
    }

    fn open(&mut self, plan: &ViewPlan) -> Result<(), Fault> {
        self.uses_disk = plan.scratch.is_some();
        let plan = wire::pack(plan).step("write its plan")?;
        let sent = self.control.send(&Message::Open, &[plan.as_fd()]);
        match sent.and_then(|()| self.control.receive(RecvFlags::empty())) {
            Ok(Some((Message::Ready, _))) => Ok(()),
            Ok(Some((Message::Failed(fault), _))) => Err(fault),
            _ => Err(Fault::Transient("the sandbox's launcher ended before it was ready".into())),
        }
    }

    fn close(&self, wait: bool) -> Result<(), Fault> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(process) = process.take() else { return Ok(()) };
        self.control.hang_up();
        let outcome = if wait { self.control.finish() } else { Ok(()) };
        let mut leaving = LEAVING.lock().unwrap_or_else(PoisonError::into_inner);
        leaving.push(process);
        leaving.retain_mut(|holder| matches!(holder.try_wait(), Ok(None)));
        outcome
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // No command is running: each borrows its view.
        if let Err(fault) = self.close(self.uses_disk) {
            tracing::warn!(%fault, "a view did not close cleanly");
        }
    }
}
