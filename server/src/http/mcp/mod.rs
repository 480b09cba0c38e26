//! The Model Context Protocol, at `/mcp` and over stdio. Each tool does what its route does.

mod tools;

use std::sync::Arc;
use std::time::Instant;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::answers::whole_reply;
use super::state::HttpSettings;
use super::verify::verified;
use super::wire::{
    AnswerRequest, CheckRequest, CheckResults, Collection, DocumentInfo, DocumentQuery, Paginated, SearchRequest,
    SearchResults,
};
use crate::error::ApiError;
use crate::limits;
use crate::owner::{Caller, Owner};
use crate::service::PageRequest;
use crate::service::answers::Submission;
use crate::service::wiring::Services;

pub const PATH: &str = "/mcp";

#[derive(Clone)]
struct Assistant {
    services: Arc<Services>,
    /// What an owner's calls under way may hold over HTTP. None over stdio, whose one user is the local owner.
    byte_limit: Option<usize>,
}

/// It keeps no sessions, so any replica takes any request, and each is checked for its key.
pub(super) fn over_http(
    services: Arc<Services>,
    settings: &HttpSettings,
) -> StreamableHttpService<impl ServerHandler + use<>, NeverSessionManager> {
    let assistant = Assistant { services, byte_limit: Some(settings.max_held_bytes()) };
    // `access` has checked the host and the origin.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(settings.max_body_bytes());
    StreamableHttpService::new(move || Ok(assistant.clone()), Arc::default(), config)
}

/// Returns when the client closes its end.
pub async fn over_stdio(services: Arc<Services>) -> anyhow::Result<()> {
    Assistant { services, byte_limit: None }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl ServerHandler for Assistant {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ear", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = match self.byte_limit {
            None => Some(Caller::unlimited(Owner::local())),
            Some(_) => context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get().cloned()),
        };
        let caller = caller.ok_or_else(|| ErrorData::internal_error("the request has no caller", None))?;
        let account = self.services.access.open_account(&caller, self.byte_limit.unwrap_or(usize::MAX));
        let call = account.charge_for(self.call(caller, &request.name, request.arguments.unwrap_or_default().into()));
        // Dropping the call stops its work.
        let outcome = context.ct.run_until_cancelled(call).await;
        match outcome.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))? {
            Ok(Some(value)) => Ok(CallToolResult::structured(value).into()),
            Ok(None) => Err(ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None)),
            Err(error) => {
                error.log();
                Ok(CallToolResult::error(vec![ContentBlock::text(error.detail)]).into())
            }
        }
    }
}

impl Assistant {
    /// None if there is no such tool.
    async fn call(&self, caller: Caller, tool: &str, arguments: Value) -> Result<Option<Value>, ApiError> {
        let Services { answers, collections, documents, searches, verifications, .. } = &*self.services;
        // A client starts its server when it needs it, and would not know to try again.
        if self.byte_limit.is_none() && ["search", "ask", "check_claims"].contains(&tool) {
            self.services.until_answering().await;
        }
        Ok(Some(match tool {
            "list_documents" => {
                let DocumentQuery { collection, limit, cursor } = parse(arguments)?;
                let page = PageRequest::new(limit, cursor.as_deref())?;
                let page: Paginated<DocumentInfo> =
                    documents.list(&caller.owner, collection.as_deref(), page).await?.into();
                let newest = PageRequest::new(Some(limits::PAGE_SIZE), None)?;
                let newest: Paginated<Collection> = collections.list(&caller.owner, newest).await?.into();
                json!({"documents": page.data, "next_cursor": page.next_cursor, "collections": newest.data})
            }
            "search" => {
                let search = parse::<SearchRequest>(arguments)?.check()?;
                json!(SearchResults::from(searches.search(&caller, search).await?))
            }
            "ask" => {
                let (mut request, arrived): (AnswerRequest, _) = (parse(arguments)?, Instant::now());
                if request.background == Some(true) || request.stream == Some(true) {
                    return Err(ApiError::invalid(
                        "this tool waits for its answer, and takes no `background` or `stream`",
                    ));
                }
                let (question, documents) = (request.check()?, request.take_documents()?);
                let submission = Submission { question, documents, warnings: Vec::new(), arrived };
                json!(whole_reply(answers.clone().submit(caller, submission).await?).await?)
            }
            "verify_quotes" => json!(verified(verifications, &caller.owner, parse(arguments)?).await?),
            "check_claims" => {
                let (documents, claims) = parse::<CheckRequest>(arguments)?.check()?;
                json!(CheckResults::from(searches.check_claims(&caller, documents, claims).await?))
            }
            _ => return Ok(None),
        }))
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(arguments).map_err(|error| ApiError::invalid(error.to_string()))
}
