//! On a CPU, mistralrs takes a layer's experts only as two stacked tensors, and Qwen ships each apart.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use ear_model::StoredTensor;
use safetensors::tensor::TensorView;

type Tensors = BTreeMap<String, StoredTensor>;

const FIRST_EXPERT: &str = ".0.down_proj.weight";

/// The name of each layer's block of experts, such as `model.layers.0.mlp.experts`.
pub fn blocks(tensors: &Tensors) -> BTreeSet<&str> {
    tensors.keys().filter_map(|name| name.strip_suffix(FIRST_EXPERT)).collect()
}

pub fn write_stacked(tensors: &Tensors, block: &str, file: &Path) -> Result<(), Box<dyn Error>> {
    let dtype = tensors[&format!("{block}{FIRST_EXPERT}")].dtype;
    let gate_up = stack(tensors, block, &["gate_proj", "up_proj"])?;
    let down = stack(tensors, block, &["down_proj"])?;
    let views = [
        (format!("{block}.gate_up_proj"), TensorView::new(dtype, gate_up.0, &gate_up.1)?),
        (format!("{block}.down_proj"), TensorView::new(dtype, down.0, &down.1)?),
    ];
    Ok(safetensors::serialize_to_file(views, None, file)?)
}

/// The shape and bytes of `[expert, input, output]`, with the outputs of `parts` side by side.
fn stack(tensors: &Tensors, block: &str, parts: &[&str]) -> Result<(Vec<usize>, Vec<u8>), Box<dyn Error>> {
    let name = |expert: usize, part: &str| format!("{block}.{expert}.{part}.weight");
    let experts = (0..).take_while(|&expert| tensors.contains_key(&name(expert, "down_proj"))).count();
    let first = tensors.get(&name(0, parts[0])).ok_or_else(|| format!("{} is missing", name(0, parts[0])))?;
    let [outputs, inputs] = first.shape[..] else { return Err(format!("{block} holds no matrices").into()) };
    let width = first.dtype.bitsize() / 8;

    let mut stacked = Vec::with_capacity(experts * inputs * outputs * parts.len() * width);
    for expert in 0..experts {
        let mut rows = Vec::new();
        for name in parts.iter().map(|part| name(expert, part)) {
            let alike =
                tensors.get(&name).filter(|tensor| (tensor.dtype, &tensor.shape) == (first.dtype, &first.shape));
            rows.extend(alike.ok_or_else(|| format!("{name} is missing, or unlike the other experts"))?.read()?);
        }
        for input in 0..inputs {
            rows.chunks_exact(inputs * width).for_each(|row| stacked.extend(&row[input * width..][..width]));
        }
    }
    Ok((vec![experts, inputs, outputs * parts.len()], stacked))
}
