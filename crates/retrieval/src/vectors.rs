//! Vectors as they are stored and compared: an `f32` scale, then a signed byte for each dimension.

pub fn bytes_per_vector(dimensions: usize) -> usize {
    size_of::<f32>() + dimensions
}

pub fn quantize(vector: &[f32]) -> Vec<u8> {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
    let values = vector.iter().map(|value| ((value / scale).round() as i8).cast_unsigned());
    scale.to_le_bytes().into_iter().chain(values).collect()
}

/// The cosine, since the embedder's vectors have unit length.
pub fn cosine(a: &[u8], b: &[u8]) -> f32 {
    let (Some((a_scale, a)), Some((b_scale, b))) = (a.split_first_chunk(), b.split_first_chunk()) else { return 0.0 };
    // Runs of a known length compile to code that is twice as fast.
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let sum = a_runs.iter().zip(b_runs).map(|(a, b)| dot(a, b)).sum::<i32>() + dot(a_rest, b_rest);
    sum as f32 * f32::from_le_bytes(*a_scale) * f32::from_le_bytes(*b_scale)
}

fn dot(a: &[u8], b: &[u8]) -> i32 {
    a.iter().zip(b).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed())).sum()
}
