//! `provefab status`: the tasks, live ones first, and the budget left.

use std::time::Duration;

use provefab_core::{Budget, Provefab, Summary, task::State, text};

use super::{fix, tasks};
use crate::{
    args::Status,
    failure::Result,
    home::Home,
    progress::{self, STATE_WIDTH},
    settings::Settings,
    terminal::{self, QUIET, STRONG, Text},
};

const LATEST_ENDED: usize = 10;
const TITLE_BYTES: usize = 100;
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";

#[derive(Default, PartialEq)]
struct Listing {
    tasks: Vec<Summary>,
    left_out: usize,
    budget: Option<Budget>,
}

pub(super) async fn run(home: Home, args: Status) -> Result<()> {
    // Broken settings must not hide the tasks. They leave only the budget unknown.
    let limits =
        Settings::load(&home.settings()).ok().map(|found| found.unwrap_or_default().limits);
    let (mut provefab, mut shown) = (None, None::<Listing>);
    loop {
        if provefab.is_none() {
            provefab = tasks::stored(&home, limits.clone().unwrap_or_default())?;
        }
        let listing = match &provefab {
            Some(provefab) => Listing::read(provefab, args.all, limits.is_some()).await?,
            None => Listing::default(),
        };
        if args.json {
            let known = shown.as_ref().map_or(&[][..], |shown| &shown.tasks);
            let mut news = listing.tasks.iter().filter(|task| !known.contains(task));
            news.try_for_each(terminal::print_json)?;
        } else if shown.as_ref() != Some(&listing) {
            if args.watch && terminal::stdout_redraws() {
                terminal::print_bytes(CLEAR_SCREEN)?;
            }
            listing.print()?;
        }
        if !args.watch {
            return Ok(());
        }
        shown = Some(listing);
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

impl Listing {
    async fn read(provefab: &Provefab, all: bool, with_budget: bool) -> Result<Self> {
        let has_ended = |task: &Summary| {
            task.state.is_finished()
                || task.state == State::PrOpen && task.project.starts_with(fix::PROJECT_PREFIX)
        };
        let (mut ended, mut tasks): (Vec<_>, Vec<_>) =
            provefab.summaries().await?.into_iter().partition(has_ended);
        ended.sort_by_key(|task| std::cmp::Reverse(task.id));
        let left_out = if all { 0 } else { ended.len().saturating_sub(LATEST_ENDED) };
        ended.truncate(ended.len() - left_out);
        tasks.append(&mut ended);
        let budget = if with_budget { Some(provefab.budget().await?) } else { None };
        Ok(Self { tasks, left_out, budget })
    }

    fn print(&self) -> Result<()> {
        let Some(width) = self.tasks.iter().map(|task| task.id.to_string().len()).max() else {
            return terminal::print("No tasks yet. `provefab fix` and `provefab run` start them.");
        };
        for task in &self.tasks {
            let state = format!("  {:STATE_WIDTH$}  ", task.state.to_string());
            let issue = task.issue_url.as_ref().map(|_| format!("#{}", task.issue));
            let place = task.pr_url.as_ref().or(task.branch.as_ref());
            let place = place.filter(|place| !task.reason.contains(*place));
            let line = Text::from(format_args!("{:>width$}", task.id))
                .styled(progress::style_of(task.state), state)
                .plain(format_args!("{}{}  ", task.repo, issue.unwrap_or_default()))
                .styled(STRONG, text::head(&task.title.one_line(), TITLE_BYTES))
                .plain(format_args!("\n{:1$}", "", width + STATE_WIDTH + 4))
                .styled(QUIET, &task.reason)
                .styled(QUIET, place.map(|place| format!(" ({place})")).unwrap_or_default());
            terminal::print(line)?;
        }
        if self.left_out > 0 {
            terminal::print(format_args!(
                "\n`provefab status --all` lists {} more.",
                self.left_out
            ))?;
        }
        self.budget.map_or(
            Ok(()),
            |Budget { runs_left, runs_per_day, usd_left, usd_per_day, .. }| {
                terminal::print(format_args!(
                    "\nAgent runs left for these 24 hours: {runs_left} of {runs_per_day}\n\
                 API-key spend left for these 24 hours: {usd_left} of {usd_per_day}"
                ))
            },
        )
    }
}
