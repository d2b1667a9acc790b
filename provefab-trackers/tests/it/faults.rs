//! How failures are classed, and where the token may go.

use std::time::Duration;

use jiff::Timestamp;
use provefab_core::{
    Fault,
    ports::{forge::Forge, tracker::Tracker},
    testing::maintainer,
};
use provefab_trackers::{
    github::GitHub,
    testing::{FakeGitHub, Mishap},
};
use serde_json::json;

use crate::{LABEL, answer, github, proposal, writes};

#[tokio::test]
async fn a_token_is_checked_and_never_shown() {
    let github = FakeGitHub::start("shop/cart", "trunk");
    let connect = |token: &str| GitHub::new(github.site(), token.into());
    let saved_with_crlf = connect(&format!("{}\r\n", FakeGitHub::TOKEN)).unwrap();
    assert_eq!(saved_with_crlf.account().await, Ok(Some("provefab")));
    assert!(!format!("{saved_with_crlf:?}").contains(FakeGitHub::TOKEN));
    assert_eq!(github.client().default_branch().await.unwrap(), "trunk");
    github.configure(|it| it.account = "provefab[bot]".into());
    assert_eq!(connect(FakeGitHub::TOKEN).unwrap().account().await, Ok(None));

    let wrong = connect("expired").unwrap().account().await.unwrap_err();
    for fault in [wrong, connect("two\nlines").unwrap_err(), connect(" ").unwrap_err()] {
        assert!(matches!(&fault, Fault::SignIn(fix) if fix.contains("provefab login github")));
    }
    let echo = json!({ "message": format!("\u{1b}[2JBearer {}", FakeGitHub::TOKEN) });
    github.mishap("GET /issues", answer(400, echo));
    let message = github.client().labelled(LABEL).await.unwrap_err().to_string();
    assert!(message.ends_with("Request: Bearer ***"), "{message}");
}

#[tokio::test]
async fn each_limit_is_waited_out_without_further_calls() {
    let github = github();
    for (mishap, seconds) in [
        (Some(Mishap::secondary_limit(Some(300))), 300),
        (Some(Mishap::secondary_limit(None)), 60),
        (Some(Mishap::status(429)), 60),
        (None, 1_800),
    ] {
        match mishap {
            Some(mishap) => github.mishap("GET /issues", mishap),
            None => github.configure(|it| it.quota = 0),
        }
        let (client, before) = (github.client(), Timestamp::now());
        let fault = client.labelled(LABEL).await.unwrap_err();
        let Fault::RateLimited { until: Some(until), .. } = fault else { panic!("{fault:?}") };
        let wait = Duration::from_secs(seconds);
        assert!((before + wait..=Timestamp::now() + wait).contains(&until));
        assert_eq!(client.open_pulls().await, Err(fault));
        assert_eq!(github.take_log().len(), 1);
    }
}

#[tokio::test]
async fn a_read_is_tried_three_times_and_a_write_once() {
    let github = github();
    let id = github.open(&maintainer(), "Sum", "", &[]);
    for (failures, works) in [(2, true), (3, false)] {
        (0..failures).for_each(|_| github.mishap("GET /pulls", Mishap::status(503)));
        let result = github.client().open_pulls().await;
        assert_eq!(result.map_err(|it| it.is_transient()), works.then(Vec::new).ok_or(true));
    }
    github.mishap("POST /labels", Mishap::status(503));
    let result = github.client().ensure_labels(&id, &[LABEL.into()], &[]).await;
    assert!(matches!(result, Err(Fault::Unknown(_))));
    assert_eq!(writes(&github), ["POST"]);
}

#[tokio::test]
async fn silence_leaves_a_write_unknown_and_a_read_transient() {
    let github = github();
    let head = proposal(&github).commit;
    let timeout = Duration::from_millis(900);
    let hasty = GitHub::with_timeout(github.site(), FakeGitHub::TOKEN.into(), timeout).unwrap();
    let client = hasty.repository("shop/cart".parse().unwrap());
    github.mishap("PUT /merge", Mishap::ActThenHang);
    github.mishap("GET /pulls", Mishap::ActThenHang);
    let outcomes = tokio::join!(client.merge(1, &head), client.open_pulls());
    assert!(matches!(outcomes, (Err(Fault::Unknown(_)), Err(Fault::Transient(_)))), "{outcomes:?}");
}

#[tokio::test]
async fn neither_a_redirect_nor_a_link_takes_the_token_elsewhere() {
    let (github, other) = (github(), github());
    let elsewhere = format!("{}/repos/shop/cart/issues", other.url());
    for (status, header) in [
        (307, ("location", elsewhere.clone())),
        (200, ("link", format!("<{elsewhere}>; rel=\"next\""))),
    ] {
        github.mishap("GET /issues", Mishap::Answer(status, vec![header], json!([])));
        let fault = github.client().labelled(LABEL).await.unwrap_err();
        assert!(matches!(&fault, Fault::Permanent(why) if why.contains(&other.url())), "{fault:?}");
    }
    assert!(other.take_log().is_empty());
}

#[tokio::test]
async fn an_answer_that_is_garbled_or_too_large_is_never_an_empty_list() {
    let github = github();
    github.mishap("GET /issues", answer(200, json!("<html>")));
    assert!(matches!(github.client().labelled(LABEL).await, Err(Fault::Transient(_))));
    github.mishap("GET /issues", answer(200, json!(" ".repeat(32 << 20))));
    let fault = github.client().labelled(LABEL).await.unwrap_err();
    assert!(matches!(&fault, Fault::Permanent(why) if why.contains("over 32 MB")), "{fault:?}");
}
