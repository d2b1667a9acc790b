//! An open view of an outside runtime: it runs each command through the engine.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::{fd::OwnedFd, unix::net::UnixListener},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Finished, Sandbox},
};
use tokio::{sync::RwLock, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Engine, Job,
    ground::{Ground, Reach},
    process::{self, Control, Ending, Keeper},
    text,
};
use crate::{
    disk::blocking,
    isolation::{Policy, View, account::LazyAccount, output, start::Start, step::Step},
};

/// Where SRT on Linux shows the proxy that it is given.
const SRT_PROXY_PORT: u16 = 3128;

pub struct OutsideView {
    engine: Arc<dyn Engine>,
    account: Arc<LazyAccount>,
    ground: Arc<Ground>,
    start: Start,
    closing: CancellationToken,
    /// Each running command holds it for reading.
    running: RwLock<()>,
}

/// A command's way to its proxy, which is served until this is dropped.
#[derive(Default)]
struct Door {
    _server: JoinSet<()>,
    /// Where the command finds the proxy.
    proxy: Option<SocketAddr>,
    /// The arguments of the relay: the proxy's socket or port, and the ports to listen on.
    relay: [String; 2],
    host_ports: Vec<u16>,
}

impl OutsideView {
    pub async fn open(
        engine: Arc<dyn Engine>,
        account: Arc<LazyAccount>,
        policy: Policy,
    ) -> Result<Arc<dyn View>, Fault> {
        blocking(move || {
            let ground = Arc::new(Ground::new(&*engine, account.get(), policy)?);
            let env = engine.environment(account.get(), &ground.policy);
            let start = Start::new(account.get(), &ground.policy, env);
            let (closing, running) = Default::default();
            Ok(Arc::new(Self { engine, account, ground, start, closing, running }) as _)
        })
        .await
    }

    /// With `merged`, the command writes both of its output streams to the first.
    async fn follow(
        &self,
        command: &Command,
        streams: [Stdio; 3],
        merged: bool,
    ) -> Result<Ending, Fault> {
        let _running = self.running.read().await;
        if self.closing.is_cancelled() {
            return Err(Fault::Transient("the sandbox is closed, and starts no command".into()));
        }
        if command.argv.is_empty() {
            return Err(Fault::Permanent("the sandbox was given an empty command".into()));
        }
        let (ground, account, asked) = (self.ground.clone(), self.account.clone(), command.clone());
        let (mut reach, _home) = blocking(move || ground.reach(account.get(), &asked)).await?;
        let control = Control::new()?;
        reach.write.push(control.shared());
        let door = self.door(command, &control)?;

        let job = Job {
            account: self.account.get(),
            policy: &self.ground.policy,
            reach: &reach,
            control: control.path(),
            host_ports: &door.host_ports,
            argv: self.entry(command, &reach, &control, &door),
        };
        // An engine carries the two streams apart, and would change the order of their lines.
        let start = self.exports(command, &reach, &control, &door)?
            + if merged { "exec 2>&1\n" } else { "" };
        let launch = self.engine.launch(&job)?;
        let (keeper, mut engine) =
            Keeper::start(self.engine.program(), &launch, &control, &start, streams)?;
        let ending = tokio::select! {
            status = engine.wait() => control.ending(status.step("follow its command")?),
            () = sleep(command.timeout) => Ending::Ran(Exit::TimedOut),
            () = self.closing.cancelled() => Ending::BrokeOff,
        };
        blocking(move || {
            drop(keeper);
            Ok(ending)
        })
        .await
    }

    fn entry(
        &self,
        command: &Command,
        reach: &Reach,
        control: &Control,
        door: &Door,
    ) -> Vec<String> {
        let contained = self.engine.is_container();
        let folder = if reach.hides_tree() && !contained { &reach.home } else { &reach.root };
        let report = text(&control.shared().join("report"));
        let script = ["/bin/sh", "-c", include_str!("enter.sh"), "provefab", &report];
        let rest = [if contained { "yes" } else { "" }, &text(folder), include_str!("relay.pl")];
        let own = script.into_iter().chain(rest).map(String::from).chain(door.relay.clone());
        own.chain(command.argv.clone()).collect()
    }

    fn exports(
        &self,
        command: &Command,
        reach: &Reach,
        control: &Control,
        door: &Door,
    ) -> Result<String, Fault> {
        let mut own = BTreeMap::new();
        if !self.engine.is_container() {
            own.insert("HOME".into(), text(&reach.home));
            if !cfg!(target_os = "linux") {
                // There is no private `/tmp`, and no loopback but by way of the proxy.
                own.insert("TMPDIR".into(), text(&control.shared()));
                own.extend(["no_proxy", "NO_PROXY"].map(|name| (name.into(), String::new())));
            }
        }
        own.retain(|name, _| !command.env.contains_key(name));
        let mut env = self.start.env(command, door.proxy);
        env.extend(own);
        process::exports(&env)
    }

