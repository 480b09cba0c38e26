//! The parts of the OpenAPI specification that belong to no single route.

use utoipa::OpenApi;
use utoipa::openapi::{self, ContentBuilder, Ref, ResponseBuilder};

use crate::problem::Problem;

#[derive(OpenApi)]
#[openapi(
    info(title = "EAR", description = "Answers questions about long documents, and proves where each answer came from."),
    tags(
        (name = "answers", description = "Questions, answered in four stages with verified quotes"),
        (name = "verify", description = "The verifier by itself"),
        (name = "documents", description = "Documents stored once and asked about by id"),
        (name = "operations", description = "Health and metrics"),
    ),
    components(schemas(Problem))
)]
struct Preamble;

pub fn preamble() -> openapi::OpenApi {
    Preamble::openapi()
}

/// Every operation fails in the same shape.
pub fn with_problems(mut specification: openapi::OpenApi) -> openapi::OpenApi {
    let problem = |description: &str| {
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
        ResponseBuilder::new().description(description).content("application/problem+json", content).build().into()
    };
    for path in specification.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            let responses = &mut operation.responses.responses;
            responses.insert(
                "4XX".into(),
                problem("The request is at fault, or the queue is full (429, with `Retry-After`)"),
            );
            responses.insert(
                "5XX".into(),
                problem("The server is not ready (503, with `Retry-After`), timed out or failed"),
            );
        }
    }
    specification
}
