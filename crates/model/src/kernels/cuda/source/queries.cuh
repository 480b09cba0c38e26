// What every attention kernel knows of its queries, and the softmax that it keeps for them.

// Scores are used in powers of two.
__device__ float score_scale() { return 1.44269504f * rsqrtf(HEAD); }

// A block's worth of consecutive queries, counted token by token over the heads that share a KV head.
struct Task {
    // The first of some new tokens in the batch, how many they are, and the first one's position among the keys.
    number token, tokens, position;
    number first_tile, keys, first_row;
};

struct KeyTile {
    const bf16 *keys, *values;
    // The least and the most of its tokens' `until`.
    number least_until, most_until;
};

// A block's ROWS queries. Its task is blockIdx.x, and its KV head blockIdx.y.
template <int ROWS> struct Queries {
    const KeyTile *tiles;
    // The last key that the first query sees, and that the last does.
    int first_position, last_position;
    // For this thread's two rows. One past the end stands in for the last, and is not stored.
    number index[2];
    int position[2];
    bool is_real[2];

    __device__ __forceinline__ Queries(const Task *tasks, const KeyTile *all_tiles, int heads) {
        Task task = tasks[blockIdx.x];
        int group = heads / gridDim.y, last_row = task.tokens * group - 1;
        auto position_of = [&](int row) { return int(min(task.position + row / group, task.keys - 1)); };
        tiles = all_tiles + task.first_tile;
        first_position = position_of(task.first_row);
        last_position = position_of(min(int(task.first_row) + ROWS - 1, last_row));
        UNROLLED(lower, 2) {
            int row = task.first_row + own_row(lower);
            is_real[lower] = row <= last_row, row = min(row, last_row);
            position[lower] = position_of(row);
            index[lower] = (task.token + row / group) * heads + blockIdx.y * group + row % group;
        }
    }

    // Takes out the keys that come later, and with `until` those on other branches of a tree.
    template <int EIGHTHS>
    __device__ __forceinline__ void mask(float (&scores)[EIGHTHS][4], int first_key, const unsigned *until) const {
        UNROLLED(n, EIGHTHS) UNROLLED(i, 4) {
            int key = first_key + own_column(n, i), at = position[i / 2];
            if (key > at || (until && int(until[key]) <= at)) scores[n][i] = -INFINITY;
        }
    }
};

// For this thread's two rows.
struct OnlineSoftmax {
    float top[2] = {-1e30f, -1e30f}, total[2] = {}, factor[2];

    // Turns the next scores into weights. Earlier sums must be rescaled before these are added to them.
    template <int EIGHTHS> __device__ __forceinline__ void weigh(float (&scores)[EIGHTHS][4]) {
        UNROLLED(lower, 2) {
            float most = -INFINITY;
            UNROLLED(n, EIGHTHS) most = fmaxf(most, fmaxf(scores[n][2 * lower], scores[n][2 * lower + 1]));
            float new_top = fmaxf(top[lower], top_of_row(most) * score_scale());
            factor[lower] = exp2f(top[lower] - new_top);
            top[lower] = new_top, total[lower] *= factor[lower];
        }
        UNROLLED(n, EIGHTHS) UNROLLED(i, 4) {
            total[i / 2] += scores[n][i] = exp2f(fmaf(scores[n][i], score_scale(), -top[i / 2]));
        }
    }

    __device__ __forceinline__ void rescale(Sums &sums) const {
        // Deep in a document a new top is rare.
        if (__all_sync(ALL_LANES, factor[0] == 1 && factor[1] == 1)) return;
        UNROLLED(n, HEAD / 8) UNROLLED(i, 4) sums[n][i] *= factor[i / 2];
    }

    // The keys are dealt out over gridDim.z, and each part has `count` rows of its own in both results.
    template <int ROWS>
    __device__ __forceinline__ void store(const Queries<ROWS> &queries, const Sums &sums, bf16 *mixed,
                                          float *log_totals, number count) const {
        UNROLLED(lower, 2) {
            float whole = fmaxf(sum_of_row(total[lower]), 1e-30f);
            number index = blockIdx.z * count + queries.index[lower];
            if (queries.is_real[lower]) {
                store_row(mixed + index * HEAD, sums, lower, 1 / whole);
                log_totals[index] = top[lower] + log2f(whole);
            }
        }
    }
};
