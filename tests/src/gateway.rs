//! API Gateway's part: from a request to a handler, and from its answer back.

use lambda_http::RequestExt;
use paidonce_engine::Live;
use serde_json::Value;
use tower::ServiceExt;

/// A request to the API. `call` is such as `PUT /v1/orders/a`.
pub fn api_request(key: &str, call: &str, body: String) -> http::Request<String> {
    let (method, path) = call.split_once(' ').unwrap();
    let request = http::Request::builder().method(method).uri(path);
    request.header("authorization", format!("Bearer {key}")).body(body).unwrap()
}

/// The status of the API's answer, and its body as JSON or null.
pub async fn ask_api(router: &axum::Router, request: http::Request<String>) -> (u16, Value) {
    let Ok(response) = router.clone().oneshot(request).await;
    let status = response.status().as_u16();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, serde_json::from_slice(&body).unwrap_or_default())
}

/// The status and body of the webhook's reply.
pub async fn post_to_webhook(
    webhook: &Live,
    path: &str,
    headers: &[(&str, String)],
    body: &[u8],
) -> (u16, String) {
    let with_header = |request: http::request::Builder, (name, value): &(&str, String)| {
        request.header(*name, value)
    };
    let request = headers.iter().fold(http::Request::post(path), with_header);
    let request = request.body(body.to_vec().into()).unwrap().with_raw_http_path(path);
    let response = paidonce_webhook::handle(webhook, &request).await;
    (response.status().as_u16(), response.into_body())
}
