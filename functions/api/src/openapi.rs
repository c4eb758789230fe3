//! What the OpenAPI document says of all routes alike.

use paidonce_domain::{AdjustmentId, AuditId, UploadId, view::EventBody};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use crate::{
    extract::{Cursor, Day, Moment},
    problem::Problem,
    sheet::Format,
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "paidonce",
        description = "Amounts are integers in the currency's ISO 4217 minor unit. A PUT is safe \
                       to repeat: 201 the first time, 200 for the same body, 409 for another."
    ),
    components(schemas(
        Problem,
        EventBody,
        Cursor,
        AdjustmentId,
        AuditId,
        UploadId,
        Day,
        Moment,
        Format
    ))
)]
struct Base;

/// Adds the key that `/v1` needs and the problem that any call can answer with.
pub fn complete(routes: openapi::OpenApi) -> openapi::OpenApi {
    let mut document = Base::openapi().merge_from(routes);
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", scheme);
    let problem = ResponseBuilder::new()
        .description("Why the call failed.")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for (_, item) in document.paths.paths.iter_mut().filter(|(path, _)| path.starts_with("/v1")) {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch].into_iter().flatten()
        {
            operation.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    document
}