    fn door(&self, command: &Command, control: &Control) -> Result<Door, Fault> {
        let proxy = Arc::new(self.start.proxy(command)?);
        let forwards = proxy.rules.forwards().map(|target| (target.port, target.host.to_string()));
        let forwards: BTreeMap<_, _> = forwards.collect();
        if proxy.address().is_none() && forwards.is_empty() {
            return Ok(Door::default());
        }
        let mut ports =
            Vec::from_iter(forwards.iter().map(|(port, host)| format!("{port}={host}")));
        if self.engine.is_container() {
            let socket = control.shared().join("proxy");
            let server = UnixListener::bind(&socket).and_then(|it| proxy.serve_socket(it));
            ports.extend(proxy.address().map(|address| address.port().to_string()));
            return Ok(Door {
                _server: server.step("serve its network")?,
                proxy: proxy.address(),
                relay: [text(&socket), ports.join(" ")],
                host_ports: Vec::new(),
            });
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).step("serve its network")?;
        let on_host = listener.local_addr().step("serve its network")?;
        let _server = proxy.serve(vec![listener]).step("serve its network")?;
        if cfg!(target_os = "linux") {
            return Ok(Door {
                _server,
                proxy: proxy.address().map(|_| (Ipv4Addr::LOCALHOST, SRT_PROXY_PORT).into()),
                relay: [SRT_PROXY_PORT.to_string(), ports.join(" ")],
                host_ports: vec![on_host.port()],
            });
        }
        // SRT on macOS opens one port of the host besides the proxy's.
        let named = command.hosts.iter().flat_map(|host| host.rsplit_once(':')?.1.parse().ok());
        let direct = named.filter(|port| forwards.contains_key(port)).take(1);
        let host_ports = [on_host.port()].into_iter().chain(direct).collect();
        Ok(Door { _server, proxy: Some(on_host), host_ports, ..Door::default() })
    }

    fn never_started(&self, said: &str) -> Fault {
        let program = self.engine.program();
        Fault::Permanent(format!("{program:?} could not start a sandbox{said}"))
    }
}

fn broke_off() -> Fault {
    Fault::Transient("the sandbox ended before its command did".into())
}

#[async_trait]
impl Sandbox for OutsideView {
    fn root(&self) -> PathBuf {
        self.ground.shared.root.clone()
    }

    async fn run(&self, command: Command) -> Result<Finished, Fault> {
        let mut started = true;
        let follow = async |streams: [OwnedFd; 3], started: &mut bool| {
            match self.follow(&command, streams.map(Stdio::from), command.lines.is_none()).await? {
                Ending::Ran(exit) => Ok(exit),
                // What the engine printed says why, so it is read to the end.
                Ending::NeverStarted => {
                    *started = false;
                    Ok(Exit::Code(1))
                }
                Ending::BrokeOff => Err(broke_off()),
            }
        };
        let (redactor, flag) = (self.start.redactor(&command)?, &mut started);
        let finished = output::captured(&command, redactor, move |it| Ok(follow(it, flag))).await?;
        if started {
            Ok(finished)
        } else {
            Err(self
                .never_started(&format!(":\n{}", finished.excerpt.excerpt(2000).for_terminal())))
        }
    }
}

#[async_trait]
impl View for OutsideView {
    async fn run_attached(&self, command: Command) -> Result<Exit, Fault> {
        match self.follow(&command, [(); 3].map(|()| Stdio::inherit()), false).await? {
            Ending::Ran(exit) => Ok(exit),
            Ending::NeverStarted => Err(self.never_started("")),
            Ending::BrokeOff => Err(broke_off()),
        }
    }

    fn hosts_used(&self) -> BTreeSet<String> {
        self.start.hosts_used()
    }

    async fn close(&self) -> Result<(), Fault> {
        self.closing.cancel();
        let _alone = self.running.write().await;
        let (ground, account) = (self.ground.clone(), self.account.clone());
        blocking(move || ground.close(account.get())).await
    }
}

impl Drop for OutsideView {
    fn drop(&mut self) {
        if let Err(fault) = self.ground.close(self.account.get()) {
            tracing::warn!(%fault, "a view did not close cleanly");
        }
    }
}
