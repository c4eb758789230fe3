//! Running the jobs that queues and the reconciler hand over.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use paidonce_store::Job;

use crate::{Engine, Error, metrics::Metric};

impl Engine {
    /// Runs the job in a queue message, for at most `time`. Returns whether the message is done
    /// with. A failure, even a panic, stays with that one message.
    pub async fn run_message(&self, body: &str, time: Duration) -> bool {
        let job = match Job::from_message(body) {
            Ok(job) => job,
            Err(error) => {
                self.note_failed_job(&error.into(), "", "reading a message");
                return false;
            }
        };
        let result =
            tokio::time::timeout(time, self.run(&job)).await.unwrap_or(Err(Error::OutOfTime));
        result.inspect_err(|error| self.note_failed_job(error, job.name(), "a job")).is_ok()
    }

    pub(crate) fn note_failed_job(&self, error: &Error, name: &str, doing: &str) {
        error.log(name, doing);
        self.metrics.add(Metric::JobsFailed, 1);
    }

    pub(crate) async fn run(&self, job: &Job) -> Result<(), Error> {
        let work = async {
            match job {
                // A postponed notice must not hold up its group: it may wait for a later one.
                Job::Apply { notice, links } => {
                    self.apply_or_postpone(notice, links).await.map(drop)
                }
                Job::Bill { account, day, runs } => {
                    Box::pin(self.run_bill(account, *day, *runs)).await
                }
                Job::Audit { audit, runs } => Box::pin(self.run_audit(audit, *runs)).await,
                Job::Tend { order } => self.tend(order).await,
                Job::Deliver { order, sequence, endpoint } => {
                    self.deliver(order, *sequence, endpoint.as_ref()).await
                }
            }
        };
        match AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(Error::Panicked)) {
            // The next try is already planned, so the queue need not make one of its own.
            Err(Error::Channel(_)) => Ok(()),
            result => result,
        }
    }
}
