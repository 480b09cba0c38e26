//! The routes, and the layers around them.

use std::sync::Arc;

use axum::error_handling::HandleErrorLayer;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, Uri};
use axum::response::IntoResponse;
use axum::{BoxError, Router, middleware};
use tower::ServiceBuilder;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::compatible::{self, anthropic, openai};
use super::state::{HttpSettings, RouterState};
use super::{
    access, answers, batches, body, check, collections, documents, feedback, health, mcp, observe, openapi, search,
    sources, verify, web,
};
use crate::error::{ApiError, Code};
use crate::service::wiring::Services;

pub fn router(services: Arc<Services>, settings: HttpSettings) -> Router {
    let (timeout, cors) = (settings.request_timeout, settings.origins.cors());
    let assistant = mcp::over_http(services.clone(), &settings);
    let state = RouterState { services, settings: Arc::new(settings) };
    let (routes, specification) = OpenApiRouter::with_openapi(openapi::preamble())
        .routes(routes!(answers::create, answers::list))
        .routes(routes!(answers::get, answers::delete))
        .routes(routes!(answers::cancel))
        .routes(routes!(feedback::give))
        .routes(routes!(feedback::export))
        .routes(routes!(search::search))
        .routes(routes!(verify::verify))
        .routes(routes!(check::check))
        .routes(routes!(documents::create, documents::list))
        .routes(routes!(documents::get, documents::delete))
        .routes(routes!(documents::text))
        .routes(routes!(documents::deletion))
        .routes(routes!(sources::file))
        .routes(routes!(sources::page))
        .routes(routes!(collections::create, collections::list))
        .routes(routes!(collections::get, collections::delete))
        .routes(routes!(collections::put_file))
        .routes(routes!(collections::remove))
        .routes(routes!(batches::create, batches::list))
        .routes(routes!(batches::get, batches::delete))
        .routes(routes!(batches::results))
        .routes(routes!(batches::cancel))
        .routes(routes!(batches::read_checklist))
        .routes(routes!(anthropic::route::create))
        .routes(routes!(openai::routes::create))
        .routes(routes!(openai::routes::models))
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
        .routes(routes!(health::metrics))
        .split_for_parts();
    // The default validator is a service on the internet.
    let docs = SwaggerUi::new("/docs")
        .url("/openapi.json", openapi::with_problems(openapi::with_keys(specification)))
        .config(Config::default().validator_url("none").try_it_out_enabled(true));

    let layers = ServiceBuilder::new()
        .layer(middleware::from_fn(compatible::errors::reshape))
        .layer(CatchPanicLayer::custom(|_| {
            ApiError::new(Code::Internal, "the request crashed; the server's log says where").into_response()
        }))
        .layer(HandleErrorLayer::new(move |_: BoxError| std::future::ready(ApiError::timed_out(timeout))))
        .timeout(timeout)
        .layer(middleware::from_fn_with_state(state.clone(), access::admit))
        .layer(middleware::from_fn_with_state(state.clone(), body::buffer))
        .layer(DefaultBodyLimit::disable());
    let mut router = routes
        .route_service(mcp::PATH, assistant)
        .merge(docs)
        .merge(web::router())
        .fallback(async |uri: Uri| {
            ApiError::new(Code::NotFound, format!("there is no route {}; see /docs", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            ApiError::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .layer(layers);
    // Outside the check of keys, which a browser's preflight does not carry.
    if let Some(cors) = cors {
        router = router.layer(cors);
    }
    router.layer(middleware::from_fn_with_state(state.clone(), observe::observe)).with_state(state)
}
