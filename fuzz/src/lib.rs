//! What the fuzz targets check results against. `docs/deploying.md` says how to run them.

pub mod files;
pub mod packages;
pub mod quotes;
