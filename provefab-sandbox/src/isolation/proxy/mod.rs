//! A command's only ways out: an HTTP proxy with an allow-list, and forwarded loopback ports.
//!
//! The native runtime opens their listeners inside the sandbox, so the host has no port for them.

mod request;
mod rules;
mod upstream;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy, copy_bidirectional},
    net::{TcpListener, TcpStream, UnixListener, UnixStream, lookup_host},
    sync::Semaphore,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::either::Either;

use request::{Request, read_head};
pub(super) use rules::Rules;
use rules::{Leave, Target, is_local};
pub(super) use upstream::Upstreams;

/// Above the ports that the kernel hands out, and far from those that test servers pick.
const PROXY_PORT: u16 = 61_080;
/// Further connections of one command wait, so that it cannot use up this process's descriptors.
const MOST_CONNECTIONS: usize = 192;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The hosts that were reached.
#[derive(Default)]
pub(super) struct HostsUsed(Mutex<BTreeSet<String>>);

impl HostsUsed {
    pub fn list(&self) -> BTreeSet<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn add(&self, target: &Target) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(target.entry());
    }
}

/// The network of one command.
pub(super) struct Proxy {
    pub rules: Rules,
    pub upstreams: Arc<Upstreams>,
    pub used: Arc<HostsUsed>,
}

enum Listener {
    Port(TcpListener),
    Socket(UnixListener),
}

impl Listener {
    async fn accept(&self) -> io::Result<Either<TcpStream, UnixStream>> {
        match self {
            Self::Port(listener) => Ok(Either::Left(listener.accept().await?.0)),
            Self::Socket(listener) => Ok(Either::Right(listener.accept().await?.0)),
        }
    }
}

/// The status line and text that tell a command why it was not connected.
struct Refusal(&'static str, String);

fn unreachable(why: impl ToString) -> Refusal {
    Refusal("502 Bad Gateway", why.to_string())
}

/// The variables that lead programs to the proxy at `address`.
pub(super) fn variables(address: SocketAddr) -> BTreeMap<String, String> {
    let url = format!("http://{address}");
    let usual =
        [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", "localhost,127.0.0.1,::1")];
    let mut variables = BTreeMap::new();
    for (name, value) in usual {
        variables
            .extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.to_owned())));
    }
    // Yarn 2 and Node's own `fetch` pass over the usual ones.
    let further =
        [("YARN_HTTP_PROXY", &*url), ("YARN_HTTPS_PROXY", &url), ("NODE_USE_ENV_PROXY", "1")];
    variables.extend(further.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables
}

impl Proxy {
    /// The addresses to listen on inside the sandbox.
    #[cfg(target_os = "linux")]
    pub fn addresses(&self) -> BTreeSet<SocketAddr> {
        let forwards = self.rules.forwards().flat_map(|target| {
            target.loopback().into_iter().map(|address| SocketAddr::new(address, target.port))
        });
        forwards.chain(self.address()).collect()
    }

