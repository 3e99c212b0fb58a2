/* Packing weights as [panel][h][w][in][panel's width]. */

typedef struct {
    const Weights *weights;
    float *packed;
    atomic_bool *finite;
    i64 blocks; /* In each tap, of up to LANES channels. */
    i64 tasks;
} Packing;

/* Pack some channels, from `from` on, of one panel. Returns NaNs if a weight is not finite. */
INLINE Vector pack_block(const Weights *weights, const float *from, i64 count, Panel panel,
                         float *to) {
    const i64 down = weights->strides[2], right = weights->strides[3];
    Vector poison = splat(0), v[LANES];
    from += panel.start * right;
    EACH_VECTOR(c, n, min(panel.width, weights->shape[3] - panel.start), {
        if (right == 1) {
            for (i64 i = 0; i < count; i++) fetch(from + i * down + c + 2 * WIDEST, 1);
            UNROLL for (int i = 0; i < LANES; i++)
                v[i] = i < count ? load_some(from + i * down + c, n) : splat(0);
        } else if (down == 1) {
            for (i64 i = 0; i < n; i++) fetch(from + (c + i) * right + 48, 1);
            UNROLL for (int i = 0; i < LANES; i++)
                v[i] = i < n ? load_some(from + (c + i) * right, count) : splat(0);
            transpose(v);
        } else {
            float gathered[LANES][LANES] = {0};
            for (i64 i = 0; i < count * n; i++)
                gathered[i / n][i % n] = from[i / n * down + (c + i % n) * right];
            UNROLL for (int i = 0; i < LANES; i++) v[i] = load(gathered[i]);
        }
        Vector zeros = splat(0);
        fetch(to + (down == 1 ? LANES * panel.width : 0) + c * LANES, LANES * LANES);
        UNROLL for (int i = 0; i < LANES; i++) {
            if (i < count) store(to + i * panel.width + c, v[i]);
            zeros += v[i] * 0;
        }
        poison += zeros;
    });
    return poison;
}

static void pack_task(const void *plan, i64 index, Worker *worker) {
    const Packing *p = plan;
    const i64 *shape = p->weights->shape, *strides = p->weights->strides;
    const i64 channels = shape[2], taps = shape[0] * shape[1], panels = panel_count(shape[3]);
    const Range items = share(taps * p->blocks * panels, p->tasks, index);
    Vector poison = splat(0);
    for (i64 item = items.start; item < items.stop; item++) {
        /* In the order in which the weights lie in memory. */
        i64 tap = item / (p->blocks * panels), rest = item % (p->blocks * panels);
        i64 channel = (strides[3] == 1 ? rest / panels : rest % p->blocks) * LANES;
        Panel panel = panel_at(shape[3], strides[3] == 1 ? rest % panels : rest / p->blocks);
        const float *from = p->weights->data + tap / shape[1] * strides[0] +
                            tap % shape[1] * strides[1] + channel * strides[2];
        float *to =
            p->packed + panel.start * taps * channels + (tap * channels + channel) * panel.width;
        poison += pack_block(p->weights, from, min(LANES, channels - channel), panel, to);
    }
    if (any(is_nan(poison))) *p->finite = false;
}

/* Returns whether every weight is finite. */
static bool pack(Run *run, const Weights *weights, float *packed) {
    const i64 *shape = weights->shape, taps = shape[0] * shape[1];
    atomic_bool finite = true;
    Packing plan = {weights, packed, &finite, ceil_div(shape[2], LANES)};
    plan.tasks = task_count(run, taps * plan.blocks * panel_count(shape[3]),
                            taps * shape[2] * shape[3] / 2);
    pool_run(run, pack_task, &plan, plan.tasks, 0);
    return finite;
}
