//! The three ways to send a document: JSON, a form, or the file as the body.

use std::sync::Arc;

use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::header;
use ear_ingest::Options;

use super::App;
use super::extract::{JsonBody, body_bytes};
use crate::api::{DocumentUpload, NewDocument};
use crate::problem::{Code, Problem};
use crate::source::Source;
use crate::{file, limits};

pub struct Uploaded(pub Source);

impl FromRequest<Arc<App>> for Uploaded {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let headers = request.headers();
        let header = |name: &str| headers.get(name).map(|value| utf8(name, value.as_bytes())).transpose();
        let content_type = header(header::CONTENT_TYPE.as_str())?.unwrap_or_default().to_ascii_lowercase();
        let mut upload = DocumentUpload {
            file: None,
            title: header("x-document-title")?,
            encoding: header("x-document-encoding")?,
            password: header("x-document-password")?,
        };
        match content_type.split(';').next().unwrap_or_default().trim() {
            "application/json" => {
                let JsonBody(NewDocument { text, title }) = JsonBody::from_request(request, app).await?;
                limits::check_text_bytes(text.len(), app.max_text_bytes)?;
                return Source::new(text, title.or(upload.title)).map(Self);
            }
            "multipart/form-data" => read_form(request, &mut upload).await?,
            _ => upload.file = Some(body_bytes(request).await?),
        }
        let DocumentUpload { file, title, encoding, password } = upload;
        let bytes = file.ok_or_else(|| Problem::invalid("the form has no field `file`"))?;
        let options = Options { encoding, password, ..app.file_options() };
        let mut source = file::from_file(bytes.into(), title, options).await?;
        if content_type.starts_with("application/x-www-form-urlencoded") && source.text.starts_with("{\"") {
            source
                .warnings
                .push("The body was stored as it is; to send JSON, set `Content-Type: application/json`.".into());
        }
        Ok(Self(source))
    }
}

async fn read_form(request: Request, upload: &mut DocumentUpload) -> Result<(), Problem> {
    let malformed = |cause: String| Problem::new(Code::MalformedRequest, format!("the form cannot be read: {cause}"));
    let broken = |error: MultipartError| malformed(error.body_text());
    let mut form = Multipart::from_request(request, &()).await.map_err(|rejection| malformed(rejection.body_text()))?;
    while let Some(field) = form.next_field().await.map_err(broken)? {
        let name = field.name().unwrap_or_default().to_owned();
        let file_name = field.file_name().map(str::to_owned);
        let bytes = field.bytes().await.map_err(broken)?;
        let setting = match name.as_str() {
            "file" if upload.file.is_some() => {
                return Err(Problem::invalid("the form has more than one `file`; send each by itself"));
            }
            "file" => {
                upload.file = Some(bytes);
                upload.title = upload.title.take().or(file_name);
                continue;
            }
            "title" => &mut upload.title,
            "encoding" => &mut upload.encoding,
            "password" => &mut upload.password,
            _ => {
                return Err(Problem::invalid(format!(
                    "unknown field `{name}`, expected `file`, `title`, `encoding` or `password`"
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

fn utf8(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Problem::invalid(format!("`{name}` is not UTF-8")))
}
