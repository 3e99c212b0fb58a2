/* The activations that need an exponential. */

typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

/* exp(x) - 1 for |x| <= 87, accurate near zero too. With x = k ln 2 + r, it is 2^k exp(r) - 1. */
INLINE Vector exp_less_one(Vector x) {
    const float rounder = 12582912.0f; /* Adding 1.5 * 2^23 leaves an integer in the low bits. */
    Vector shifted = x * 1.44269504f + rounder, k = shifted - rounder;
    Vector r = x - k * 0.693359375f + k * 2.12194440e-4f; /* ln 2, in an exact part and the rest. */
    Vector series = r * (1.0f / 5040) + 1.0f / 720;
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    Vector power = (Vector)(((Bits)shifted + 127) << 23);
    return power * (series * r * r + r) + (power - 1);
}

INLINE Vector limited(Vector v, float bound) {
    return at_most(at_least(v, splat(-bound)), splat(bound));
}

INLINE Vector curved(Curve curve, Vector x) {
    if (curve == SIGMOID) return choose(x < -87, splat(0), 1 / (2 + exp_less_one(limited(-x, 87))));
    if (curve == ELU) return choose(x < 0, exp_less_one(limited(x, 87)), x);
    Vector e = exp_less_one(2 * limited(x, 10));
    return e / (e + 2);
}

static void curve_task(const void *plan, i64 index, Worker *worker) {
    const Rows *r = plan;
    const Columns p = *r->columns;
    Range vectors = share(ceil_div(p.size, LANES), r->tasks, index);
    i64 at = vectors.start * LANES;
    EACH_VECTOR(c, n, min(vectors.stop * LANES, p.size) - at,
                store_some(p.output + at + c, curved(p.curve, load_some(p.x + at + c, n)), n));
}

static void curve(Run *run, const Columns *p) {
    Rows plan = {p, task_count(run, p->size, 2 * p->size)};
    pool_run(run, curve_task, &plan, plan.tasks, 0);
}
