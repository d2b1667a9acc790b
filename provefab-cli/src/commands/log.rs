//! `provefab log`: one task's record.

use std::time::Duration;

use provefab_core::{
    record::{Detail, Entry},
    task::State,
};

use super::tasks;
use crate::{
    args::Log,
    failure::Result,
    home::Home,
    progress,
    terminal::{self, QUIET, STRONG, Text},
};

const LOOK_AGAIN: Duration = Duration::from_millis(250);

pub(super) async fn run(home: Home, Log { id, follow, json }: Log) -> Result<()> {
    let provefab = tasks::holding(&home, id)?;
    let mut task = provefab.summary(id).await?;
    if !json {
        let place = task.issue_url.clone().unwrap_or_else(|| task.repo.to_string());
        let title = Text::default().styled(STRONG, task.title.one_line());
        terminal::print(title.plain(format_args!("\n{place}\n")))?;
    }
    let mut shown = 0;
    loop {
        // The record is read after the state, so it reaches at least as far.
        for entry in provefab.record(id, shown).await? {
            if json { terminal::print_json(&entry) } else { terminal::print(line(&entry)) }?;
            shown += 1;
        }
        let moves =
            task.state == State::Waiting || task.cause.is_none() && task.state != State::PrOpen;
        if !(follow && moves) {
            break;
        }
        tokio::time::sleep(LOOK_AGAIN).await;
        task = provefab.summary(id).await?;
    }
    if json {
        return Ok(());
    }
    terminal::print("")?;
    terminal::print(tasks::headline(&task))?;
    let folder = home.logs().join(id.to_string());
    if folder.exists() {
        terminal::print(format_args!("Prompts, transcripts and output: {}", folder.display()))?;
    }
    Ok(())
}

fn line(entry: &Entry) -> Text {
    let lead = format!("{} {:8} ", progress::local_time(entry.at), entry.tag.to_string());
    let lead = Text::default().styled(QUIET, lead);
    match entry.detail {
        Detail::Transition { state, .. } => lead.styled(progress::style_of(state), entry),
        _ => lead.plain(entry),
    }
}
