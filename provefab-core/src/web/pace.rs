//! Lets calls go no faster than a service allows.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep_until},
};

/// A rate limit that allows a burst.
#[derive(Debug)]
pub struct Pace {
    gap: Duration,
    burst: u32,
    /// When the turns so far would have ended, had each waited for its gap.
    caught_up: Mutex<Instant>,
}

impl Pace {
    /// `burst` turns may go at once, and after them one each `gap`.
    pub fn new(burst: u32, gap: Duration) -> Self {
        Self { gap, burst, caught_up: Mutex::new(Instant::now()) }
    }

    /// Waits for one turn. No other starts while the guard lives.
    pub async fn turn(&self) -> MutexGuard<'_, Instant> {
        self.turns(1).await
    }

    /// As [`turn`](Self::turn), for a call that counts as `count` of them.
    pub async fn turns(&self, count: u32) -> MutexGuard<'_, Instant> {
        let mut caught_up = self.caught_up.lock().await;
        let now = Instant::now();
        let next = (*caught_up).max(now) + self.gap * count;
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
