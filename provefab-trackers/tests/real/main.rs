//! The client's requests and the stand-in's answers, checked against GitHub's own descriptions of
//! its APIs. `.ci/install/github-schemas.sh` fetches those.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod graphql;
mod openapi;

use std::{env, fs, path::Path};

use provefab_core::{
    ports::{
        forge::{Forge, Proposal},
        tracker::{Person, Tracker},
    },
    testing::{conformance, maintainer},
};
use provefab_trackers::testing::{Exchange, FakeGitHub};

fn description(file: &str) -> String {
    let tools = env::var_os("PROVEFAB_TEST_TOOLS").expect("PROVEFAB_TEST_TOOLS is set by .ci/run");
    fs::read_to_string(Path::new(&tools).join("github-schemas").join(file))
        .expect(".ci/install/github-schemas.sh has run")
}

/// Makes every kind of request that the client knows.
async fn traffic() -> Vec<Exchange> {
    let github = FakeGitHub::start("shop/cart", "main");
    github.commit("main", &[("README.md", "Cart\n")]);
    github.freeze();
    github.configure(|it| (it.page_size, it.drafts) = (1, false));
    let client = github.client();
    conformance::tracker(&client, &github).await;
    conformance::forge(&client, &github).await;

    let id = github.open(&maintainer(), "Doubled", "", &[]);
    client.ensure_comment(&id, &1.into(), "Hello").await.unwrap();
    let us = Person { login: "provefab".into(), ..maintainer() };
    github.comment(&us, &id, &github.comments(&id)[0]);
    client.ensure_comment(&id, &1.into(), "Hello").await.unwrap();
    let draft = Proposal {
        branch: "draft".into(),
        commit: github.commit("draft", &[("draft", "")]),
        base: client.default_branch().await.unwrap(),
        title: "Draft".into(),
        body: String::new(),
        draft_warning: Some("[unproven]".into()),
    };
    let pull = client.ensure_pull(&draft).await.unwrap();
    github.label(&maintainer(), &pull.number.into(), "provefab");
    client.labelled("provefab").await.unwrap();
    client.open_pulls().await.unwrap();
    github.take_log()
}
