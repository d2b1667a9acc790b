//! Keys, subscriptions and their renewal, with invented tokens.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use jiff::Timestamp;
use provefab_core::{Fault, answer::Stage, ports::sandbox::Mount, settings::Auth};
use provefab_workers::{
    Agent, login,
    scripted::{ScriptedModel, Step},
};
use serde_json::{Value, json};

use crate::{
    bench::{Alteration, write},
    subject::{KEY, Kind, Subject, answer},
};

/// The credential with which one stage reaches the model.
async fn credential(subject: &Subject) -> Option<String> {
    let (request, server) = subject.stage(Stage::Plan, vec![answer(Stage::Plan, "done")]).await;
    assert_eq!(subject.bench.run(request).await.summary(), "done");
    server.requests().remove(0).credential
}

pub async fn a_model_gets_its_own_key_and_its_own_hosts(mut subject: Subject) {
    assert_eq!(credential(&subject).await.as_deref(), Some(KEY));
    assert!(subject.bench.outside_hosts.lock().unwrap().is_empty());

    // Without `base_url` it asks for its vendor's hosts. The test ends the run there.
    let mut model = subject.model.clone();
    model.provider = model.provider.and(Some("openai".into()));
    let request = subject.bench.request(Stage::Plan, model);
    let hosts: Alteration = Arc::new(|command| Err(Fault::Unknown(command.hosts[1..].join(" "))));
    let expected = match subject.agent() {
        Agent::Codex => "api.openai.com",
        Agent::ClaudeCode => "api.anthropic.com",
        Agent::Pi => "api.openai.com auth.openai.com",
    };
    assert_eq!(
        subject.bench.run_altered(request, hosts).await.end,
        Err(Fault::Unknown(expected.into()))
    );

    subject.bench.env.retain(|(_, value)| value != KEY);
    assert_ne!(
        credential(&subject).await.as_deref(),
        Some(KEY),
        "a self-hosted model needs no key"
    );
    let (host, stored) = (subject.bench.host(), "a-stored-key");
    match subject.agent() {
        Agent::Codex => login::store_codex_key(&host, &stored.into()).unwrap(),
        Agent::Pi => login::store_pi_key(&host, "local", &stored.into()).unwrap(),
        Agent::ClaudeCode => subject.bench.set("ANTHROPIC_API_KEY", stored),
    }
    assert_eq!(credential(&subject).await.as_deref(), Some(stored));
}

fn token(claims: &Value) -> String {
    ["{}".into(), claims.to_string(), "unsigned".into()]
        .map(|part: String| BASE64_URL_SAFE_NO_PAD.encode(part))
        .join(".")
}

#[tokio::test]
async fn parallel_runs_of_codex_renew_a_subscription_once_and_keep_the_new_token() {
    for kind in [Kind::Codex, Kind::OldestCodex] {
        let mut subject = Subject::new(kind).await;
        subject.model.auth = Auth::Subscription;
        let account = json!({ "chatgpt_account_id": "account", "chatgpt_plan_type": "plus" });
        let login = json!({ "auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {
            "id_token": token(&json!({ "https://api.openai.com/auth": account })),
            "access_token": token(&json!({ "exp": 1 })),
            "refresh_token": "refresh-0",
            "account_id": "account",
        } });
        let file = write(subject.bench.home.join(".provefab/codex/auth.json"), &login.to_string());
        let issuer = ScriptedModel::start([]).await.unwrap();
        let address = issuer.address();
        let renew_here: Alteration = Arc::new(move |command| {
            let url = format!("http://{address}/oauth/token");
            command.env.insert("CODEX_REFRESH_TOKEN_URL_OVERRIDE".into(), url);
            command.hosts.push(address.to_string());
            Ok(())
        });
        assert_eq!(three_at_once(&subject, renew_here).await, ["access-1"; 3]);
        assert_eq!(issuer.refreshes(), 1);
        assert!(fs::read_to_string(file).unwrap().contains("refresh-1"));
    }
}

