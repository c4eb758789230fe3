//! The demo's sale on another make of DynamoDB and SQS. `.ci/second-opinion` runs it.

use paidonce::{demo, local::Emulators};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs ministack"]
async fn the_demo_ends_with_the_right_books_on_other_emulators() {
    let port = std::env::var("PAIDONCE_TEST_AWS_PORT").unwrap().parse().unwrap();
    demo::run_on(Emulators::at(port).await.unwrap(), 200).await.unwrap();
}
