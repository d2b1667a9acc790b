//! What a command can connect to. Every listener here is the test's own.

use std::{
    fs::OpenOptions,
    net::UdpSocket,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram, UnixListener},
    },
};

use provefab_core::ports::sandbox::Command;
use provefab_sandbox::isolation::{Network, View};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::{
    Kit,
    kit::{passes, shell, write},
};

/// The port of a server that answers each request with the request's own head.
async fn echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.is_ok_and(|read| read > 2) {}
            let _ = client.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{head}").as_bytes()).await;
        }
    });
    port
}

/// The proxy's answer to the request that starts with `line`.
async fn ask(view: &dyn View, hosts: &[&str], line: &str) -> String {
    let stdin = format!("{line} HTTP/1.1\r\nHost: other.invalid\r\n\r\n").into_bytes();
    let hosts = hosts.iter().map(|host| host.to_string()).collect();
    passes(view, Command { stdin, hosts, ..shell("./probe talk ${https_proxy##*:}") }).await
}

pub async fn the_hosts_loopback_is_unreachable(kit: Kit) {
    kit.build_probe();
    let port = echo_server().await;
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    kit.blocks(&format!("./probe stream {port}")).await;
    kit.blocks(&format!("./probe datagram {}", udp.local_addr().unwrap().port())).await;
    kit.inside(&format!("./probe serve {port} && test -z \"$https_proxy\"")).await;
    // With no address and no route, there is no way to a name server either.
    assert_eq!(kit.inside("grep -v '^Iface' /proc/net/route | wc -l").await, "0\n");
    assert_eq!(
        kit.inside("grep -o '[a-z0-9]*:' /proc/net/dev | grep -vE 'tun|sit|gre|vti|tnl|erspan'")
            .await,
        "lo:\n"
    );
}

pub async fn the_loopback_can_be_turned_off(mut kit: Kit) {
    kit.build_probe();
    kit.inside("./probe serve 8080").await;
    kit.policy.settings.allow_local_network = Some(false);
    kit.inside("! ./probe serve 8080").await;
}

pub async fn host_sockets_and_pipes_are_unreachable(mut kit: Kit) {
    kit.build_probe();
    write(kit.top.join("shown/file"), "");
    kit.policy.settings.allow_read = vec![kit.top.join("shown")];
    for folder in ["shown", "home"] {
        let place = kit.top.join(folder);
        let _stream = UnixListener::bind(place.join("stream")).unwrap();
        let _datagram = UnixDatagram::bind(place.join("datagram")).unwrap();
        kit.outside(&format!("mkfifo ../../{folder}/fifo"));
        let _reader = OpenOptions::new().read(true).write(true).open(place.join("fifo")).unwrap();
        for kind in ["stream", "datagram", "fifo"] {
            kit.blocks(&format!("./probe {kind} ../../{folder}/{kind}")).await;
        }
    }
    let name = format!("provefab-test-{}", std::process::id());
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    kit.blocks(&format!("./probe stream @{name}")).await;
    kit.inside(&format!("./probe serve own && ./probe serve /tmp/own && ./probe serve @{name}"))
        .await;
}

pub async fn only_named_ports_are_forwarded(kit: Kit) {
    kit.build_probe();
    let (named, other) = (echo_server().await, echo_server().await);
    let view = kit.open().await;
    for host in ["127.0.0.1", "localhost"] {
        let script =
            format!("! ./probe stream {other} 2>&- && printf 'hello\\n\\n' | ./probe talk {named}");
        let command = Command { hosts: vec![format!("{host}:{named}")], ..shell(&script) };
        assert!(passes(&*view, command).await.ends_with("hello\n\n"));
    }
    passes(&*view, shell(&format!("! ./probe stream {named}"))).await;
}

pub async fn the_proxy_keeps_to_its_allow_list(kit: Kit) {
    kit.build_probe();
    let (named, other) = (echo_server().await, echo_server().await);
    let view = kit.open().await;
    let server = format!("127.0.0.1:{named}");
    let hosts = [&*server, "*.model.invalid"];

    let plain = ask(&*view, &hosts, &format!("GET http://{server}/a?b")).await;
    assert!(plain.contains(&format!("GET /a?b HTTP/1.1\r\nHost: {server}\r\n")), "{plain}");
    let tunnel = ask(&*view, &hosts, &format!("CONNECT {server} HTTP/1.1\r\n\r\nTUNNELLED")).await;
    assert!(tunnel.starts_with("HTTP/1.1 200") && tunnel.contains("TUNNELLED"), "{tunnel}");

    for refused in [
        &*format!("CONNECT 127.0.0.1:{other}"),
        "CONNECT other.invalid:443",
        "GET http://other.invalid/",
    ] {
        assert!(ask(&*view, &hosts, refused).await.starts_with("HTTP/1.1 403"), "{refused}");
    }
    assert!(ask(&*view, &hosts, "GET /").await.starts_with("HTTP/1.1 400"));
    assert_eq!(Vec::from_iter(view.hosts_used()), [server]);
}

pub async fn set_up_reaches_the_hosts_loopback_only_for_a_mirror(mut kit: Kit) {
    kit.build_probe();
    let (mirror, other) = (echo_server().await, echo_server().await);
    write(kit.home.join(".npmrc"), &format!("registry=http://localhost:{mirror}/\n"));
    kit.policy.network = Network::Setup;
    let view = kit.open().await;
    assert!(
        passes(&*view, shell(&format!("echo | ./probe talk {mirror}"))).await.contains("200 OK")
    );
    for host in ["127.0.0.1", "localhost", "2130706433", "0.0.0.0", "[::ffff:127.0.0.1]"] {
        let answer = ask(&*view, &[], &format!("GET http://{host}:{other}/")).await;
        assert!(answer.starts_with("HTTP/1.1 403"), "{host}: {answer}");
    }
    assert_eq!(Vec::from_iter(view.hosts_used()), [format!("localhost:{mirror}")]);
}

pub async fn the_users_own_proxy_is_chained(mut kit: Kit) {
    kit.build_probe();
    let theirs = format!("http://maintainer:p%40ss@127.0.0.1:{}", echo_server().await);
    kit.set("http_proxy", &theirs);
    kit.set("HTTPS_PROXY", &theirs);
    kit.policy.network = Network::Setup;
    let view = kit.open().await;
    let login = "Proxy-Authorization: Basic bWFpbnRhaW5lcjpwQHNz\r\n";
    for line in ["CONNECT one.invalid:443", "GET http://two.invalid:8080/a"] {
        let answer = ask(&*view, &[], line).await;
        assert!(answer.contains(line) && answer.contains(login), "{answer}");
    }
    passes(&*view, shell("! env | grep maintainer:")).await;
    assert_eq!(Vec::from_iter(view.hosts_used()), ["one.invalid", "two.invalid:8080"]);
}
