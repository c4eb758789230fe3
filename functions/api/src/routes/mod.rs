//! The routes, by subject. Each handler's comment is its summary in the OpenAPI document.

mod audits;
mod bills;
mod cases;
mod customers;
mod history;
mod ledger;
mod orders;
mod stock;

use std::sync::Arc;

use axum::{Json, http::StatusCode};
use paidonce_engine::{Live, Page, Pass, PassReport, Put};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{auth::Supporter, extract::Cursor, problem::Problem};

type Routes = OpenApiRouter<Arc<Live>>;
type Answer<T> = Result<Json<T>, Problem>;
type PutAnswer<T> = Result<(StatusCode, Json<T>), Problem>;

pub fn all() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(reconcile))
        .merge(stock::routes())
        .merge(orders::routes())
        .merge(customers::routes())
        .merge(cases::routes())
        .merge(history::routes())
        .merge(ledger::routes())
        .merge(bills::routes())
        .merge(audits::routes())
}

fn put_answer<T>((put, body): (Put, T)) -> (StatusCode, Json<T>) {
    (if put == Put::Created { StatusCode::CREATED } else { StatusCode::OK }, Json(body))
}

/// One page of a list.
#[derive(Serialize, ToSchema)]
struct List<T> {
    items: Vec<T>,
    /// What to pass as `after` for the next page, or null at the end.
    next: Option<String>,
}

fn list<T>(page: Page<T>) -> Json<List<T>> {
    Json(List { items: page.items, next: page.next })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    after: Option<Cursor>,
}

/// Answers once the configuration is loaded. It needs no key, and so calls nothing.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = String)))]
async fn health() -> &'static str {
    "ok"
}

/// Runs one pass of the reconciler now.
#[utoipa::path(post, path = "/v1/reconcile", responses((status = OK, body = PassReport)))]
async fn reconcile(Supporter(caller): Supporter) -> Json<PassReport> {
    Json(caller.engine.reconcile(Pass::NOW).await)
}
