//! Lets replies to the channels go first. On AWS each function scales apart; here they share a few
//! cores, and in a burst it is the queues that should wait.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Semaphore, time::sleep};

/// More would only slow one another until all of them ran out of time.
const NOTICES_AT_ONCE: usize = 64;
/// With more notices than this under way, the webhook is falling behind.
const NOTICES_WHEN_CALM: usize = 3;
const LOOK_GAP: Duration = Duration::from_millis(1);
/// However busy the webhook is, the queues move.
const LOOKS_MAX: usize = 100;

/// The webhook's turns.
#[derive(Clone)]
pub struct Priority(Arc<Semaphore>);

impl Default for Priority {
    fn default() -> Self {
        Self(Semaphore::new(NOTICES_AT_ONCE).into())
    }
}

impl Priority {
    /// Takes a notice in its turn.
    pub async fn take<T>(&self, notice: impl Future<Output = T>) -> T {
        let _turn = self.0.acquire().await;
        notice.await
    }

    /// Waits a while for the webhook to catch up.
    pub async fn give_way(&self) {
        for _ in 0..LOOKS_MAX {
            if NOTICES_AT_ONCE - self.0.available_permits() <= NOTICES_WHEN_CALM {
                return;
            }
            sleep(LOOK_GAP).await;
        }
    }
}
