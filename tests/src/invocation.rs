//! One run of a function, which a fault can end at any of its calls.

use std::sync::Arc;

use tokio::sync::Notify;

tokio::task_local! {
    static CURRENT: (Arc<str>, Arc<Notify>);
}

/// Runs `work` as an invocation called `name`. It gives nothing if it dies.
pub async fn invoke<T>(name: &str, work: impl Future<Output = T>) -> Option<T> {
    let death = Arc::new(Notify::new());
    tokio::select! {
        biased;
        () = death.notified() => None,
        output = CURRENT.scope((name.into(), Arc::clone(&death)), work) => Some(output),
    }
}

/// The name of the invocation that is running.
pub fn current_invocation() -> Arc<str> {
    CURRENT.try_with(|(name, _)| Arc::clone(name)).unwrap_or_default()
}

/// Ends the invocation that is running, with all else that it has under way.
pub async fn die<T>() -> T {
    CURRENT.with(|(_, death)| death.notify_one());
    std::future::pending().await
}
