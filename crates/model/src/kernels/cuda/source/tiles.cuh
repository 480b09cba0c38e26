// Products of 16 rows, which a warp holds in registers, with a tile of 64 rows in shared memory.
//
// A thread's share of a result is in two rows, `lane / 4` and eight below it. Of each eight columns it
// has the two from `lane % 4 * 2`: values 0 and 1 are the upper row's, 2 and 3 the lower's.

constexpr int TILE = 64;
constexpr int THREADS = 128;

// The padding spreads a column over the memory's banks.
struct __align__(16) Shared {
    bf16 rows[TILE][HEAD + 8];
};
using Rows = unsigned[HEAD / 16][4];
using Scores = float[TILE / 8][4];
using Sums = float[HEAD / 8][4];

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

// Which of a block's rows is this thread's upper or lower one.
__device__ int own_row(int lower) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * lower; }

__device__ int own_column(int eighth, int value) { return eighth * 8 + threadIdx.x % 4 * 2 + value % 2; }

__device__ float sum_of_row(float value) {
    value += __shfl_xor_sync(ALL_LANES, value, 1);
    return value + __shfl_xor_sync(ALL_LANES, value, 2);
}

__device__ float top_of_row(float value) {
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 1));
    return fmaxf(value, __shfl_xor_sync(ALL_LANES, value, 2));
}

__device__ unsigned paired(float low, float high) {
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *reinterpret_cast<unsigned *>(&pair);
}

// 16 bytes to shared memory, or else zeros. Plain loads and stores would each wait for the one before.
__device__ __forceinline__ void start_copy(unsigned to, const bf16 *from, bool is_real) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(is_real ? 16 : 0)
                 : "memory");
}

__device__ __forceinline__ void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Rows from `count` on, which is not 0, are zero.
template <class RowAt> __device__ __forceinline__ void start_tile(Shared &tile, int count, RowAt row_at) {
    UNROLLED(turn, TILE * HEAD / 8 / THREADS) {
        int row = turn * (THREADS * 8 / HEAD) + threadIdx.x / (HEAD / 8), column = threadIdx.x % (HEAD / 8) * 8;
        start_copy(__cvta_generic_to_shared(&tile.rows[row][column]), row_at(min(row, count - 1)) + column,
                   row < count);
    }
}

__device__ __forceinline__ void load_rows(Rows &rows, const bf16 *all, const number (&which)[2]) {
    UNROLLED(k, HEAD / 16) UNROLLED(i, 4) {
        rows[k][i] = *reinterpret_cast<const unsigned *>(all + which[i % 2] * HEAD + own_column(2 * k + i / 2, 0));
    }
}

__device__ __forceinline__ void store_row(bf16 *row, const Sums &sums, int lower, float factor) {
    UNROLLED(n, HEAD / 8) {
        *reinterpret_cast<unsigned *>(row + own_column(n, 0)) =
            paired(sums[n][2 * lower] * factor, sums[n][2 * lower + 1] * factor);
    }
}

__device__ __forceinline__ void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#define LOAD_FOUR_SQUARES(how, b, place)                                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];"                                \
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])                                                      \
                 : "r"(unsigned(__cvta_generic_to_shared(place)))                                                      \
                 : "memory")

// scores = rows x tile transposed
__device__ __forceinline__ void compare(Scores &scores, const Rows &rows, const Shared &tile) {
    int lane = threadIdx.x % 32;
    UNROLLED(n, TILE / 8) UNROLLED(i, 4) scores[n][i] = 0;
    UNROLLED(k, HEAD / 16) UNROLLED(n, TILE / 16) {
        unsigned b[4];
        LOAD_FOUR_SQUARES("", b, &tile.rows[n * 16 + lane / 16 * 8 + lane % 8][k * 16 + lane / 8 % 2 * 8]);
        multiply_add(scores[2 * n], rows[k], b[0], b[1]);
        multiply_add(scores[2 * n + 1], rows[k], b[2], b[3]);
    }
}

// The kth 16 columns of a result, as the left side of the next product.
template <int EIGHTHS>
__device__ __forceinline__ void round_weights(unsigned (&a)[4], const float (&weights)[EIGHTHS][4], int k) {
    UNROLLED(i, 4) a[i] = paired(weights[2 * k + i / 2][i % 2 * 2], weights[2 * k + i / 2][i % 2 * 2 + 1]);
}

// sums += weights x tile
__device__ __forceinline__ void mix(Sums &sums, const Scores &weights, const Shared &tile) {
    int lane = threadIdx.x % 32;
    UNROLLED(k, TILE / 16) {
        unsigned a[4];
        round_weights(a, weights, k);
        UNROLLED(n, HEAD / 16) {
            unsigned b[4];
            LOAD_FOUR_SQUARES(".trans", b, &tile.rows[k * 16 + lane % 16][n * 16 + lane / 16 * 8]);
            multiply_add(sums[2 * n], a, b[0], b[1]);
            multiply_add(sums[2 * n + 1], a, b[2], b[3]);
        }
    }
}
