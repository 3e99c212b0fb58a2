/* The weight gradient of a 3x3 convolution by Winograd's method, on tiles of side 4. A task sums a
 * group of tiles for a slice of the channels and one of the filters, at each point, and turns the
 * points into taps at the end.
 *
 * Each input is multiplied by gradients that it never meets, and those products cancel at the end.
 * If they are large, as where a masked loss hides a fill value, rounding is all that is left. So a
 * channel or a filter is marked as doubtful if a whole tap of it is small beside its terms. */

enum { POINTS = MAX_SPAN * MAX_SPAN, GRAD_TILES = 32, GRAD_CHANNELS = 48, GRAD_FILTERS = 64 };
enum { CANCELLING = 64, CANCELLING_ALONE = 16384 }; /* The latter is for one channel and filter. */

typedef struct {
    const WeightGradient *gradient;
    Winograd tiles;
    i64 slices, bands; /* Of the channels, and of the filters. */
} WinogradGrad;

/* A spare cache line keeps the points out of each other's cache sets. */
typedef struct {
    float sums[POINTS][GRAD_CHANNELS * GRAD_FILTERS + 16];
    float inputs[POINTS][GRAD_TILES * GRAD_CHANNELS + 16];
    float dy[POINTS][GRAD_TILES * GRAD_FILTERS + 16]; /* [panel][tile][panel's width] */
    const float *rows[GRAD_CHANNELS];
    float zeros[];
} WinogradGradScratch;

/* The transposes of `transform_output` and of `transform_weights`. */
INLINE void spread_outputs(const Vector *y, Vector *m) {
    const float a = NEAR * NEAR, b = FAR * FAR;
    m[0] = y[0];
    m[1] = (y[0] + a * y[2]) + NEAR * (y[1] + a * y[3]);
    m[2] = (y[0] + a * y[2]) - NEAR * (y[1] + a * y[3]);
    m[3] = (y[0] + b * y[2]) + FAR * (y[1] + b * y[3]);
    m[4] = (y[0] + b * y[2]) - FAR * (y[1] + b * y[3]);
    m[5] = y[3];
}

/* Also returns the size of the largest term, given the sizes of the points. */
INLINE Vector gather_taps(const Vector *u, const Vector *sizes, Vector *g) {
    const float a = NEAR * NEAR, b = FAR * FAR;
    const float near = 0.5f / (a * (a - b)), far = 0.5f / (b * (b - a));
    g[0] = u[0] * (1 / (a * b)) + near * (u[1] + u[2]) + far * (u[3] + u[4]);
    g[1] = (near * NEAR) * (u[1] - u[2]) + (far * FAR) * (u[3] - u[4]);
    g[2] = u[5] + (near * a) * (u[1] + u[2]) + (far * b) * (u[3] + u[4]);
    Vector largest = larger_size(absolute(sizes[0]), sizes[5]);
    largest = larger_size(largest, near * larger_size(absolute(sizes[1]), sizes[2]));
    return larger_size(largest, (far * b) * larger_size(absolute(sizes[3]), sizes[4]));
}

INLINE Panel grad_panel(Range filters, i64 at) {
    return (Panel){at, min(WIDEST, round_up(filters.stop - filters.start - at, LANES))};
}

static void read_gradients(const WeightGradient *gradient, Corner corner, Range filters, i64 tile,
                           WinogradGradScratch *s) {
    const Layer *layer = &gradient->layer;
    const i64 pitch = sizeof s->dy[0] / 4;
    const float *pixels[MAX_SIDE][MAX_SIDE];
    for (int i = 0; i < MAX_SIDE; i++) {
        for (int j = 0; j < MAX_SIDE; j++) {
            Corner at = {corner.image, corner.y + i * layer->y.rate, corner.x + j * layer->x.rate};
            bool inside = at.y < layer->y.out && at.x < layer->x.out;
            pixels[i][j] = inside ? gradient->dy + place_at(layer, at) + filters.start : s->zeros;
        }
    }
    EACH_VECTOR(c, n, filters.stop - filters.start, {
        const Panel panel = grad_panel(filters, c - c % WIDEST);
        float *to = (float *)s->dy + panel.start * GRAD_TILES + tile * panel.width + c % WIDEST;
        Vector lines[MAX_SIDE][MAX_SPAN], y[MAX_SIDE], m[MAX_SPAN];
        UNROLL for (int i = 0; i < MAX_SIDE; i++) {
            UNROLL for (int j = 0; j < MAX_SIDE; j++) y[j] = load_some(pixels[i][j] + c, n);
            spread_outputs(y, lines[i]);
        }
        UNROLL for (int j = 0; j < MAX_SPAN; j++) {
            UNROLL for (int i = 0; i < MAX_SIDE; i++) y[i] = lines[i][j];
            spread_outputs(y, m);
            UNROLL for (int i = 0; i < MAX_SPAN; i++) store(to + (i * MAX_SPAN + j) * pitch, m[i]);
        }
    });
}

