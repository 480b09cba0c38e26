//! The parts of the OpenAPI specification that belong to no single route.

use utoipa::OpenApi;
use utoipa::openapi::schema::{AnyOf, AnyOfBuilder, ObjectBuilder, Type};
use utoipa::openapi::{self, ContentBuilder, Ref, RefOr, ResponseBuilder, Schema};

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

/// Every operation fails in the same shape, or in its vendor's, before a stream or within it.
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
            if let Some(RefOr::T(success)) = responses.get_mut("200")
                && let Some(RefOr::T(stream)) = success.content.get_mut("text/event-stream")
            {
                stream.schema = stream.schema.take().map(|data| event(data, schema, Vendor::of(route)));
            }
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
    // utoipa says `oneOf`, but a `delta` also has all that a `stage` has.
    let events = specification.components.as_mut().and_then(|components| components.schemas.get_mut("StreamEvent"));
    if let Some(RefOr::T(events)) = events
        && let Schema::OneOf(one) = events.clone()
    {
        *events = Schema::AnyOf(AnyOf { items: one.items, description: one.description, ..AnyOf::default() });
    }
    specification
}

/// A server-sent event is a name and a string, which here holds `data` or an error as JSON.
fn event(data: RefOr<Schema>, error: &str, vendor: Option<Vendor>) -> RefOr<Schema> {
    let string = || ObjectBuilder::new().schema_type(Type::String);
    let content = Schema::AnyOf(AnyOfBuilder::new().item(data).item(Ref::from_schema_name(error)).build());
    let mut data =
        AnyOfBuilder::new().item(string().content_media_type("application/json").content_schema(Some(content)));
    if vendor == Some(Vendor::OpenAi) {
        data = data.item(string().enum_values(Some(["[DONE]"])));
    }
    ObjectBuilder::new()
        .property("event", string())
        .property("data", Schema::AnyOf(data.build()))
        .required("data")
        .into()
}
