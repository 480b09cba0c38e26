// The GPU kernels, in bf16 with f32 sums. HEAD is the head size.
// Every parameter is eight bytes wide, so that the caller passes them all alike.

#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;
using number = long long;

#define KERNEL extern "C" __global__ void

#include "rows.cuh"
#include "tiles.cuh"

#include "int8_kv.cuh"
#include "queries.cuh"

#include "attention.cuh"
#include "attention_backward.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "hopper.cuh"
#endif
