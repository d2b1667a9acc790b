//! Drives one task for as long as it can move: its job and its first effect run side by side.

use std::{future::pending, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Error, Progress, Project, Provefab, Summary, apply::Loaded, effects, jobs::Launch};
use crate::{
    Fault,
    ids::TaskId,
    machine::Event,
    ports::worker::WorkerEvent,
    task::{Cause, Outcome},
    text::Untrusted,
};

/// How soon a step made by another process, such as a cancellation, is noticed.
const LOOK_AT_STORE: Duration = Duration::from_millis(500);

/// A running job. Dropping it ends the job.
struct Work {
    number: u32,
    outcome: BoxFuture<'static, Result<Outcome, Fault>>,
    ended: Option<Result<Outcome, Fault>>,
    events: mpsc::UnboundedReceiver<WorkerEvent>,
    capped: CancellationToken,
}

impl Work {
    /// The job's next event for the machine. Its usage always comes before its end.
    async fn next(&mut self, on_tool: impl Fn(&str, &Untrusted)) -> Event {
        loop {
            let event = match self.ended.take() {
                Some(result) if self.events.is_empty() => {
                    return Event::Finished(self.number, result.map(Box::new));
                }
                Some(result) => {
                    self.ended = Some(result);
                    self.events.try_recv().ok()
                }
                None => tokio::select! {
                    Some(event) = self.events.recv() => Some(event),
                    result = &mut self.outcome => {
                        self.ended = Some(result);
                        None
                    }
                },
            };
            match event {
                Some(WorkerEvent::Used(usage)) => return Event::Used(self.number, usage),
                Some(WorkerEvent::ToolCall { tool, detail }) => on_tool(&tool, &detail),
                None => {}
            }
        }
    }
}

/// Waits for `future`, or for ever if there is none.
async fn some<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

impl Provefab {
    /// Drives one task in the foreground until it has its pull request, stops, or must wait for
    /// more than a minute. When `stop` is cancelled, its job ends and the task can be driven again.
    pub async fn drive(&self, task: TaskId, stop: &CancellationToken) -> Result<Summary, Error> {
        loop {
            let loaded = self.advance(task, Arc::new(Semaphore::new(1)), stop).await?;
            let worth_waiting =
                matches!(loaded.task.cause(), None | Some(Cause::Busy | Cause::Backoff));
            let wait = loaded.task.wake_at().map(|at| at.duration_since(self.now()));
            match wait.filter(|wait| worth_waiting && wait.as_secs() < 60 && !stop.is_cancelled()) {
                None => return Ok(Summary::from(&loaded)),
                Some(wait) => {
                    let mut wait = wait.try_into().unwrap_or_default();
                    if loaded.task.cause() == Some(Cause::Busy) {
                        wait = LOOK_AT_STORE.min(wait);
                    }
                    stop.run_until_cancelled(tokio::time::sleep(wait)).await;
                }
            }
        }
    }

    /// Moves the task until nothing is left to do now. Its jobs start only with one of `places`.
    pub(super) async fn advance(
        &self,
        id: TaskId,
        places: Arc<Semaphore>,
        stop: &CancellationToken,
    ) -> Result<Loaded, Error> {
        stop.run_until_cancelled(self.refresh_prices(&self.parts())).await;
        // Only this process drives the task, so a job that it finds running has lost its driver.
        self.apply(id, Event::Interrupted, false).await?;
        let mut loaded = self.apply(id, Event::Recheck, false).await?;
        let mut recheck = loaded.task.cause().is_some_and(Cause::may_end_early);
        let (mut work, mut sending) = (None::<Work>, None::<BoxFuture<'static, Event>>);
        let (mut place, mut queueing) = (None::<OwnedSemaphorePermit>, None);
        loop {
            let (task, project) = (&loaded.task, self.project(&loaded.project)?);
            let running = task.job.as_ref().map(|running| running.number);
            if work.as_ref().map(|work| work.number) != running {
                // The old job ends before its successor, or the release of its checkout, begins.
                drop(work.take());
                work = self.launch(&loaded, project.clone());
            }
            if let Some(work) =
                work.as_ref().filter(|_| task.job.as_ref().is_some_and(|it| it.capped))
            {
                work.capped.cancel();
            }
            let due = |at: Option<jiff::Timestamp>| at.is_some_and(|at| at <= self.now());
            if sending.is_none() && due(task.outbox.sends_at()) {
                sending = send_first(&loaded, project);
            }
            let ready = recheck || due(task.starts_at());
            if work.is_none() {
                place = None;
            }
            if ready && place.is_none() {
                queueing.get_or_insert_with(|| places.clone().acquire_owned().boxed());
            } else {
                queueing = None;
            }
            let active = work.is_some() || sending.is_some();
            if !active && !ready {
                return Ok(loaded);
            }
            let redactor = &self.parts().redactor;
            let on_tool = |tool: &str, detail: &Untrusted| {
                let shown = redactor.redact(detail.raw());
                (self.observer)(Progress::ToolCall(id, tool, &shown.as_ref().into()));
            };
            let event = tokio::select! {
                biased;
                () = stop.cancelled() => {
                    drop(work);
                    return self.apply(id, Event::Interrupted, false).await;
                }
                event = some(sending.as_mut()) => {
                    sending = None;
                    event
                }
                event = some(work.as_mut().map(|work| work.next(on_tool))) => event,
                granted = some(queueing.as_mut()) => {
                    (place, queueing) = (granted.ok(), None);
                    if std::mem::take(&mut recheck) { Event::Recheck } else { Event::Tick }
                }
                () = tokio::time::sleep(LOOK_AT_STORE), if active => Event::Tick,
            };
            loaded = self.apply(id, event, place.is_some()).await?;
        }
    }

    fn launch(&self, loaded: &Loaded, project: Arc<Project>) -> Option<Work> {
        let running = loaded.task.job.clone()?;
        let (number, (sender, events)) = (running.number, mpsc::unbounded_channel());
        let (id, task, parts) = (loaded.id, loaded.task.clone(), self.parts());
        let capped = CancellationToken::new();
        let launch =
            Launch { id, task, running, project, parts, events: sender, capped: capped.clone() };
        Some(Work { number, outcome: launch.run().boxed(), ended: None, events, capped })
    }
}

fn send_first(loaded: &Loaded, project: Arc<Project>) -> Option<BoxFuture<'static, Event>> {
    let first = loaded.task.outbox.effects.front()?.clone();
    let sent = effects::send(project, loaded.id, loaded.task.brief.id.clone(), first.effect);
    Some(sent.map(move |result| Event::Sent(first.number, result)).boxed())
}
