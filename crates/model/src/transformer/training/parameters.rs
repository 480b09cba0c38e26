//! The weights that are being trained, in f32 in main memory, and their gradients.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Result, Tensor, bail};

use crate::transformer::loading::{Files, TOKEN_ROWS};
use crate::transformer::{Adapter, WeightSource};
use crate::{ModelError, ModelFiles};

pub(crate) const DOWN: &str = "lora_A.weight";
pub(crate) const UP: &str = "lora_B.weight";

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    pub(super) fn of(tensor: &Tensor) -> Result<Self> {
        Ok(Self { shape: tensor.dims().into(), values: tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()? })
    }

    pub(super) fn tensor(&self) -> Result<Tensor> {
        Tensor::from_slice(&self.values, self.shape.as_slice(), &Device::Cpu)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    /// Named as transformers and PEFT name them.
    pub arrays: BTreeMap<String, Array>,
    /// LoRA's alpha over its rank.
    pub scale: f32,
    /// The tokens that it adds, each a name and an id.
    pub tokens: Vec<(String, u32)>,
}

impl Parameters {
    /// The weights of an adapter for `base`, to be trained further.
    pub fn of_adapter(base: &ModelFiles, adapter: &Adapter) -> std::result::Result<Self, ModelError> {
        let (mut files, mut arrays) = (Files::new(base, Some(adapter)), BTreeMap::new());
        for (name, stored) in &adapter.tensors {
            if ![DOWN, UP, TOKEN_ROWS].iter().any(|end| name.ends_with(end)) || stored.shape.len() != 2 {
                return Err(ModelError::Failed(format!("its tensor {name} is not one that is trained here")));
            }
            arrays.insert(name.clone(), Array::of(&files.tensor(name, &stored.shape)?)?);
        }
        let unscaled = Self { arrays, scale: 1.0, tokens: adapter.added_tokens.clone() };
        Ok(Self { scale: adapter.scale(unscaled.rank().unwrap_or(1)) as f32, ..unscaled })
    }

    /// LoRA's rank; None if these are all of a model's weights.
    pub fn rank(&self) -> Option<usize> {
        self.arrays.iter().find(|(name, _)| name.ends_with(DOWN)).map(|(_, down)| down.shape[0])
    }

    /// An adapter of twice the rank that gives this one's model, on a base into which `merged` has been merged.
    pub fn after_merging(&self, merged: &Self) -> std::result::Result<Self, ModelError> {
        let joined = |(name, own): (&String, &Array)| {
            let Some(other) = merged.tensor(name, &own.shape) else { bail!("the merged adapter has no {name}") };
            let both = match name.ends_with(UP) {
                true => Tensor::cat(&[own.tensor()?, (other? * f64::from(-merged.scale / self.scale))?], 1),
                false => Tensor::cat(&[own.tensor()?, other?], 0),
            };
            Ok((name.clone(), Array::of(&both?)?))
        };
        Ok(Self {
            arrays: self.arrays.iter().map(joined).collect::<Result<_>>()?,
            scale: self.scale,
            tokens: Vec::new(),
        })
    }

    pub(crate) fn tensor(&self, name: &str, shape: &[usize]) -> Option<Result<Tensor>> {
        let array = self.arrays.get(name)?;
        let checked = || match array.shape == shape {
            true => array.tensor(),
            false => bail!("the trained {name} has the shape {:?}, where the model needs {shape:?}", array.shape),
        };
        Some(checked())
    }

    /// New tokens' rows are an update too: the base's rows are zero, and the second factor puts these in their places.
    pub(crate) fn update(&self, module: &str, [outputs, inputs]: [usize; 2]) -> Result<Option<[Tensor; 2]>> {
        let count = self.tokens.len();
        if let Some(rows) = self.tensor(&format!("{module}.{TOKEN_ROWS}"), &[count, inputs]) {
            let mut places = vec![0_f32; outputs * count];
            self.tokens.iter().enumerate().for_each(|(row, &(_, id))| places[id as usize * count + row] = 1.0);
            return Ok(Some([rows?, Tensor::from_vec(places, (outputs, count), &Device::Cpu)?]));
        }
        let rank = self.arrays.get(&format!("{module}.{DOWN}")).map_or(0, |down| down.shape[0]);
        let factor = |name: &str, shape: [usize; 2]| self.tensor(&format!("{module}.{name}"), &shape);
        match factor(DOWN, [rank, inputs]).zip(factor(UP, [outputs, rank])) {
            Some((down, up)) => Ok(Some([down?, (up? * f64::from(self.scale))?])),
            None => Ok(None),
        }
    }
}

/// Sums over several passes, in f32 on the model's device.
pub struct Gradients<'a> {
    parameters: &'a Parameters,
    sums: BTreeMap<String, Tensor>,
}

impl<'a> Gradients<'a> {
    pub fn new(parameters: &'a Parameters) -> Self {
        Self { parameters, sums: BTreeMap::new() }
    }

    /// One for each of the parameters' arrays, in their order.
    pub fn into_values(self) -> std::result::Result<Vec<Vec<f32>>, ModelError> {
        let values = |(name, array): (&String, &Array)| {
            let Some(sum) = self.sums.get(name) else { return Ok(vec![0.0; array.values.len()]) };
            let mut values: Vec<f32> = sum.flatten_all()?.to_vec1()?;
            if name.ends_with(UP) {
                values.iter_mut().for_each(|value| *value *= self.parameters.scale);
            }
            Ok(values)
        };
        self.parameters.arrays.iter().map(values).collect()
    }

    /// `gradient` is worked out only if `name` is being trained.
    pub(super) fn add(&mut self, name: String, gradient: impl FnOnce() -> Result<Tensor>) -> Result<()> {
        if self.parameters.arrays.contains_key(&name) {
            let gradient = gradient()?.to_dtype(DType::F32)?;
            let sum = self.sums.remove(&name).into_iter().try_fold(gradient, |gradient, sum| gradient + sum)?;
            self.sums.insert(name, sum);
        }
        Ok(())
    }
}
