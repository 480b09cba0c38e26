// The steps between the products.

constexpr unsigned ALL_LANES = ~0u;

// The sum or the largest over a block, whose size is a multiple of 32.
template <bool LARGEST> __device__ float across_block(float value) {
    __shared__ float of_warps[32];
    auto join = [](float a, float b) { return LARGEST ? fmaxf(a, b) : a + b; };
    for (int step = 16; step > 0; step /= 2) value = join(value, __shfl_xor_sync(ALL_LANES, value, step));
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warps[0];
    for (int warp = 1; warp < blockDim.x / 32; warp++) value = join(value, of_warps[warp]);
    return value;
}

__device__ number thread_number() { return number(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ float mean_square(const bf16 *row, int width) {
    float sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) sum += float(row[i]) * float(row[i]);
    return across_block<false>(sum) / width;
}

// A block a row, here and in the next.
KERNEL rms_norm(const bf16 *x, const bf16 *weight, bf16 *out, number width, double epsilon) {
    x += blockIdx.x * width, out += blockIdx.x * width;
    float scale = rsqrtf(mean_square(x, width) + float(epsilon));
    for (int i = threadIdx.x; i < width; i += blockDim.x) out[i] = float(x[i]) * scale * float(weight[i]);
}

KERNEL rms_norm_backward(const bf16 *grad, const bf16 *x, const bf16 *weight, bf16 *out, number width, double epsilon) {
    grad += blockIdx.x * width, x += blockIdx.x * width, out += blockIdx.x * width;
    float variance = mean_square(x, width) + float(epsilon), along = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) along += float(grad[i]) * float(weight[i]) * float(x[i]);
    along = across_block<false>(along) / width / variance;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        out[i] = (float(grad[i]) * float(weight[i]) - float(x[i]) * along) * rsqrtf(variance);
}

// A thread a pair of dimensions.
KERNEL rope(const bf16 *x, const bf16 *cosines, const bf16 *sines, bf16 *out, number heads, number pairs) {
    constexpr int HALF = HEAD / 2;
    number pair = thread_number();
    if (pair >= pairs) return;
    number row = pair / HALF, at = row * HEAD + pair % HALF, angle = row / heads * HALF + pair % HALF;
    float low = x[at], high = x[at + HALF], cosine = cosines[angle], sine = sines[angle];
    out[at] = low * cosine - high * sine;
    out[at + HALF] = high * cosine + low * sine;
}

__device__ float sigmoid(float x) { return 1 / (1 + expf(fminf(-x, 80))); }

KERNEL swiglu(const bf16 *gate, const bf16 *up, bf16 *out, number count) {
    number i = thread_number();
    if (i < count) out[i] = float(gate[i]) * sigmoid(gate[i]) * float(up[i]);
}

KERNEL swiglu_backward(const bf16 *grad, const bf16 *gate, const bf16 *up, bf16 *of_gate, bf16 *of_up, number count) {
    number i = thread_number();
    if (i >= count) return;
    float x = gate[i], open = sigmoid(x), through = float(grad[i]) * open;
    of_gate[i] = through * float(up[i]) * (1 + x * (1 - open));
    of_up[i] = through * x;
}

struct Choice {
    number token;
    // Where its set's words are, and how many; -1 of them for the whole vocabulary.
    number first_word, words;
};

// A block a choice: its log-probability, and that one's derivative by the logits.
KERNEL score(const bf16 *logits, const Choice *choices, const unsigned *sets, float *scores, bf16 *out, number width,
             double temperature) {
    logits += blockIdx.x * width, out += blockIdx.x * width;
    Choice choice = choices[blockIdx.x];
    float sharpness = 1 / temperature, top = -1e30f, total = 0;
    auto logit = [&](int token) {
        bool is_in = choice.words < 0 || (token / 32 < choice.words && sets[choice.first_word + token / 32] >> token % 32 & 1);
        return is_in ? float(logits[token]) * sharpness : -INFINITY;
    };
    for (int i = threadIdx.x; i < width; i += blockDim.x) top = fmaxf(top, logit(i));
    top = across_block<true>(top);
    for (int i = threadIdx.x; i < width; i += blockDim.x) total += expf(logit(i) - top);
    total = across_block<false>(total);
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        out[i] = ((i == choice.token) - expf(logit(i) - top) / total) * sharpness;
    if (threadIdx.x == 0) scores[blockIdx.x] = logit(choice.token) - top - logf(total);
}
