//! Finds a checkpoint's safetensors files and checks that they are whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::error::{ModelError, read_json};

pub const SINGLE_FILE: &str = "model.safetensors";
pub const INDEX_FILE: &str = "model.safetensors.index.json";

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The names of the weight files that `folder` should hold.
pub fn file_names(folder: &Path) -> Result<BTreeSet<String>, ModelError> {
    let index = folder.join(INDEX_FILE);
    if !index.exists() {
        return Ok([SINGLE_FILE.to_owned()].into());
    }
    let is_plain = |name: &&str| Path::new(name).file_name().is_some_and(|base| base == *name);
    read_json(&index)?["weight_map"]
        .as_object()
        .and_then(|map| map.values().map(|name| name.as_str().filter(is_plain).map(String::from)).collect())
        .ok_or_else(|| ModelError::in_file(&index, "`weight_map` must map tensors to files in the same folder"))
}

/// Where a tensor lies in its file.
#[derive(Clone, Debug)]
pub struct StoredTensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    file: PathBuf,
    bytes: Range<u64>,
}

impl StoredTensor {
    pub fn read(&self) -> Result<Vec<u8>, ModelError> {
        let mut bytes = vec![0; (self.bytes.end - self.bytes.start) as usize];
        let read = File::open(&self.file).and_then(|file| file.read_exact_at(&mut bytes, self.bytes.start));
        read.map(|()| bytes).map_err(|error| ModelError::in_file(&self.file, error))
    }
}

/// The tensors of all `files` by name, once each file is seen to be whole.
pub fn tensors(files: &[PathBuf]) -> Result<BTreeMap<String, StoredTensor>, ModelError> {
    let mut tensors = BTreeMap::new();
    for file in files {
        let (data_start, metadata) = read_header(file).map_err(|cause| ModelError::in_file(file, cause))?;
        for (name, info) in metadata.tensors() {
            let bytes = data_start + info.data_offsets.0 as u64..data_start + info.data_offsets.1 as u64;
            tensors
                .insert(name, StoredTensor { dtype: info.dtype, shape: info.shape.clone(), file: file.clone(), bytes });
        }
    }
    Ok(tensors)
}

fn read_header(file: &Path) -> Result<(u64, Metadata), Box<dyn std::error::Error>> {
    const NOT_SAFETENSORS: &str = "damaged, or not a safetensors file";
    let mut file = File::open(file)?;
    let actual = file.metadata()?.len();
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| NOT_SAFETENSORS)?;
    let header_bytes = u64::from_le_bytes(length);
    if header_bytes > MAX_HEADER_BYTES {
        return Err(NOT_SAFETENSORS.into());
    }
    let mut header = Vec::new();
    file.take(header_bytes).read_to_end(&mut header)?;
    let metadata: Metadata = serde_json::from_slice(&header).map_err(|error| format!("{NOT_SAFETENSORS}: {error}"))?;
    let expected = 8 + header_bytes + metadata.data_len() as u64;
    if actual != expected {
        return Err(format!("damaged: it has {actual} bytes, and its header says {expected}").into());
    }
    Ok((8 + header_bytes, metadata))
}
