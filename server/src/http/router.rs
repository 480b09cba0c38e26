//! The routes, and the layers around them.

mod access;
mod answers;
mod app;
mod body;
mod documents;
pub mod extract;
mod health;
pub mod job;
mod observe;
mod openapi;
pub mod sources;
mod sweep;
mod upload;
mod verify;
mod web;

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

pub use answers::event_stream;
pub use app::App;
pub use observe::RequestId;
pub use sweep::Sweep;

use crate::compatible::{self, anthropic, openai};
use crate::problem::{Code, Problem};

pub fn router(app: Arc<App>) -> Router {
    let (routes, specification) = OpenApiRouter::with_openapi(openapi::preamble())
        .routes(routes!(answers::create, answers::list))
        .routes(routes!(answers::get, answers::delete))
        .routes(routes!(answers::cancel))
        .routes(routes!(verify::verify))
        .routes(routes!(documents::create, documents::list))
        .routes(routes!(documents::get, documents::delete))
        .routes(routes!(documents::text))
        .routes(routes!(anthropic::create))
        .routes(routes!(openai::create))
        .routes(routes!(openai::models))
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
        .routes(routes!(health::metrics))
        .split_for_parts();
    // The default validator is a service on the internet.
    let docs = SwaggerUi::new("/docs")
        .url("/openapi.json", openapi::with_problems(openapi::with_keys(specification)))
        .config(Config::default().validator_url("none").try_it_out_enabled(true));

    let timed_out = app.timed_out();
    let layers = ServiceBuilder::new()
        .layer(middleware::from_fn(compatible::errors::reshape))
        .layer(CatchPanicLayer::custom(|_| {
            Problem::new(Code::Internal, "the request crashed; the server's log says where").into_response()
        }))
        .layer(HandleErrorLayer::new(move |_: BoxError| std::future::ready(timed_out.clone())))
        .timeout(app.request_timeout)
        .layer(middleware::from_fn_with_state(app.clone(), access::admit))
        .layer(middleware::from_fn_with_state(app.clone(), body::buffer))
        .layer(DefaultBodyLimit::disable());
    let mut router = routes
        .merge(docs)
        .merge(web::router())
        .fallback(async |uri: Uri| Problem::new(Code::NotFound, format!("there is no route {}; see /docs", uri.path())))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .layer(layers);
    // Outside the check of keys, which a browser's preflight does not carry.
    if let Some(cors) = app.access.origins.cors() {
        router = router.layer(cors);
    }
    router.layer(middleware::from_fn_with_state(app.clone(), observe::observe)).with_state(app)
}
