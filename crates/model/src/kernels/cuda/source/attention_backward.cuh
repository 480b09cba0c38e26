// Attention's gradients in a tree of tokens. Two kernels each work the scores out again, so that no
// result has more than one writer and the sums have one order.

// Also leaves each query's `means`, the product of its result and that one's gradient.
KERNEL __launch_bounds__(THREADS)
    queries_backward(const Task *tasks, const KeyTile *tiles, const unsigned *until, const bf16 *q, const bf16 *grad,
                 const bf16 *mixed, const float *log_totals, float *means, bf16 *of_q, number heads) {
    __shared__ Shared keys, values;
    Queries<TILE> queries(tasks, tiles, heads);
    Rows rows, grads;
    load_rows(rows, q, queries.index);
    load_rows(grads, grad, queries.index);
    float mean[2] = {}, log_total[2];
    UNROLLED(lower, 2) {
        number first = queries.index[lower] * HEAD;
        for (int i = threadIdx.x % 4; i < HEAD; i += 4) mean[lower] += float(grad[first + i]) * float(mixed[first + i]);
        mean[lower] = sum_of_row(mean[lower]), log_total[lower] = log_totals[queries.index[lower]];
    }
    Sums sums = {};
    for (int tile = 0; tile * TILE <= queries.last_position; tile++) {
        Scores scores, gains;
        if (!score_tile(scores, queries, rows, tile, until, keys, values)) continue;
        compare(gains, grads, values);
        UNROLLED(n, TILE / 8) UNROLLED(i, 4) {
            scores[n][i] = exp2f(scores[n][i] * score_scale() - log_total[i / 2]) * (gains[n][i] - mean[i / 2]);
        }
        mix(sums, scores, keys);
    }
    UNROLLED(lower, 2) if (queries.is_real[lower]) {
        store_row(of_q + queries.index[lower] * HEAD, sums, lower, rsqrtf(HEAD));
        means[queries.index[lower]] = mean[lower];
    }
}

// A block has the tile of keys blockIdx.x, of the KV head blockIdx.y, and goes through all that descends from it.
KERNEL __launch_bounds__(THREADS)
    keys_backward(const KeyTile *tiles, const unsigned *until, const bf16 *q, const bf16 *k, const bf16 *v,
              const bf16 *grad, const float *log_totals, const float *means, bf16 *of_k, bf16 *of_v, number heads,
              number tokens) {
    __shared__ Shared queries, grads;
    __shared__ float log_total[TILE], mean[TILE];
    __shared__ int position[TILE];
    int group = heads / gridDim.y, key[2], seen_until[2];
    number index[2];
    UNROLLED(lower, 2) {
        key[lower] = min(number(blockIdx.x) * TILE + own_row(lower), tokens - 1);
        index[lower] = number(key[lower]) * gridDim.y + blockIdx.y, seen_until[lower] = until[key[lower]];
    }
    Rows keys, values;
    load_rows(keys, k, index);
    load_rows(values, v, index);
    Sums key_sums = {}, value_sums = {};
    int end = tiles[blockIdx.x].most_until * group;
    for (int first = blockIdx.x * TILE * group; first < end; first += TILE) {
        auto query_at = [&](int row) { return (first + row) / group * heads + blockIdx.y * group + (first + row) % group; };
        __syncthreads();
        start_tile(queries, end - first, [&](int row) { return q + query_at(row) * HEAD; });
        start_tile(grads, end - first, [&](int row) { return grad + query_at(row) * HEAD; });
        if (int row = threadIdx.x; row < TILE) {
            bool is_real = first + row < end;
            position[row] = is_real ? (first + row) / group : -1;
            log_total[row] = is_real ? log_totals[query_at(row)] : 0, mean[row] = is_real ? means[query_at(row)] : 0;
        }
        finish_copies();
        __syncthreads();
        Scores weights, gains;
        compare(weights, keys, queries);
        UNROLLED(n, TILE / 8) UNROLLED(i, 4) {
            int query = own_column(n, i);
            bool is_seen = key[i / 2] <= position[query] && position[query] < seen_until[i / 2];
            weights[n][i] = is_seen ? exp2f(weights[n][i] * score_scale() - log_total[query]) : 0;
        }
        mix(value_sums, weights, grads);
        compare(gains, values, grads);
        UNROLLED(n, TILE / 8) UNROLLED(i, 4) weights[n][i] *= gains[n][i] - mean[own_column(n, i)];
        mix(key_sums, weights, queries);
    }
    UNROLLED(lower, 2) if (blockIdx.x * TILE + own_row(lower) < tokens) {
        store_row(of_k + index[lower] * HEAD, key_sums, lower, rsqrtf(HEAD));
        store_row(of_v + index[lower] * HEAD, value_sums, lower, 1);
    }
}
