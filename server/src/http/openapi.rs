//! The parts of the OpenAPI specification that belong to no single route.

use utoipa::OpenApi;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{AnyOf, AnyOfBuilder, ObjectBuilder, Type};
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, ContentBuilder, Ref, RefOr, ResponseBuilder, Schema};

use super::compatible::errors::{AnthropicError, OpenAiError, Vendor};
use super::errors::ProblemDetails;

#[derive(OpenApi)]
#[openapi(
    info(title = "EAR", description = "Answers questions about long documents, and proves where each answer came from."),
    tags(
        (name = "answers", description = "Questions, answered in four stages with verified quotes"),
        (name = "search", description = "The search by itself"),
        (name = "verify", description = "The checks of quotes and of claims by themselves"),
        (name = "documents", description = "Documents stored once and asked about by id"),
        (name = "collections", description = "Named sets of documents"),
        (name = "batches", description = "Each of some questions, asked of each of some documents"),
        (name = "compatible", description = "The same answers, for Anthropic's and OpenAI's clients"),
        (name = "operations", description = "Health and metrics"),
    ),
    components(schemas(ProblemDetails, AnthropicError, OpenAiError))
)]
struct Preamble;

pub fn preamble() -> openapi::OpenApi {
    Preamble::openapi()
}

/// Every operation of the API takes a key, if any exist, and those that answer take an idempotency key.
pub fn with_keys(mut specification: openapi::OpenApi) -> openapi::OpenApi {
    let components = specification.components.get_or_insert_default();
    components.add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("x-api-key", SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("x-api-key"))));
    let either = ["bearer", "x-api-key"].map(|name| SecurityRequirement::new(name, [""; 0]));
    let retry = ParameterBuilder::new()
        .name("Idempotency-Key")
        .parameter_in(ParameterIn::Header)
        .description(Some("The same request under the same key is answered once, and gets that answer again"))
        .schema(Some(ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)).max_length(Some(255))))
        .build();
    for (route, path) in specification.paths.paths.iter_mut().filter(|(route, _)| route.starts_with("/v1/")) {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.security = Some([&either[..], &[SecurityRequirement::default()]].concat());
        }
        let answers = ["/v1/answers", "/v1/messages", "/v1/chat/completions"].contains(&route.as_str());
        if let Some(operation) = path.post.as_mut().filter(|_| answers) {
            operation.parameters.get_or_insert_default().push(retry.clone().into());
        }
    }
    specification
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
                problem("The request or its key is at fault, or it is one too many (429, with `Retry-After`)"),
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
