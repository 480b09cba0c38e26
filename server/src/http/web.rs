//! The page at `/`. Its files are in `server/web`, and are built into the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing inline, nothing from another host, and no way for a script to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$((concat!("/web/", $name), include_str!(concat!("../../web/", $name)))),+]
    };
}

/// Paths and contents, by content type.
const FILES: [(&str, &[(&str, &str)]); 4] = [
    ("text/html; charset=utf-8", &[("/", include_str!("../../web/index.html"))]),
    ("image/svg+xml", files!["icon.svg"]),
    ("text/css; charset=utf-8", files!["controls.css", "evidence.css", "layout.css"]),
    (
        "text/javascript; charset=utf-8",
        files![
            "adding.js",
            "api.js",
            "asking.js",
            "batch.js",
            "calculations.js",
            "checking.js",
            "checks.js",
            "chunks.js",
            "citing.js",
            "claims.js",
            "clicks.js",
            "discarding.js",
            "documents.js",
            "dom.js",
            "drafts.js",
            "feedback.js",
            "folders.js",
            "following.js",
            "history.js",
            "indexing.js",
            "judging.js",
            "kept.js",
            "key.js",
            "main.js",
            "navigation.js",
            "opening.js",
            "paged.js",
            "previous.js",
            "quotes.js",
            "readiness.js",
            "reply.js",
            "restoring.js",
            "results.js",
            "reviewing.js",
            "scans.js",
            "splitting.js",
            "stored.js",
            "tabs.js",
            "titles.js",
            "trimming.js",
            "turns.js",
            "unsure.js",
            "uploading.js",
            "viewer.js",
            "words.js",
            "wrapping.js",
        ],
    ),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for (content_type, files) in FILES {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            // After an upgrade, a browser must not mix two versions' modules.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        for &(path, content) in files {
            router = router.route(path, get((headers.clone(), content)));
        }
    }
    router
}
