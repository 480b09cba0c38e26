// Keys and values in 8 bits. A token's row has a byte for each dimension of each head, and then a float for each
// head, which says what one step is worth.

// Padded, so that eight bytes are loaded at once.
__device__ int int8_row_bytes(int kv_heads) { return (kv_heads * (HEAD + 4) + 7) / 8 * 8; }

// A block a token, and a thread for each head of its keys (threadIdx.x is even) or of its values.
KERNEL append_int8(const bf16 *keys, const bf16 *values, signed char *const *places, number width) {
    int kv_heads = width / HEAD, row_bytes = int8_row_bytes(kv_heads);
    for (int part = threadIdx.x; part < 2 * kv_heads; part += blockDim.x) {
        int head = part / 2;
        const bf16 *from = (part % 2 ? values : keys) + blockIdx.x * width + head * HEAD;
        signed char *row = places[blockIdx.x] + part % 2 * TILE * row_bytes;
        // By their bits, so that a NaN is the largest.
        unsigned largest = 0;
        for (int i = 0; i < HEAD; i++) largest = max(largest, __float_as_uint(float(from[i])) & 0x7fffffffu);
        float step = __uint_as_float(largest) / 127, factor = step > 1e-30f ? 1 / step : 0;
        for (int i = 0; i < HEAD; i++) row[head * HEAD + i] = __float2int_rn(float(from[i]) * factor);
        float *steps = reinterpret_cast<float *>(row + width);
        steps[head] = step;
        // The padding goes to disk with the row.
        if (head == 0 && kv_heads % 2) steps[kv_heads] = 0;
    }
}

// A thread's share of a tile, of the block's KV head. All of it is asked for before any is used.
struct Int8Share {
    static constexpr int TURNS = TILE * HEAD / 8 / THREADS;
    uint2 bytes[TURNS];
    float steps[TURNS];

    static __device__ int row(int turn) { return turn * (TILE / TURNS) + threadIdx.x / (HEAD / 8); }
    static __device__ int column() { return threadIdx.x % (HEAD / 8) * 8; }

    __device__ __forceinline__ Int8Share(const void *rows) {
        UNROLLED(turn, TURNS) {
            const char *own = static_cast<const char *>(rows) + row(turn) * int8_row_bytes(gridDim.y);
            bytes[turn] = __ldg(reinterpret_cast<const uint2 *>(own + blockIdx.y * HEAD + column()));
            steps[turn] = __ldg(reinterpret_cast<const float *>(own + gridDim.y * HEAD) + blockIdx.y);
        }
    }

    // Rows from `count` on are zero.
    __device__ __forceinline__ void widen(Shared &tile, int count) const {
        UNROLLED(turn, TURNS) {
            float step = row(turn) < count ? steps[turn] : 0;
            // The byte plus 128 is set into the low bits of 2^23, which is much quicker than a conversion.
            auto value = [&](unsigned four, int which) {
                return (__uint_as_float(__byte_perm(four ^ 0x80808080, 0x4b000000, 0x7440 + which)) - 8388736.f) * step;
            };
            auto pair = [&](unsigned four, int first) { return paired(value(four, first), value(four, first + 1)); };
            uint2 own = bytes[turn];
            *reinterpret_cast<uint4 *>(&tile.rows[row(turn)][column()]) =
                make_uint4(pair(own.x, 0), pair(own.x, 2), pair(own.y, 0), pair(own.y, 2));
        }
    }
};
