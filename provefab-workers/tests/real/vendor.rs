//! Runs an agent with no `base_url`, against a stand-in for its vendor's own hosts.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::Arc,
};

use futures_util::future::join_all;
use provefab_core::{answer::Stage, ports::sandbox::Mount};
use provefab_workers::scripted::{ScriptedModel, Step};

use crate::{
    bench::{Alteration, write},
    subject::{Subject, answer},
};

/// What the vendor saw.
#[derive(Debug, PartialEq)]
pub struct Seen {
    /// The distinct keys or tokens that came with requests to the model.
    pub credentials: Vec<String>,
    /// `renewed` or `refused`, for each attempt to renew a token.
    pub renewals: Vec<String>,
}

/// Runs `stages` at once. The agent must ask for exactly `hosts`, and gets by with them.
pub async fn run(subject: &Subject, hosts: &'static [&str], stages: usize) -> Seen {
    let home = &subject.bench.home;
    let certify = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=vendor -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{}",
        hosts.join(",DNS:")
    );
    let made = Command::new("openssl").args(certify.split(' ')).current_dir(home).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let model = ScriptedModel::choosing(|request| match request.tool_results().pop() {
        None => Step::shell("cat notes.txt"),
        Some(result) => answer(Stage::Plan, result.trim().lines().last().unwrap()),
    });
    let model = model.await.unwrap();
    let mut vendor = Command::new("node");
    vendor.arg(write(home.join("vendor.mjs"), include_str!("vendor.mjs")));
    vendor.arg(model.address().port().to_string()).args(hosts).current_dir(home);
    let mut vendor = vendor.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(vendor.stdout.take().unwrap()).lines().map(Result::unwrap);

    let (address, certificate) =
        (format!("127.0.0.1:{}", said.next().unwrap()), home.join("cert.pem"));
    let redirect: Alteration = Arc::new(move |command| {
        if command.lines.is_some() {
            assert_eq!(command.hosts[1..], *hosts);
            let proxy =
                ["HTTPS_PROXY", "https_proxy"].map(|name| format!("{name}=http://{address}"));
            let trust = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]
                .map(|name| format!("{name}={}", certificate.display()));
            command.argv.splice(..0, ["env".into()].into_iter().chain(proxy).chain(trust));
            command.mounts.push(Mount::Read(certificate.clone()));
            command.hosts.push(address.clone());
        }
        Ok(())
    });
    join_all((0..stages).map(async |_| {
        let request = subject.bench.request(Stage::Plan, subject.model.clone());
        assert_eq!(subject.bench.run_altered(request, redirect.clone()).await.summary(), "old");
    }))
    .await;
    vendor.wait().unwrap();
    let mut credentials: Vec<_> =
        model.requests().into_iter().map(|request| request.credential.unwrap()).collect();
    credentials.dedup();
    Seen { credentials, renewals: said.collect() }
}
