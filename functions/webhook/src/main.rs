//! The webhook Lambda.

use lambda_http::{Error, Request, service_fn};
use paidonce_engine::{config::Scope, runtime::Function};

/// A notice is thousands of small allocations in the SDK.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = &Function::start(Scope::Verify, &|name| std::env::var(name).ok()).await?;
    lambda_http::run(service_fn(|request: Request| async move {
        Ok::<_, Error>(function.measure(paidonce_webhook::handle(&function.live, &request)).await)
    }))
    .await
}
