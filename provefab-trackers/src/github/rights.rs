//! What each person may do in the repository.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Mutex,
    time::Duration,
};

use provefab_core::{
    Fault,
    ports::tracker::{Act, Person, Rights},
};
use reqwest::StatusCode;
use tokio::time::Instant;

use super::{Repository, wire};
use crate::lock;

/// How long an answer is reused, for the acts that were known when it was given.
const FRESH: Duration = Duration::from_secs(60);

/// The recent answers, by login.
#[derive(Debug, Default)]
pub(super) struct Known(Mutex<HashMap<String, Checked>>);

#[derive(Debug)]
struct Checked {
    rights: Rights,
    since: Instant,
    acts: HashSet<String>,
}

/// A person to fill in, with the id of what they did.
pub(super) type Doer<'a> = (&'a str, &'a mut Person);

pub(super) fn doer(act: &mut Act) -> Option<Doer<'_>> {
    Some((&act.id, act.by.as_mut()?))
}

impl Repository {
    /// Fills in the rights of those who acted on an issue or a pull request. Whoever did something
    /// new is asked about anew, so a revoked right never authorizes a later act.
    pub(super) async fn fill_rights(&self, number: u64, doers: Vec<Doer<'_>>) -> Result<(), Fault> {
        let mut by_login = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (act, person) in doers {
            let (acts, people) = by_login.entry(person.login.clone()).or_default();
            acts.push(format!("{number}/{act}"));
            people.push(person);
        }
        lock(&self.rights.0).retain(|_, checked| checked.since.elapsed() < FRESH);
        for (login, (acts, people)) in by_login {
            let rights = self.rights_for(login, acts).await?;
            people.into_iter().for_each(|person| person.rights = rights);
        }
        Ok(())
    }

    async fn rights_for(&self, login: String, acts: Vec<String>) -> Result<Rights, Fault> {
        if let Some(checked) = lock(&self.rights.0).get(&login)
            && acts.iter().all(|act| checked.acts.contains(act))
        {
            return Ok(checked.rights);
        }
        let rights = self.ask_rights(&login).await?;
        let mut known = lock(&self.rights.0);
        let first = Checked { rights, since: Instant::now(), acts: HashSet::new() };
        let checked = known.entry(login).or_insert(first);
        checked.rights = rights;
        checked.acts.extend(acts);
        Ok(rights)
    }

    async fn ask_rights(&self, login: &str) -> Result<Rights, Fault> {
        // An app acts for whoever sets it off, so its own rights say nothing about them.
        if login.ends_with("[bot]") {
            return Ok(Rights::Read);
        }
        match self.api().read(&self.url(&["collaborators", login, "permission"])).await? {
            Ok(page) => Ok(rights(&page.value)),
            Err(refusal) if refusal.status == StatusCode::NOT_FOUND => Ok(Rights::Read),
            Err(refusal) => Err(refusal.into()),
        }
    }
}

/// `permission` shows triage as read. A custom role may have any name, and is told by what it
/// inherits.
fn rights(answer: &wire::Permission) -> Rights {
    let named = |name: &Option<String>| match name.as_deref() {
        Some("admin" | "maintain" | "write") => Rights::Write,
        Some("triage") => Rights::Triage,
        _ => Rights::Read,
    };
    let abilities = answer.user.as_ref().and_then(|user| user.permissions.as_ref());
    let inherited = if abilities.is_some_and(|a| a.triage) { Rights::Triage } else { Rights::Read };
    named(&answer.permission).max(named(&answer.role_name)).max(inherited)
}
