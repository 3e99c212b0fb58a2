/* Vectors of LANES floats. Apart from the few intrinsics here, the kernels are portable. */

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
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

/* List `first + lane` for each lane that is set, and return their number. This may write LANES. */
INLINE i64 list_lanes(Mask m, i64 first, uint16_t *list) {
#if LANES == 16
    const Mask lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    __mmask16 set = _mm512_test_epi32_mask((__m512i)m, (__m512i)m);
    __m512i listed = _mm512_maskz_compress_epi32(set, (__m512i)(lanes + (int32_t)first));
    _mm256_storeu_si256((__m256i *)list, _mm512_cvtepi32_epi16(listed));
    return __builtin_popcount(set);
#else
    i64 count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        list[count] = (uint16_t)(first + lane);
        count -= m[lane];
    }
    return count;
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

/* Finish `n` sums that start at `channel`, and store them at `output + place`. */
INLINE void emit(const Finish *finish, Vector v, i64 channel, float *output, i64 place, i64 n) {
    v += load(finish->bias + channel);
    if (finish->residual) v += load_some(finish->residual + place, n);
    if (finish->slope) v = choose(v < 0, v * load(finish->slope + channel), v);
    else v = at_most(at_least(v, splat(finish->low)), splat(finish->high));
    store_some(output + place, v, n);
}
