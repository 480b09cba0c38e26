//! With the `cuda` feature, compiles the GPU kernels to PTX: once for each head size, and once more for Hopper.

use std::process::Command;

const FOLDER: &str = "src/kernels/cuda";

fn main() {
    println!("cargo::rerun-if-changed={FOLDER}/source");
    if std::env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let out = std::env::var("OUT_DIR").expect("cargo sets it");
    for (head_size, target) in [(16, "80"), (32, "80"), (64, "80"), (128, "80"), (128, "90a")] {
        let status = Command::new("nvcc")
            .args(["--ptx", "-O3", "-std=c++17", "--use_fast_math", &format!("-arch=compute_{target}")])
            .args([&format!("-DHEAD={head_size}"), &format!("{FOLDER}/source/all.cu")])
            .args(["-o", &format!("{out}/kernels-{head_size}-{target}.ptx")])
            .status();
        assert!(status.expect("the cuda feature needs nvcc on the PATH").success(), "nvcc failed");
    }
}
