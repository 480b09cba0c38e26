//! The parts of the OpenAPI specification that belong to no single route.

use utoipa::OpenApi;
use utoipa::openapi::{self, ContentBuilder, Ref, ResponseBuilder};

use crate::compatible::errors::{AnthropicError, OpenAiError, Vendor};
use crate::problem::Problem;

#[derive(OpenApi)]
#[openapi(
    info(title = "EAR", description = "Answers questions about long documents, and proves where each answer came from."),
    tags(
        (name = "answers", description = "Questions, answered in four stages with verified quotes"),
        (name = "verify", description = "The verifier by itself"),
        (name = "documents", description = "Documents stored once and asked about by id"),
        (name = "compatible", description = "The same answers, for Anthropic's and OpenAI's clients"),
        (name = "operations", description = "Health and metrics"),
    ),
    components(schemas(Problem, AnthropicError, OpenAiError))
)]
struct Preamble;

pub fn preamble() -> openapi::OpenApi {
    Preamble::openapi()
}

/// Every operation fails in the same shape, or in its vendor's.
pub fn with_problems(mut specification: openapi::OpenApi) -> openapi::OpenApi {
    for (route, path) in &mut specification.paths.paths {
        let (schema, content_type) = match Vendor::of(route) {
            Some(Vendor::Anthropic) => ("AnthropicError", "application/json"),
            Some(Vendor::OpenAi) => ("OpenAiError", "application/json"),
            None => ("Problem", "application/problem+json"),
        };
        let problem = |description: &str| {
            let content = ContentBuilder::new().schema(Some(Ref::from_schema_name(schema))).build();
            ResponseBuilder::new().description(description).content(content_type, content).build().into()
        };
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
