// Causal attention, a tile of keys at a time, for many sequences or for one tree of tokens.

// Loads a tile and scores it, unless none of it is seen. `until` is null unless the tokens are a tree.
template <bool IS_INT8 = false>
__device__ __forceinline__ bool score_tile(Scores &scores, const Queries<TILE> &queries, const Rows &rows, int which,
                                           const unsigned *until, Shared &keys, Shared &values) {
    KeyTile tile = queries.tiles[which];
    if (tile.most_until <= queries.first_position) return false;
    int first_key = which * TILE, count = queries.last_position + 1 - first_key, width = gridDim.y * HEAD;
    __syncthreads();
    if constexpr (IS_INT8) {
        Int8Share of_keys(tile.keys), of_values(tile.values);
        of_keys.widen(keys, count);
        of_values.widen(values, count);
    } else {
        start_tile(keys, count, [&](int row) { return tile.keys + row * width + blockIdx.y * HEAD; });
        start_tile(values, count, [&](int row) { return tile.values + row * width + blockIdx.y * HEAD; });
        finish_copies();
    }
    __syncthreads();
    compare(scores, rows, keys);
    if (first_key + TILE > queries.first_position || tile.least_until <= queries.last_position) {
        queries.mask(scores, first_key, until);
    }
    return true;
}

template <bool IS_INT8>
__device__ __forceinline__ void attend_tiles(const Task *tasks, const KeyTile *tiles, const unsigned *until,
                                             const bf16 *q, bf16 *mixed, float *log_totals, number heads,
                                             number count) {
    __shared__ Shared keys, values;
    Queries<TILE> queries(tasks, tiles, heads);
    Rows rows;
    load_rows(rows, q, queries.index);
    OnlineSoftmax softmax;
    Sums sums = {};
    for (int tile = blockIdx.z; tile * TILE <= queries.last_position; tile += gridDim.z) {
        Scores scores;
        if (!score_tile<IS_INT8>(scores, queries, rows, tile, until, keys, values)) continue;
        softmax.weigh(scores);
        softmax.rescale(sums);
        mix(sums, scores, values);
    }
    softmax.store(queries, sums, mixed, log_totals, count);
}

KERNEL __launch_bounds__(THREADS, 3)
    attend(const Task *tasks, const KeyTile *tiles, const unsigned *until, const bf16 *q, bf16 *mixed,
           float *log_totals, number heads, number count) {
    attend_tiles<false>(tasks, tiles, until, q, mixed, log_totals, heads, count);
}

KERNEL __launch_bounds__(THREADS, 2)
    attend_int8(const Task *tasks, const KeyTile *tiles, const unsigned *until, const bf16 *q, bf16 *mixed,
                float *log_totals, number heads, number count) {
    attend_tiles<true>(tasks, tiles, until, q, mixed, log_totals, heads, count);
}

// A block a query, and a thread a dimension.
KERNEL join_parts(const bf16 *parts, const float *log_totals, bf16 *mixed, number part_count) {
    float top = -1e30f, total = 0, sum = 0;
    for (int part = 0; part < part_count; part++) top = fmaxf(top, log_totals[part * gridDim.x + blockIdx.x]);
    for (int part = 0; part < part_count; part++) {
        number index = part * gridDim.x + blockIdx.x;
        float weight = exp2f(log_totals[index] - top);
        total += weight, sum += weight * float(parts[index * HEAD + threadIdx.x]);
    }
    mixed[blockIdx.x * HEAD + threadIdx.x] = sum / total;
}

// A block a token. Its values go one tile's length after its keys.
KERNEL append(const bf16 *keys, const bf16 *values, bf16 *const *places, number width) {
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        places[blockIdx.x][i] = keys[blockIdx.x * width + i];
        places[blockIdx.x][TILE * width + i] = values[blockIdx.x * width + i];
    }
}
