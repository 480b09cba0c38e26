// Causal attention, a tile of keys at a time, for many sequences or for one tree of tokens.

__device__ float score_scale() { return 1.44269504f * rsqrtf(HEAD); }

// 64 queries of one sequence, counted token by token over the heads that share a KV head.
struct Task {
    // The sequence's first new token in the batch, how many it has, and the first one's position.
    number token, tokens, position;
    number first_tile, first_row;
};

struct KeyTile {
    const bf16 *keys, *values;
    // The least and the most of its tokens' `until`.
    number least_until, most_until;
};

// A block's queries. Its task is blockIdx.x, and its KV head blockIdx.y.
struct Queries {
    const KeyTile *tiles;
    // Null unless the tokens are a tree.
    const unsigned *until;
    int first_position, last_position, kv_width;
    // For this thread's two rows. One past the end stands in for the last, and is not stored.
    number index[2];
    int position[2];
    bool is_real[2];

    __device__ __forceinline__ Queries(const Task *tasks, const KeyTile *all_tiles, const unsigned *until, int heads)
        : until(until) {
        Task task = tasks[blockIdx.x];
        int group = heads / gridDim.y, last_row = task.tokens * group - 1;
        tiles = all_tiles + task.first_tile, kv_width = gridDim.y * HEAD;
        first_position = task.position + task.first_row / group;
        last_position = task.position + min(int(task.first_row) + TILE - 1, last_row) / group;
        UNROLLED(lower, 2) {
            int row = task.first_row + own_row(lower);
            is_real[lower] = row <= last_row, row = min(row, last_row);
            position[lower] = task.position + row / group;
            index[lower] = (task.token + row / group) * heads + blockIdx.y * group + row % group;
        }
    }

    // Loads a tile and scores it in powers of two, unless none of it is seen.
    template <bool IS_INT8 = false>
    __device__ __forceinline__ bool score(Scores &scores, const Rows &rows, int which, Shared &keys, Shared &values) const {
        KeyTile tile = tiles[which];
        if (tile.most_until <= first_position) return false;
        int first_key = which * TILE, count = last_position + 1 - first_key;
        __syncthreads();
        if constexpr (IS_INT8) {
            load_int8_tile(keys, count, tile.keys);
            load_int8_tile(values, count, tile.values);
        } else {
            load_tile(keys, count, [&](int row) { return tile.keys + row * kv_width + blockIdx.y * HEAD; });
            load_tile(values, count, [&](int row) { return tile.values + row * kv_width + blockIdx.y * HEAD; });
        }
        __syncthreads();
        compare(scores, rows, keys);
        UNROLLED(n, TILE / 8) UNROLLED(i, 4) scores[n][i] *= score_scale();
        if (first_key + TILE > first_position || tile.least_until <= last_position) {
            UNROLLED(n, TILE / 8) UNROLLED(i, 4) {
                int key = first_key + own_column(n, i), at = position[i / 2];
                if (key > at || (until && int(until[key]) <= at)) scores[n][i] = -INFINITY;
            }
        }
        return true;
    }
};

// The tiles are dealt out over gridDim.z, and each part has `count` rows of its own in both results.
template <bool IS_INT8>
__device__ __forceinline__ void attend_tiles(const Task *tasks, const KeyTile *tiles, const unsigned *until,
                                             const bf16 *q, bf16 *mixed, float *log_totals, number heads,
                                             number count) {
    __shared__ Shared keys, values;
    Queries queries(tasks, tiles, until, heads);
    Rows rows;
    load_rows(rows, q, queries.index);
    Sums sums = {};
    float top[2] = {-1e30f, -1e30f}, total[2] = {};
    for (int tile = blockIdx.z; tile * TILE <= queries.last_position; tile += gridDim.z) {
        Scores scores;
        if (!queries.score<IS_INT8>(scores, rows, tile, keys, values)) continue;
        UNROLLED(lower, 2) {
            float new_top = top[lower];
            UNROLLED(n, TILE / 8) new_top = fmaxf(new_top, fmaxf(scores[n][2 * lower], scores[n][2 * lower + 1]));
            new_top = top_of_row(new_top);
            float factor = exp2f(top[lower] - new_top);
            top[lower] = new_top, total[lower] *= factor;
            UNROLLED(n, HEAD / 8) UNROLLED(i, 2) sums[n][2 * lower + i] *= factor;
            UNROLLED(n, TILE / 8) UNROLLED(i, 2) {
                total[lower] += scores[n][2 * lower + i] = exp2f(scores[n][2 * lower + i] - new_top);
            }
        }
        mix(sums, scores, values);
    }
    UNROLLED(lower, 2) {
        float whole = fmaxf(sum_of_row(total[lower]), 1e-30f);
        number index = blockIdx.z * count + queries.index[lower];
        if (queries.is_real[lower]) {
            store_row(mixed + index * HEAD, sums, lower, 1 / whole);
            log_totals[index] = top[lower] + log2f(whole);
        }
    }
}

KERNEL __launch_bounds__(THREADS)
    attend(const Task *tasks, const KeyTile *tiles, const unsigned *until, const bf16 *q, bf16 *mixed,
           float *log_totals, number heads, number count) {
    attend_tiles<false>(tasks, tiles, until, q, mixed, log_totals, heads, count);
}

KERNEL __launch_bounds__(THREADS)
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
