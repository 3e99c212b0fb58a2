/* The exponential, and the activations that need it. */

/* Adding 1.5 * 2^23 leaves an integer in the low bits, and 127 is the bias of an exponent. */
static const float ROUNDER = 12582912.0f + 127;

/* For x from -87.5 to 89, exp(x) is power * exp(rest), where |rest| <= ln(2) / 2. The power is one
 * of two, or from 88.4 on infinite. */
typedef struct {
    Vector power, rest;
} Reduced;

INLINE Reduced reduced(Vector x) {
    Vector shifted = x * 1.44269504f + ROUNDER, k = shifted - ROUNDER;
    Vector rest = x - k * 0.693359375f + k * 2.12194440e-4f; /* ln 2: an exact part, and more. */
    return (Reduced){(Vector)((Bits)shifted << 23), rest};
}

/* exp(rest) within 1e-7 of itself, by the polynomial of least maximum error. */
INLINE Vector exp_of_rest(Vector r) {
    Vector series = (r * 0.00829028338f + 0.0418980978f) * r + 0.166676372f;
    return ((series * r + 0.499991477f) * r + 0.999999702f) * r + 1;
}

/* exp(x) - 1, accurate near zero too. */
INLINE Vector exp_less_one(Vector x) {
    const Reduced parts = reduced(x);
    Vector r = parts.rest, series = r * (1.0f / 5040) + 1.0f / 720;
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    return parts.power * (series * r * r + r) + (parts.power - 1);
}

INLINE Vector limited(Vector v, float bound) {
    return at_most(at_least(v, splat(-bound)), splat(bound));
}

/* exp(x) for x <= 0. What would be subnormal is zero, as in TensorFlow. */
INLINE Vector decayed(Vector x) {
    const Reduced parts = reduced(at_least(x, splat(-87.3f)));
    return choose(x < -87.3f, splat(0), parts.power * exp_of_rest(parts.rest));
}

enum { BENT = PANEL == 4 ? 6 : 3 }; /* Vectors that go through a curve together. */

#define EACH_BENT UNROLL for (int i = 0; i < count; i++)

/* Each stage waits for the one before, so a stage is done for all the vectors in turn. */
INLINE void bend_vectors(Vector *x, const int count, const Curve curve) {
    if (curve == SIGMOID || curve == SWISH) {
        Reduced parts[BENT];
        Vector y[BENT];
        EACH_BENT parts[i] = reduced(-at_most(at_least(x[i], splat(-89)), splat(87)));
        EACH_BENT y[i] = rounded(parts[i].power * exp_of_rest(parts[i].rest) + 1);
        EACH_BENT x[i] = (curve == SWISH ? x[i] : splat(1)) / y[i];
    } else if (curve == ELU) {
        EACH_BENT x[i] = choose(x[i] < 0, exp_less_one(limited(x[i], 87)), x[i]);
    } else {
        EACH_BENT x[i] = exp_less_one(2 * limited(x[i], 10));
        EACH_BENT x[i] /= x[i] + 2;
    }
}

INLINE void bend_by(float *values, i64 length, const Curve curve) {
    const int count = BENT;
    Vector x[BENT];
    for (; length >= BENT * LANES; length -= BENT * LANES, values += BENT * LANES) {
        EACH_BENT x[i] = load(values + i * LANES);
        bend_vectors(x, BENT, curve);
        EACH_BENT store(values + i * LANES, x[i]);
    }
    EACH_VECTOR(c, n, length, {
        x[0] = load_some(values + c, n);
        bend_vectors(x, 1, curve);
        store_some(values + c, x[0], n);
    });
}

/* Apply a curve to values that were just written. It is too long to inline in every kernel. */
static __attribute__((noinline)) void bend(Curve curve, float *values, i64 length) {
    if (curve == SIGMOID) bend_by(values, length, SIGMOID);
    else if (curve == SWISH) bend_by(values, length, SWISH);
    else if (curve == ELU) bend_by(values, length, ELU);
    else if (curve == TANH) bend_by(values, length, TANH);
}

/* The same for `columns` channels of some output pixels in a row, from `place` on. */
INLINE void bend_pixels(const Layer *layer, i64 place, i64 pixels, i64 columns) {
    const i64 pitch = layer->x.step * layer->output_pitch;
    if (!layer->finish.curve) return;
    if (columns == pitch) columns *= pixels, pixels = 1;
    for (i64 p = 0; p < pixels; p++)
        bend(layer->finish.curve, layer->output + place + p * pitch, columns);
}