    /// Serves `listeners` until the result is dropped.
    pub fn serve(
        self: &Arc<Self>,
        listeners: Vec<std::net::TcpListener>,
    ) -> io::Result<JoinSet<()>> {
        let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        let mut tasks = JoinSet::new();
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let listener = Listener::Port(TcpListener::from_std(listener)?);
            tasks.spawn(self.clone().accept(listener, slots.clone()));
        }
        Ok(tasks)
    }

    /// Serves the proxy alone on a socket, until the result is dropped.
    pub fn serve_socket(
        self: &Arc<Self>,
        listener: std::os::unix::net::UnixListener,
    ) -> io::Result<JoinSet<()>> {
        listener.set_nonblocking(true)?;
        let listener = Listener::Socket(UnixListener::from_std(listener)?);
        let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        Ok(JoinSet::from_iter([self.clone().accept(listener, slots)]))
    }

    /// Where a command finds the proxy, if it needs one.
    pub fn address(&self) -> Option<SocketAddr> {
        let free = |port: &u16| self.rules.forwards().all(|target| target.port != *port);
        let port = (PROXY_PORT..=u16::MAX).find(free).filter(|_| self.rules.needs_proxy())?;
        Some((Ipv4Addr::LOCALHOST, port).into())
    }

    async fn accept(self: Arc<Self>, listener: Listener, slots: Arc<Semaphore>) {
        let mut connections = JoinSet::new();
        while let Ok(slot) = slots.clone().acquire_owned().await {
            while connections.try_join_next().is_some() {}
            let Ok(client) = listener.accept().await else {
                // Out of descriptors: some come back as connections end.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let proxy = self.clone();
            connections.spawn(async move {
                let served = match client {
                    Either::Left(client) => proxy.connection(client).await,
                    Either::Right(client) => proxy.answer(BufReader::new(client)).await,
                };
                if let Err(error) = served {
                    tracing::debug!(%error, "a sandbox's connection broke");
                }
                drop(slot);
            });
        }
    }

    async fn connection(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let at = client.local_addr()?;
        let forward =
            |target: &&Target| target.port == at.port() && target.loopback().contains(&at.ip());
        let Some(target) = self.rules.forwards().find(forward) else {
            return self.answer(BufReader::new(client)).await;
        };
        let mut server =
            connect(target, Leave::Named).await.map_err(|no| io::Error::other(no.1))?;
        self.used.add(target);
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn answer(
        &self,
        mut client: BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    ) -> io::Result<()> {
        let request = read_head(&mut client).await.and_then(|head| Request::parse(&head));
        let opened = match &request {
            Some(request) => self.open(request).await,
            None => Err(Refusal("400 Bad Request", "this is not a request for a proxy".into())),
        };
        let mut server = match opened {
            Ok(server) => server,
            Err(Refusal(status, why)) => {
                tracing::debug!(status, why, "the sandbox's proxy refused a request");
                let body = format!("provefab: {why}\n");
                let length = body.len();
                let head =
                    format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close");
                return client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await;
            }
        };
        match request.and_then(|request| request.plain).map(|plain| plain.length) {
            Some(Some(length)) => {
                copy(&mut (&mut client).take(length), &mut server).await?;
                return copy(&mut server, &mut client).await.map(drop);
            }
            Some(None) => {}
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        }
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    /// A connection on which the request's body, or the tunnel's bytes, can follow.
    async fn open(
        &self,
        Request { target, plain }: &Request,
    ) -> Result<BufReader<TcpStream>, Refusal> {
        let leave = self.rules.leave(target).ok_or_else(|| {
            Refusal(
                "403 Forbidden",
                format!("{target} is not among the hosts that this command may reach"),
            )
        })?;
        let upstream = self.upstreams.towards(target, plain.is_none()).map_err(unreachable)?;
        let server = match &upstream {
            Some(_) if leave == Leave::Remote && target.address().is_some_and(is_local) => {
                return Err(local(target));
            }
            // Without a length, a second request could ride on this one, unchecked.
            Some(_) if plain.as_ref().is_some_and(|plain| plain.length.is_none()) => {
                return Err(Refusal("411 Length Required", "send the body with its length".into()));
            }
            Some(upstream) => connect(&upstream.at, Leave::Named).await?,
            None => connect(target, leave).await?,
        };
        let mut server = BufReader::new(server);
        match (plain, upstream.as_ref().map(|upstream| upstream.login.as_str())) {
            (Some(plain), login) => {
                server.write_all(&plain.head(login)).await.map_err(unreachable)?
            }
            (None, Some(login)) => tunnel(&mut server, target, login).await?,
            (None, None) => {}
        }
        self.used.add(target);
        Ok(server)
    }
}

/// Asks the user's proxy for a tunnel to `target`.
async fn tunnel(
    proxy: &mut BufReader<TcpStream>,
    target: &Target,
    login: &str,
) -> Result<(), Refusal> {
    let ask = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
    proxy.write_all(ask.as_bytes()).await.map_err(unreachable)?;
    let head = read_head(proxy).await.unwrap_or_default();
    let head = String::from_utf8_lossy(&head);
    let status = head.lines().next().unwrap_or_default();
    if status.split(' ').nth(1).is_some_and(|code| code.starts_with('2')) {
        Ok(())
    } else {
        Err(unreachable(format!("your own proxy answered {status:?} for {target}")))
    }
}

/// Connects to the very addresses that were checked, so that a second look-up cannot differ.
async fn connect(target: &Target, leave: Leave) -> Result<TcpStream, Refusal> {
    let failed = |error: io::Error| unreachable(format!("cannot reach {target}: {error}"));
    let mut addresses: Vec<_> =
        target.loopback().into_iter().map(|ip| (ip, target.port).into()).collect();
    if addresses.is_empty() {
        addresses.extend(lookup_host(target.to_string()).await.map_err(failed)?);
    }
    addresses.retain(|address: &SocketAddr| leave == Leave::Named || !is_local(address.ip()));
    let mut refusal = local(target);
    for address in addresses {
        let attempt = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        match attempt.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(server) => return server.set_nodelay(true).map(|()| server).map_err(failed),
            Err(error) => refusal = failed(error),
        }
    }
    Err(refusal)
}

fn local(target: &Target) -> Refusal {
    Refusal("403 Forbidden", format!("{target} is a local address that no setting names"))
}