/* The nine taps of a vector of sums. Returns the size of their largest term. */
INLINE Vector taps_of(const WinogradGradScratch *s, i64 at, Vector taps[9]) {
    Vector columns[3][MAX_SPAN], sizes[MAX_SPAN], u[MAX_SPAN], g[3], largest;
    UNROLL for (int j = 0; j < MAX_SPAN; j++) {
        UNROLL for (int i = 0; i < MAX_SPAN; i++) u[i] = load(s->sums[i * MAX_SPAN + j] + at);
        sizes[j] = gather_taps(u, u, g);
        UNROLL for (int i = 0; i < 3; i++) columns[i][j] = g[i];
    }
    UNROLL for (int i = 0; i < 3; i++) largest = gather_taps(columns[i], sizes, taps + 3 * i);
    return largest;
}

static void write_taps(const WeightGradient *gradient, const WinogradGradScratch *s, i64 group,
                       Range channels, Range filters) {
    const Layer *layer = &gradient->layer;
    const i64 pitch = round_up(layer->filters, PADDING), width = filters.stop - filters.start;
    Vector by_filter[GRAD_FILTERS / LANES][10] = {0}; /* The largest taps, and term. */
    for (i64 channel = channels.start; channel < channels.stop; channel++) {
        float *to = (float *)gradient->parts + (group * 9 * layer->channels + channel) * pitch;
        Vector by_channel[10] = {0};
        bool doubtful = false;
        for (i64 c = 0; c < width; c += LANES) {
            Vector taps[10], largest = splat(0), poison = splat(0);
            taps[9] = taps_of(s, (channel - channels.start) * GRAD_FILTERS + c, taps);
            UNROLL for (int tap = 0; tap < 9; tap++) {
                store(to + tap * layer->channels * pitch + filters.start + c, taps[tap]);
                largest = larger_size(largest, taps[tap]);
                poison += taps[tap] * 0;
            }
            UNROLL for (int tap = 0; tap < 10; tap++) {
                by_channel[tap] = larger_size(by_channel[tap], taps[tap]);
                by_filter[c / LANES][tap] = larger_size(by_filter[c / LANES][tap], taps[tap]);
            }
            doubtful |= any(is_nan(poison) | (largest < taps[9] / (float)CANCELLING_ALONE));
        }
        const float least = largest_lane(by_channel[9]) / CANCELLING;
        UNROLL for (int tap = 0; tap < 9; tap++) doubtful |= !any(by_channel[tap] >= least);
        if (doubtful) gradient->doubts[channel] = 1;
    }
    for (i64 c = 0; c < width; c += LANES) {
        const Vector *sizes = by_filter[c / LANES];
        Mask small = {0};
        UNROLL for (int tap = 0; tap < 9; tap++) small |= sizes[tap] < sizes[9] / (float)CANCELLING;
        for (i64 lane = 0; lane < min(LANES, width - c) && any(small); lane++)
            if (small[lane]) gradient->doubts[layer->channels + filters.start + c + lane] = 1;
    }
}

/* The transforms do little but wait for memory, so what they need is fetched between products. */
static void fetch_tile(const WeightGradient *gradient, Corner corner, Range channels,
                       Range filters) {
    const Layer *layer = &gradient->layer;
    const i64 height = overlap(corner.y, layer->y.rate, MAX_SIDE, layer->y.out).stop;
    const i64 width = overlap(corner.x, layer->x.rate, MAX_SIDE, layer->x.out).stop;
    for (i64 i = 0; i < height; i++) {
        for (i64 j = 0; j < width; j++) {
            const Corner at = {corner.image, corner.y + i * layer->y.rate,
                               corner.x + j * layer->x.rate};
            const float *x = tap_at(layer, at, 2, 2, NULL);
            if (x) fetch(x + channels.start, channels.stop - channels.start);
            fetch(gradient->dy + place_at(layer, at) + filters.start, filters.stop - filters.start);
        }
    }
}

