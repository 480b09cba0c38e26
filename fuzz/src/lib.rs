//! What the fuzz targets check results against. `scripts/fuzz.sh` runs them.

pub mod files;
pub mod packages;
pub mod quotes;
