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

// The block's KV head, widened to bf16. Rows from `count` on are zero.
__device__ __forceinline__ void load_int8_tile(Shared &tile, int count, const void *rows) {
    int kv_heads = gridDim.y, row_bytes = int8_row_bytes(kv_heads);
    UNROLLED(turn, TILE * HEAD / 8 / THREADS) {
        int part = turn * THREADS + threadIdx.x, row = part / (HEAD / 8), column = part % (HEAD / 8) * 8;
        uint4 wide = make_uint4(0, 0, 0, 0);
        if (row < count) {
            const char *own = static_cast<const char *>(rows) + row * row_bytes;
            uint2 bytes = *reinterpret_cast<const uint2 *>(own + blockIdx.y * HEAD + column);
            float step = reinterpret_cast<const float *>(own + kv_heads * HEAD)[blockIdx.y];
            auto pair = [&](unsigned two) {
                return paired(static_cast<signed char>(two) * step, static_cast<signed char>(two >> 8) * step);
            };
            wide = make_uint4(pair(bytes.x), pair(bytes.x >> 16), pair(bytes.y), pair(bytes.y >> 16));
        }
        *reinterpret_cast<uint4 *>(&tile.rows[row][column]) = wide;
    }
}
