//! Sends writes one at a time, and no faster than a service allows.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep_until},
};

pub(crate) struct Pace {
    gap: Duration,
    burst: u32,
    /// When the writes so far would have ended, had each waited for its gap.
    caught_up: Mutex<Instant>,
}

impl Pace {
    /// `burst` writes may go at once, and after them one each `gap`.
    pub fn new(burst: u32, gap: Duration) -> Self {
        Self { gap, burst, caught_up: Mutex::new(Instant::now()) }
    }

    /// No other write starts while the guard lives.
    pub async fn turn(&self) -> MutexGuard<'_, Instant> {
        let mut caught_up = self.caught_up.lock().await;
        let now = Instant::now();
        let next = (*caught_up).max(now) + self.gap;
        if let Some(wait) = (next - now).checked_sub(self.gap * self.burst).filter(|w| !w.is_zero())
        {
            sleep_until(now + wait).await;
        }
        *caught_up = next;
        caught_up
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_burst_goes_at_once_and_the_rest_is_spaced() {
    let pace = Pace::new(3, Duration::from_secs(1));
    for _ in 0..2 {
        let (start, mut seconds) = (Instant::now(), Vec::new());
        for _ in 0..5 {
            drop(pace.turn().await);
            seconds.push(start.elapsed().as_secs());
        }
        assert_eq!(seconds, [0, 0, 0, 1, 2]);
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}
