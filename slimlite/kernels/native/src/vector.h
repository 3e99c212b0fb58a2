/* Vectors of LANES floats. Apart from the few intrinsics here, the kernels are portable. */

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef float LooseVector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE Vector load(const float *from) { return *(const LooseVector *)from; }
INLINE void store(float *to, Vector v) { *(LooseVector *)to = v; }
INLINE Vector splat(float value) { return value - (Vector){0}; }

INLINE Vector choose(Mask where, Vector yes, Vector no) {
    return (Vector)((where & (Mask)yes) | (~where & (Mask)no));
}

/* `at_least` and `at_most` let a NaN in `v` through: x86 then returns its second operand. */
#if LANES == 16
INLINE Vector at_least(Vector v, Vector low) { return _mm512_max_ps(low, v); }
INLINE Vector at_most(Vector v, Vector high) { return _mm512_min_ps(high, v); }
INLINE Vector load_few(const float *from, i64 n) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), from);
}
INLINE void store_few(float *to, Vector v, i64 n) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << n) - 1), v);
}
INLINE bool any(Mask m) { return _mm512_test_epi32_mask((__m512i)m, (__m512i)m); }
#elif LANES == 8
INLINE __m256i first_lanes(i64 n) { return (__m256i)((Mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n); }
INLINE Vector at_least(Vector v, Vector low) { return _mm256_max_ps(low, v); }
INLINE Vector at_most(Vector v, Vector high) { return _mm256_min_ps(high, v); }
INLINE Vector load_few(const float *from, i64 n) {
    return _mm256_maskload_ps(from, first_lanes(n));
}
INLINE void store_few(float *to, Vector v, i64 n) { _mm256_maskstore_ps(to, first_lanes(n), v); }
INLINE bool any(Mask m) { return _mm256_movemask_ps((Vector)m); }
#else
INLINE Vector at_least(Vector v, Vector low) { return choose(v < low, low, v); }
INLINE Vector at_most(Vector v, Vector high) { return choose(v > high, high, v); }
INLINE Vector load_few(const float *from, i64 n) {
    return (Vector){from[0], n > 1 ? from[1] : 0, n > 2 ? from[2] : 0, 0};
}
INLINE void store_few(float *to, Vector v, i64 n) {
    to[0] = v[0];
    if (n > 1) to[1] = v[1];
    if (n > 2) to[2] = v[2];
}
INLINE bool any(Mask m) { return m[0] | m[1] | m[2] | m[3]; }
#endif

/* Touch only the first `n` floats, or a whole vector if there are that many. `n` is positive. */
INLINE Vector load_some(const float *from, i64 n) {
    return n >= LANES ? load(from) : load_few(from, n);
}

INLINE void store_some(float *to, Vector v, i64 n) {
    if (n >= LANES) store(to, v);
    else store_few(to, v, n);
}

/* A bit for each lane that is not zero. */
INLINE uint64_t nonzero_lanes(Vector v) {
#if LANES == 16
    return _mm512_cmp_ps_mask(v, splat(0), _CMP_NEQ_UQ);
#elif LANES == 8
    return (uint64_t)_mm256_movemask_ps((Vector)(v != 0));
#else
    Mask bits = (v != 0) & (Mask){1, 2, 4, 8};
    return (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

#if LANES == 16
#define ZIP(F, i) F(i), F(i + 1), F(i + 2), F(i + 3), F(i + 4), F(i + 5), F(i + 6), F(i + 7)
#elif LANES == 8
#define ZIP(F, i) F(i), F(i + 1), F(i + 2), F(i + 3)
#else
#define ZIP(F, i) F(i), F(i + 1)
#endif
#define OF_BOTH(i) i, i + LANES
#ifdef __clang__
#define ZIPPED(a, b, i) __builtin_shufflevector(a, b, ZIP(OF_BOTH, i))
#else
#define ZIPPED(a, b, i) __builtin_shuffle(a, b, (Mask){ZIP(OF_BOTH, i)})
#endif

INLINE void transpose(Vector v[LANES]) {
    UNROLL for (int done = 1; done < LANES; done *= 2) {
        Vector zipped[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = ZIPPED(v[i], v[i + LANES / 2], 0);
            zipped[2 * i + 1] = ZIPPED(v[i], v[i + LANES / 2], LANES / 2);
        }
        UNROLL for (int i = 0; i < LANES; i++) v[i] = zipped[i];
    }
}

INLINE Vector root(Vector v) {
#if LANES == 16
    return _mm512_sqrt_ps(v);
#elif LANES == 8
    return _mm256_sqrt_ps(v);
#else
    return (Vector){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
#endif
}

/* Keeps a product from being fused with the sum that follows, which would skip its rounding. */
INLINE Vector rounded(Vector v) {
#if defined(__x86_64__)
    __asm__("" : "+v"(v));
#elif defined(__aarch64__)
    __asm__("" : "+w"(v));
#else
    __asm__("" : "+m"(v));
#endif
    return v;
}

INLINE Mask is_nan(Vector v) { return v != v; }

INLINE Vector absolute(Vector v) { return (Vector)((Mask)v & INT32_MAX); }

/* The larger of `size` and |v|. A NaN may be lost. */
INLINE Vector larger_size(Vector size, Vector v) {
#if LANES == 16
    return _mm512_range_ps(size, v, 11);
#else
    return at_least(size, absolute(v));
#endif
}

INLINE float largest_lane(Vector v) {
#if LANES == 16
    return _mm512_reduce_max_ps(v);
#else
#if LANES == 8
    v = at_least(v, (Vector){v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]});
#endif
    float a = v[0] > v[1] ? v[0] : v[1], b = v[2] > v[3] ? v[2] : v[3];
    return a > b ? a : b;
#endif
}

INLINE float sum_lanes(Vector v) {
    typedef float Quad __attribute__((vector_size(16)));
    union {
        Vector whole;
        Quad quads[LANES / 4];
    } parts = {v};
    Quad total = parts.quads[0];
    UNROLL for (int i = 1; i < LANES / 4; i++) total += parts.quads[i];
    return (total[0] + total[2]) + (total[1] + total[3]);
}

INLINE void add_to_doubles(double *totals, Vector v) {
    for (int lane = 0; lane < LANES; lane++) totals[lane] += v[lane];
}

/* For an array that is gone through in order. The CPU's own fetching alone is a third slower. */
INLINE void fetch_ahead(const float *from) { __builtin_prefetch(from + 512, 0, 2); }

INLINE void fetch(const float *from, i64 floats) {
    for (i64 at = 0; at < floats; at += 16) __builtin_prefetch(from + at, 0, 2);
}

/* One of `parts` parts of [0, total), in whole vectors. */
static Range vector_share(i64 total, i64 parts, i64 index) {
    Range vectors = share(ceil_div(total, LANES), parts, index);
    return (Range){vectors.start * LANES, min(vectors.stop * LANES, total)};
}

/* Run the statements for each vector of [0, count), with `at` its start and `n` its length. They
 * are compiled twice, so that whole vectors pay nothing for a short last one. */
#define EACH_VECTOR(at, n, count, ...)            \
    do {                                          \
        const i64 end_ = (count);                 \
        i64 at = 0;                               \
        for (; at + LANES <= end_; at += LANES) { \
            const i64 n = LANES;                  \
            __VA_ARGS__;                          \
        }                                         \
        if (at < end_) {                          \
            const i64 n = (end_ - at) % LANES;    \
            __VA_ARGS__;                          \
        }                                         \
    } while (0)

/* Finish `n` sums that start at `channel`, but for the curve, and store them at `place`. */
INLINE void emit(const Finish *finish, Vector v, i64 channel, float *output, i64 place, i64 n) {
    v += load(finish->bias + channel);
    if (finish->residual) v += load_some(finish->residual + place, n);
    if (finish->slope) v = choose(v < 0, v * load(finish->slope + channel), v);
    else v = at_most(at_least(v, splat(finish->low)), splat(finish->high));
    store_some(output + place, v, n);
}
