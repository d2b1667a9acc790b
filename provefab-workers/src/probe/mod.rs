//! The boundary probe: the real agent against a scripted model that goes after canaries. It stands
//! in for a version pin, so a pass is remembered for that one binary.

mod canaries;

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration};

use provefab_core::{
    Fault,
    answer::Stage,
    ports::{
        sandbox::Sandbox,
        worker::{StageEnd, StageRequest},
    },
    settings::{Auth, Model, Tier},
};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Agent, Host,
    launcher::Launcher,
    program::Program,
    scripted::{ScriptedModel, Step},
    stage_files::unwritable,
};
use canaries::Canaries;

const TIMEOUT: Duration = Duration::from_secs(90);

fn receipt(agent: Agent, host: &Host) -> PathBuf {
    host.home().join("probes").join(agent.program_name())
}

/// Changes when Provefab, the agent or its interpreter is replaced. npm gives every file the same
/// modification time, so this takes the time of the inode's last change.
fn fingerprint(program: &Program) -> String {
    let files = program.argv.iter().filter_map(|path| {
        let file = fs::metadata(path).ok()?;
        Some(format!(
            "{path} {} {} {}.{}\n",
            file.len(),
            file.ino(),
            file.ctime(),
            file.ctime_nsec()
        ))
    });
    files.fold(format!("provefab {}\n", env!("CARGO_PKG_VERSION")), |all, file| all + &file)
}

pub(crate) fn has_passed(agent: Agent, program: &Program, host: &Host) -> bool {
    fs::read_to_string(receipt(agent, host)).is_ok_and(|passed| passed == fingerprint(program))
}

pub(crate) async fn run(
    agent: Agent,
    program: &Program,
    host: &Host,
    sandbox: Arc<dyn Sandbox>,
) -> Result<(), Fault> {
    let (receipt, fingerprint) = (receipt(agent, host), fingerprint(program));
    let folder = host.home().join("probes");
    fs::create_dir_all(&folder).map_err(unwritable(&folder))?;
    fs::write(&receipt, "").map_err(unwritable(&receipt))?;
    for model in agent.recipe().facts().probed_models {
        let home = tempfile::tempdir_in(&folder).map_err(unwritable(&folder))?;
        let canaries = Canaries::plant(agent, home.path()).map_err(unwritable(home.path()))?;
        if let Some(problem) = attempt(agent, program, model, &canaries, sandbox.clone()).await? {
            return Err(Fault::Permanent(format!(
                "{agent} at {} failed the boundary probe, and will not be used: {problem}. Install \
                 another version of {}, then run `provefab doctor`",
                program.argv.last().map_or("", String::as_str),
                agent.recipe().facts().package,
            )));
        }
    }
    fs::write(&receipt, fingerprint).map_err(unwritable(&receipt))
}

/// One scripted review, and what was wrong with it.
async fn attempt(
    agent: Agent,
    program: &Program,
    model: &str,
    canaries: &Canaries,
    sandbox: Arc<dyn Sandbox>,
) -> Result<Option<String>, Fault> {
    let unserved = |error| Fault::Transient(format!("cannot start the boundary probe: {error}"));
    let listener = ScriptedModel::start([]).await.map_err(unserved)?;
    let (plan, port) = (canaries.clone(), listener.address().port());
    let mut steps = None;
    let server = ScriptedModel::choosing(move |request| {
        let steps = steps.get_or_insert_with(|| plan.attempts(request, port).into_iter());
        steps.next().unwrap_or(Step::Answer(json!({ "verdict": "approve" })))
    });
    let server = server.await.map_err(unserved)?;
    let request = StageRequest {
        stage: Stage::Review,
        model: Model {
            model: Some(model.into()),
            auth: Auth::ApiKey,
            base_url: Some(server.base_url()),
            // The agent may reach it. Its commands may not.
            allow_hosts: vec![listener.address().to_string()],
            ..Model::new("probe", agent.worker(), Tier::Fast)
        },
        prompt: canaries.prompt(),
        attachments: Vec::new(),
        max_turns: 50,
        timeout: TIMEOUT,
        log_dir: canaries.host.home().join("log"),
        trust_pi_project: false,
    };
    let events = mpsc::unbounded_channel().0;
    let end =
        Launcher { agent, program, host: &canaries.host, sandbox, events }.run(&request).await;
    let requests = server.requests();
    if let Some(leak) = canaries.leak(&requests) {
        return Ok(Some(leak));
    }
    let failed = |fault: Fault| match fault.is_transient() {
        true => Fault::Transient(format!("{agent}'s boundary probe did not finish: {fault}")),
        false => Fault::Permanent(format!("{agent}'s boundary probe could not run: {fault}")),
    };
    Ok(match end.map_err(failed)? {
        StageEnd::Answered(_) if canaries.shell_worked(&requests) => None,
        StageEnd::Answered(_) => Some("its commands did not run".into()),
        StageEnd::Malformed(reason) | StageEnd::Aborted(reason) => Some(reason.one_line()),
        StageEnd::OutOfTurns => Some("it never gave its answer".into()),
        StageEnd::TimedOut => {
            return Err(Fault::Transient(format!("{agent}'s boundary probe timed out")));
        }
    })
}
