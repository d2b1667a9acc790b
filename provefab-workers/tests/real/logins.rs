//! Keys, subscriptions and their renewal, with invented tokens.

use std::fs;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use provefab_core::{Fault, answer::Stage, settings::Auth};
use provefab_workers::{Agent, login, scripted::Step};
use serde_json::{Value, json};

use crate::{
    bench::write,
    subject::{KEY, Kind, Subject, answer},
    vendor::{self, Seen},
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

    let self_hosted = subject.model.clone();
    let hosts = at_the_vendor(&mut subject, Auth::ApiKey);
    let seen = vendor::run(&subject, hosts, 1).await;
    assert_eq!(seen, Seen { credentials: vec![KEY.into()], renewals: vec![] });
    subject.model = self_hosted;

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

/// Makes the subject's model one of a vendor's, and gives the hosts that it then needs.
fn at_the_vendor(subject: &mut Subject, auth: Auth) -> &'static [&'static str] {
    subject.model.auth = auth;
    match (subject.agent(), auth) {
        (Agent::Codex, Auth::ApiKey) => &["api.openai.com"],
        (Agent::Codex, Auth::Subscription) => &["chatgpt.com", "*.chatgpt.com", "auth.openai.com"],
        (Agent::ClaudeCode, Auth::ApiKey) => &["api.anthropic.com"],
        (Agent::ClaudeCode, Auth::Subscription) => &["platform.claude.com", "api.anthropic.com"],
        (Agent::Pi, _) => {
            (subject.model.provider, subject.model.model) = (None, Some("anthropic/sonnet".into()));
            &["api.anthropic.com", "platform.claude.com"]
        }
    }
}

pub async fn parallel_runs_renew_a_subscription_once_and_keep_the_new_token(mut subject: Subject) {
    let hosts = at_the_vendor(&mut subject, Auth::Subscription);
    let account = json!({ "chatgpt_account_id": "account", "chatgpt_plan_type": "plus" });
    let (file, expired) = match subject.agent() {
        Agent::Codex => (
            "codex/auth.json",
            json!({ "auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {
                "id_token": token(&json!({ "https://api.openai.com/auth": account })),
                "access_token": token(&json!({ "exp": 1 })),
                "refresh_token": "refresh-0", "account_id": "account",
            } }),
        ),
        Agent::ClaudeCode => ("claude/.credentials.json", claude_login(1)),
        Agent::Pi => (
            "pi/auth.json",
            json!({ "anthropic": { "type": "oauth", "access": "access-0", "refresh": "refresh-0", "expires": 1000 } }),
        ),
    };
    let file = subject.bench.home.join(".provefab").join(file);
    write(&file, &expired.to_string());
    let seen = vendor::run(&subject, hosts, 3).await;
    assert_eq!(
        seen,
        Seen { credentials: vec!["access-1".into()], renewals: vec!["renewed".into()] }
    );
    assert!(fs::read_to_string(&file).unwrap().contains("refresh-1"));
}

fn claude_login(expiry: i64) -> Value {
    json!({ "claudeAiOauth": {
        "accessToken": "access-0", "refreshToken": "refresh-0",
        "expiresAt": expiry * 1000, "scopes": ["user:inference"],
    } })
}

#[tokio::test]
async fn a_claude_subscription_at_its_limit_gives_the_reset_time() {
    let mut subject = Subject::new(Kind::Claude).await;
    subject.model.auth = Auth::Subscription;
    let reset = Timestamp::now().as_second() + 7200;
    let login = claude_login(reset);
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
