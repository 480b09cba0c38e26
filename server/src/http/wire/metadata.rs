use serde_json::Value;

use crate::error::ApiError;
use crate::limits;
use crate::service::records::Metadata;

/// A filter, which is named `where`, may also have arrays of values.
pub fn check_metadata(field: &str, metadata: Metadata) -> Result<Metadata, ApiError> {
    let is_plain = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    let is_choice = |value: &Value| field == "where" && value.as_array().is_some_and(|all| all.iter().all(is_plain));
    if let Some((name, _)) = metadata.iter().find(|(_, value)| !is_plain(value) && !is_choice(value)) {
        return Err(ApiError::invalid(format!("`{field}.{name}` must be a string, a number or a boolean")));
    }
    let count = Value::from(metadata.clone()).to_string().chars().count();
    limits::check_count(count, limits::METADATA_CHARACTERS, &format!("characters in `{field}`")).map(|()| metadata)
}
