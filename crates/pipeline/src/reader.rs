//! An adapter that takes the policy's place when a question is read in turns.

use ear_engine::{Driver, Engine, EngineError, EngineInfo, GenerationRequest, NativeOptions, load_native};
use ear_model::ModelFiles;

use crate::adapters::AdapterFolder;
use crate::on_demand::OnDemand;

pub struct Reader(OnDemand<Box<dyn Engine>>);

impl Reader {
    /// It takes any request that the `policy` takes.
    pub fn new(adapter: AdapterFolder, base: &ModelFiles, options: &NativeOptions, policy: EngineInfo) -> Self {
        let (base, mut options) = (base.clone(), options.clone());
        (options.adapter, options.kv_memory, options.kv_disk) = (None, policy.kv_memory(), None);
        Self(OnDemand::new(move || {
            let mut options = options.clone();
            options.adapter = Some(adapter.weights()?);
            load_native(&base, &options).inspect(|_| tracing::info!("reader loaded")).map_err(|error| error.to_string())
        }))
    }

    pub fn run(&self, request: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        let failed =
            |error| format!("its reader in turns cannot be loaded ({error}); `reading: \"select\"` needs none");
        let engine = self.0.get().map_err(|error| EngineError::Failed(failed(error)))?;
        // Only the instructions are kept, so a deleted document leaves nothing here to forget.
        engine.run(GenerationRequest { documents: &[], ..request }, driver)
    }
}
