/* Winograd's transforms along one axis, and the transformed weights. */

enum { MAX_SIDE = 4, MAX_SPAN = MAX_SIDE + 2 };

/* Side 4 interpolates at 0, +-NEAR, +-FAR and infinity, which round less than +-1 and +-2 do. */
static const float NEAR = 0.625f, FAR = 1.5f;

INLINE void transform_weights(const Vector *g, Vector *u, const int side) {
    const float a = NEAR * NEAR, b = FAR * FAR;
    if (side == 2) {
        u[0] = g[0];
        u[1] = (g[0] + g[2] + g[1]) * 0.5f;
        u[2] = (g[0] + g[2] - g[1]) * 0.5f;
    } else {
        u[0] = g[0] * (1 / (a * b));
        u[1] = (g[0] + a * g[2] + NEAR * g[1]) * (0.5f / (a * (a - b)));
        u[2] = (g[0] + a * g[2] - NEAR * g[1]) * (0.5f / (a * (a - b)));
        u[3] = (g[0] + b * g[2] + FAR * g[1]) * (0.5f / (b * (b - a)));
        u[4] = (g[0] + b * g[2] - FAR * g[1]) * (0.5f / (b * (b - a)));
    }
    u[side + 1] = g[2];
}

INLINE void transform_input(const Vector *d, Vector *v, const int side) {
    const float a = NEAR * NEAR, b = FAR * FAR;
    if (side == 2) {
        v[0] = d[0] - d[2];
        v[1] = d[2] + d[1];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
    } else {
        v[0] = d[4] - (a + b) * d[2] + (a * b) * d[0];
        v[1] = (d[4] - b * d[2]) + NEAR * (d[3] - b * d[1]);
        v[2] = (d[4] - b * d[2]) - NEAR * (d[3] - b * d[1]);
        v[3] = (d[4] - a * d[2]) + FAR * (d[3] - a * d[1]);
        v[4] = (d[4] - a * d[2]) - FAR * (d[3] - a * d[1]);
        v[5] = d[5] - (a + b) * d[3] + (a * b) * d[1];
    }
}

INLINE void transform_output(const Vector *m, Vector *y, const int side) {
    const float a = NEAR * NEAR, b = FAR * FAR;
    if (side == 2) {
        y[0] = m[0] + m[1] + m[2];
        y[1] = m[1] - m[2] + m[3];
    } else {
        y[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
        y[1] = NEAR * (m[1] - m[2]) + FAR * (m[3] - m[4]);
        y[2] = a * (m[1] + m[2]) + b * (m[3] + m[4]);
        y[3] = m[5] + (a * NEAR) * (m[1] - m[2]) + (b * FAR) * (m[3] - m[4]);
    }
}

typedef struct {
    const float *packed;
    float *transformed;     /* [panel][point][in][panel's width] */
    _Atomic int32_t *gains; /* The bits of each channel's largest weight, which order as it does. */
    atomic_bool *dense;
    i64 channels, filters, side;
} WinogradPacking;

INLINE void transform_filters(const float *from, i64 tap_pitch, float *to, i64 pitch,
                              const int side) {
    Vector columns[3][MAX_SPAN], g[3], u[MAX_SPAN];
    UNROLL for (int j = 0; j < 3; j++) {
        UNROLL for (int i = 0; i < 3; i++) g[i] = load(from + (3 * i + j) * tap_pitch);
        transform_weights(g, columns[j], side);
    }
    UNROLL for (int i = 0; i < side + 2; i++) {
        UNROLL for (int j = 0; j < 3; j++) g[j] = columns[j][i];
        transform_weights(g, u, side);
        UNROLL for (int j = 0; j < side + 2; j++) store(to + (i * (side + 2) + j) * pitch, u[j]);
    }
}

/* Transform `length` weights of each tap. */
static void transform_stretch(const float *from, i64 tap_pitch, i64 length, float *to, i64 pitch,
                              i64 side) {
    for (i64 at = 0; at < length; at += LANES) {
        if (side == 2) transform_filters(from + at, tap_pitch, to + at, pitch, 2);
        else transform_filters(from + at, tap_pitch, to + at, pitch, 4);
    }
}

/* Find the gains, and whether some filter leaves out a quarter of the inputs that others read. */
static void survey_panel(const WinogradPacking *p, const float *packed, Panel panel) {
    const i64 vectors = panel.width / LANES, pitch = p->channels * panel.width;
    Vector zeros[PANEL] = {0};
    float read = 0;
    for (i64 channel = 0; channel < p->channels; channel++, packed += panel.width) {
        Vector largest = splat(0), unread[PANEL] = {0};
        UNROLL for (int v = 0; v < PANEL; v++) {
            if (v >= vectors) break;
            UNROLL for (int tap = 0; tap < 9; tap++) {
                Vector weight = load(packed + tap * pitch + v * LANES);
                largest = larger_size(largest, weight);
                unread[v] += choose(weight == 0, splat(1), splat(0));
            }
        }
        int32_t gain = ((Mask)splat(largest_lane(largest)))[0], seen = p->gains[channel];
        while (seen < gain && !atomic_compare_exchange_weak(p->gains + channel, &seen, gain)) {}
        if (!gain) continue;
        read += 9;
        UNROLL for (int v = 0; v < PANEL; v++) zeros[v] += unread[v];
    }
    UNROLL for (int v = 0; v < PANEL; v++)
        if (any((4 * zeros[v] >= read) & (zeros[v] < read))) *p->dense = false;
}

static void winograd_pack_task(const void *plan, i64 index, Worker *worker) {
    const WinogradPacking *p = plan;
    Panel panel = panel_at(p->filters, index);
    i64 pitch = p->channels * panel.width, points = (p->side + 2) * (p->side + 2);
    const float *from = p->packed + panel.start * p->channels * 9;
    survey_panel(p, from, panel);
    if (p->transformed)
        transform_stretch(from, pitch, pitch, p->transformed + panel.start * p->channels * points,
                          pitch, p->side);
}

/* Without `transformed`, only finds the gains. Returns whether every filter is dense: one that is
 * not can ignore the very inputs that make a window look as large as its tile. */
static bool winograd_pack(Run *run, const float *packed, i64 channels, i64 filters, i64 side,
                          float *gains, float *transformed) {
    memset(gains, 0, 4 * round_up(channels, PADDING));
    atomic_bool dense = true;
    WinogradPacking plan = {packed, transformed, (void *)gains, &dense, channels, filters, side};
    pool_run(run, winograd_pack_task, &plan, panel_count(filters), 0);
    return dense;
}