#[tokio::test]
async fn a_claude_subscription_at_its_limit_gives_the_reset_time() {
    let mut subject = Subject::new(Kind::Claude).await;
    subject.model.auth = Auth::Subscription;
    let reset = Timestamp::now().as_second() + 7200;
    let login = json!({ "claudeAiOauth": {
        "accessToken": "access-0", "refreshToken": "refresh-0",
        "expiresAt": reset * 1000, "scopes": ["user:inference"],
    } });
    write(subject.bench.home.join(".provefab/claude/.credentials.json"), &login.to_string());
    let headers = [
        ("status", "rejected".into()),
        ("reset", reset.to_string()),
        ("representative-claim", "five_hour".into()),
    ];
    let headers =
        headers.map(|(name, value)| (format!("anthropic-ratelimit-unified-{name}"), value));
    let limit =
        Step::Status(429, json!({ "error": { "type": "rate_limit_error" } }), headers.into());
    let (request, server) = subject.stage(Stage::Plan, vec![limit]).await;
    let end = subject.bench.run(request).await.end;
    assert!(
        matches!(end, Err(Fault::RateLimited { until: Some(until), .. }) if until.as_second() == reset),
        "{end:?}"
    );
    assert_eq!(server.requests()[0].credential.as_deref(), Some("access-0"));
}

#[tokio::test]
async fn parallel_runs_of_claude_code_and_pi_renew_a_subscription_once_and_keep_the_new_token() {
    let claude = json!({ "claudeAiOauth": {
        "accessToken": "access-0", "refreshToken": "refresh-0", "expiresAt": 1000, "scopes": ["user:inference"],
    } });
    let pi = json!({ "anthropic": { "type": "oauth", "access": "access-0", "refresh": "refresh-0", "expires": 1000 } });
    for (kind, file, login) in
        [(Kind::Claude, "claude/.credentials.json", claude), (Kind::Pi, "pi/auth.json", pi)]
    {
        let mut subject = Subject::new(kind).await;
        subject.bench.env.retain(|(_, value)| value != KEY);
        subject.model.auth = Auth::Subscription;
        subject.model.model = Some("sonnet".into());
        subject.model.provider = (kind == Kind::Pi).then(|| "anthropic".into());
        let home = &subject.bench.home;
        let file = write(home.join(".provefab").join(file), &login.to_string());

        let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=issuer \
            -addext subjectAltName=DNS:platform.claude.com";
        let made =
            Command::new("openssl").args(certify.split(' ')).current_dir(home).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let script = write(home.join("issuer.mjs"), include_str!("issuer.mjs"));
        let mut issuer = Command::new("node");
        issuer.args([&script, "key.pem", "cert.pem"]).current_dir(home);
        let mut issuer = issuer.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(issuer.stdout.take().unwrap()).lines().map(Result::unwrap);
        let (address, certificate) =
            (format!("127.0.0.1:{}", said.next().unwrap()), home.join("cert.pem"));
        let renew_here: Alteration = Arc::new(move |command| {
            assert!(command.hosts.iter().any(|host| host == "platform.claude.com"));
            let proxy =
                ["HTTPS_PROXY", "https_proxy"].map(|name| format!("{name}=http://{address}"));
            command.argv.splice(..0, ["env".into()].into_iter().chain(proxy));
            command.env.insert("NODE_EXTRA_CA_CERTS".into(), certificate.display().to_string());
            command.mounts.push(Mount::Read(certificate.clone()));
            command.hosts.push(address.clone());
            Ok(())
        });
        assert_eq!(three_at_once(&subject, renew_here).await, ["access-1"; 3], "{kind:?}");
        issuer.wait().unwrap();
        assert_eq!(said.collect::<Vec<_>>(), ["renewed"], "{kind:?}");
        assert!(fs::read_to_string(file).unwrap().contains("refresh-1"));
    }
}

/// The credentials with which three parallel stages reach the model.
async fn three_at_once(subject: &Subject, alter: Alteration) -> Vec<String> {
    let runs = (0..3).map(async |_| {
        let (request, server) = subject.stage(Stage::Plan, vec![answer(Stage::Plan, "done")]).await;
        assert_eq!(subject.bench.run_altered(request, alter.clone()).await.summary(), "done");
        server.requests().remove(0).credential.unwrap()
    });
    join_all(runs).await
}
