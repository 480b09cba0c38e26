//! The three ways to send a document: JSON, a form, or the file as the body.

use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::header;

use super::extract::{JsonBody, body_bytes};
use super::state::RouterState;
use super::wire::{DocumentUpload, NewDocument, check_metadata, check_name};
use crate::error::{ApiError, Code};
use crate::limits;
use crate::service::Filing;
use crate::service::documents::Upload;
use crate::service::files::FileDetails;
use crate::service::loaded_document::LoadedDocument;
use crate::service::records::Metadata;

pub struct UploadRequest(pub Upload, pub Filing);

impl FromRequest<RouterState> for UploadRequest {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &RouterState) -> Result<Self, ApiError> {
        let headers = request.headers();
        let header = |name: &str| headers.get(name).map(|value| utf8(name, value.as_bytes())).transpose();
        let content_type = header(header::CONTENT_TYPE.as_str())?.unwrap_or_default().to_ascii_lowercase();
        let mut upload = DocumentUpload {
            file: None,
            title: header("x-document-title")?,
            encoding: header("x-document-encoding")?,
            password: header("x-document-password")?,
            collection: header("x-document-collection")?,
            metadata: header("x-document-metadata")?,
        };
        match content_type.split(';').next().unwrap_or_default().trim() {
            "application/json" => {
                let JsonBody(NewDocument { text, title, collection, metadata }) =
                    JsonBody::from_request(request, state).await?;
                limits::check_text_bytes(text.len(), state.settings.max_text_bytes)?;
                let filing = filing(collection.or(upload.collection), metadata.or(parsed(upload.metadata)?))?;
                return Ok(Self(Upload::Text(LoadedDocument::new(text, title.or(upload.title))?.into()), filing));
            }
            "multipart/form-data" => read_form(request, &mut upload).await?,
            _ => upload.file = Some(body_bytes(request).await?),
        }
        let DocumentUpload { file, title, encoding, password, collection, metadata } = upload;
        let bytes = file.ok_or_else(|| ApiError::invalid("the form has no field `file`"))?;
        let is_url_encoded = content_type.starts_with("application/x-www-form-urlencoded");
        let file = Upload::File(bytes.into(), FileDetails { title, encoding, password }, is_url_encoded);
        Ok(Self(file, filing(collection, parsed(metadata)?)?))
    }
}

fn parsed(metadata: Option<String>) -> Result<Option<Metadata>, ApiError> {
    let broken = |error| ApiError::invalid(format!("`metadata` is not a JSON object: {error}"));
    metadata.map(|json| serde_json::from_str(&json).map_err(broken)).transpose()
}

fn filing(collection: Option<String>, metadata: Option<Metadata>) -> Result<Filing, ApiError> {
    let metadata = metadata.map(|metadata| check_metadata("metadata", metadata)).transpose()?;
    Ok(Filing { collection: collection.as_deref().map(check_name).transpose()?, metadata, file: None })
}

async fn read_form(request: Request, upload: &mut DocumentUpload) -> Result<(), ApiError> {
    let malformed = |cause: String| ApiError::new(Code::MalformedRequest, format!("the form cannot be read: {cause}"));
    let broken = |error: MultipartError| malformed(error.body_text());
    let mut form = Multipart::from_request(request, &()).await.map_err(|rejection| malformed(rejection.body_text()))?;
    while let Some(field) = form.next_field().await.map_err(broken)? {
        let name = field.name().unwrap_or_default().to_owned();
        let file_name = field.file_name().map(str::to_owned);
        let bytes = field.bytes().await.map_err(broken)?;
        let setting = match name.as_str() {
            "file" if upload.file.is_some() => {
                return Err(ApiError::invalid("the form has more than one `file`; send each by itself"));
            }
            "file" => {
                upload.file = Some(bytes);
                upload.title = upload.title.take().or(file_name);
                continue;
            }
            "title" => &mut upload.title,
            "encoding" => &mut upload.encoding,
            "password" => &mut upload.password,
            "collection" => &mut upload.collection,
            "metadata" => &mut upload.metadata,
            _ => {
                return Err(ApiError::invalid(format!(
                    "unknown field `{name}`, expected `file`, `title`, `encoding`, `password`, `collection` or `metadata`"
                )));
            }
        };
        // Browsers send a field that was left empty.
        if !bytes.is_empty() {
            *setting = Some(utf8(&name, &bytes)?);
        }
    }
    Ok(())
}

pub fn utf8(name: &str, bytes: &[u8]) -> Result<String, ApiError> {
    String::from_utf8(bytes.to_vec()).map_err(|_| ApiError::invalid(format!("`{name}` is not UTF-8")))
}