static void fetch_taps(const WeightGradient *gradient, i64 group, Range rows, i64 first,
                       Range filters) {
    const i64 channels = gradient->layer.channels;
    const i64 pitch = round_up(gradient->layer.filters, PADDING);
    for (i64 tap = 9 * group; tap < 9 * (group + 1); tap++)
        for (i64 row = first + rows.start; row < first + rows.stop; row++)
            fetch((float *)gradient->parts + (tap * channels + row) * pitch + filters.start,
                  filters.stop - filters.start);
}

static void winograd_grad_task(const void *plan, i64 index, Worker *worker) {
    const WinogradGrad *f = plan;
    const WeightGradient *gradient = f->gradient;
    const Winograd *w = &f->tiles;
    const Layer *layer = w->layer;
    WinogradGradScratch *s = (WinogradGradScratch *)worker->scratch;
    const i64 group = index / (f->slices * f->bands);
    const Range tiles = share(layer->batch * w->down * w->across, gradient->groups, group);
    const Range channels = vector_share(layer->channels, f->slices, index / f->bands % f->slices);
    const Range filters = vector_share(layer->filters, f->bands, index % f->bands);
    const i64 count = tiles.stop - tiles.start, chunks = ceil_div(count, GRAD_TILES);
    memset(s->zeros, 0, 4 * (layer->channels + GRAD_FILTERS));
    for (i64 r = 0; r < GRAD_CHANNELS; r++) s->rows[r] = (float *)s->inputs + r;

    for (i64 chunk = 0; chunk < chunks; chunk++) {
        if (pool_stopped(worker)) return;
        const Range own = share(count, chunks, chunk);
        for (i64 t = 0; t < own.stop - own.start; t++) {
            Corner corner = corner_at(w, tiles.start + own.start + t);
            float *to = (float *)s->inputs + t * GRAD_CHANNELS;
            read_channels(w, corner, s->zeros, channels, to, NULL, MAX_SIDE);
            read_gradients(gradient, corner, filters, t, s);
        }
        for (i64 point = 0; point < POINTS; point++) {
            if (chunk + 1 == chunks)
                fetch_taps(gradient, group, share(channels.stop - channels.start, POINTS, point),
                           channels.start, filters);
            else if (point < own.stop - own.start)
                fetch_tile(gradient, corner_at(w, tiles.start + own.stop + point), channels,
                           filters);
            for (i64 at = 0; at < filters.stop - filters.start; at += WIDEST)
                multiply(&(Product){
                    .rows = s->rows,
                    .count = channels.stop - channels.start,
                    .runs = 1,
                    .offset = point * w->input_pitch,
                    .depth = own.stop - own.start,
                    .step = GRAD_CHANNELS,
                    .weights = s->dy[point] + at * GRAD_TILES,
                    .panel = grad_panel(filters, at),
                    .sums = s->sums[point] + at,
                    .sums_pitch = GRAD_FILTERS,
                    .carry = chunk > 0,
                });
        }
    }
    write_taps(gradient, s, group, channels, filters);
}

/* There must be a tile for each group. */
static void winograd_filter_grad(Run *run, const WeightGradient *gradient) {
    const Layer *layer = &gradient->layer;
    WinogradGrad plan = {
        gradient,
        {layer, .side = MAX_SIDE, tile_count(layer->y, MAX_SIDE), tile_count(layer->x, MAX_SIDE),
         .input_pitch = sizeof((WinogradGradScratch *)0)->inputs[0] / 4},
        ceil_div(layer->channels, GRAD_CHANNELS),
        ceil_div(layer->filters, GRAD_FILTERS),
    };
    pool_run(run, winograd_grad_task, &plan, gradient->groups * plan.slices * plan.bands,
             sizeof(WinogradGradScratch) + 4 * (layer->channels + GRAD_FILTERS));
}
