/* The gradients of depthwise weights and of max pooling. */

enum { STRETCH = 64 }; /* Pixels that are summed in single precision. */

/* Add a stretch of a row to a part, a tap at a time. Padding times a NaN is a NaN. */
static void add_each_tap(const Layer *layer, Corner first, const float *dy, i64 count,
                         double *part) {
    const i64 channels = layer->channels, padded = round_up(channels, PADDING);
    const float *seen[STRETCH];
    for (i64 tap = 0; tap < layer->y.taps * layer->x.taps; tap++) {
        Corner at = first;
        for (i64 p = 0; p < count; p++, at.x += layer->x.stride)
            seen[p] = tap_at(layer, at, tap / layer->x.taps, tap % layer->x.taps, NULL);
        EACH_VECTOR(c, n, channels, {
            Vector total = splat(0);
            for (i64 p = 0; p < count; p++) {
                Vector v = seen[p] ? load_some(seen[p] + c, n) : splat(0);
                total += v * load_some(dy + p * channels + c, n);
            }
            add_to_doubles(part + tap * padded + c, total);
        });
    }
}

/* The same with the sums of all the taps of a 3x3 window in registers. */
static void add_nine_taps(const Layer *layer, Corner first, const float *dy, i64 count,
                          double *part) {
    const i64 channels = layer->channels, padded = round_up(channels, PADDING);
    const Axis x = layer->x;
    const float *lines[3];
    for (int i = 0; i < 3; i++)
        lines[i] = tap_at(layer, (Corner){first.image, first.y, x.pad}, i, 0, NULL);
    /* The next row's memory is fetched in order, while this one's is read by columns. */
    const i64 below = first.image * layer->y.in + first.y - layer->y.pad + 2 * layer->y.rate + 1;
    const float *next_x = layer->input + (below * x.in + first.x) * channels;
    const float *next_dy = dy + x.out * channels;
    EACH_VECTOR(c, n, channels, {
        Vector totals[9] = {0};
        for (i64 p = 0, left = first.x - x.pad; p < count; p++, left += x.stride) {
            fetch(next_dy, LANES);
            fetch(next_x, x.stride * LANES);
            if (layer->y.stride > 1) fetch(next_x + x.in * channels, x.stride * LANES);
            next_dy += LANES;
            next_x += x.stride * LANES;
            const Vector gradient = load_some(dy + p * channels + c, n);
            UNROLL for (int tap = 0; tap < 9; tap++) {
                const i64 column = left + tap % 3 * x.rate;
                Vector v = splat(0);
                if (__builtin_expect(lines[tap / 3] && within(column, x.in), 1))
                    v = load_some(lines[tap / 3] + column * channels + c, n);
                totals[tap] += v * gradient;
            }
        }
        UNROLL for (int tap = 0; tap < 9; tap++)
            add_to_doubles(part + tap * padded + c, totals[tap]);
    });
}

/* A task sums a group of output rows into its part, which is [h][w][padded channels] doubles. */
static void depthwise_filter_grad_task(const void *plan, i64 group, Worker *worker) {
    const WeightGradient *gradient = plan;
    const Layer *layer = &gradient->layer;
    const Axis y = layer->y, x = layer->x;
    const i64 size = y.taps * x.taps * round_up(layer->channels, PADDING);
    double *part = (double *)gradient->parts + group * size;
    memset(part, 0, 8 * size);
    Range lines = share(layer->batch * y.out, gradient->groups, group);
    for (i64 line = lines.start; line < lines.stop; line++) {
        for (i64 start = 0; start < x.out && !pool_stopped(worker); start += STRETCH) {
            const float *dy = gradient->dy + (line * x.out + start) * layer->channels;
            Corner first = {line / y.out, line % y.out * y.stride, start * x.stride};
            (y.taps == 3 && x.taps == 3 ? add_nine_taps : add_each_tap)(
                layer, first, dy, min(STRETCH, x.out - start), part);
        }
    }
}

static void depthwise_filter_grad(Run *run, const WeightGradient *gradient) {
    pool_run(run, depthwise_filter_grad_task, gradient, gradient->groups, 0);
}

typedef struct {
    const PoolGradient *gradient;
    i64 bands; /* Of input rows, in each image. */
} PoolBands;

/* Send one window's gradient to its first maximum, if that lies in the band. */
INLINE void route(const PoolGradient *gradient, i64 image, i64 from, Range rows, Range columns,
                  Range band) {
    const Layer *layer = &gradient->layer;
    const i64 channels = layer->channels, height = layer->y.in, width = layer->x.in;
    const float *input = layer->input;
    float *output = layer->output;
    EACH_VECTOR(c, n, channels, {
        Vector largest = load_some(gradient->pooled + from + c, n);
        Vector unsent = load_some(gradient->dy + from + c, n);
        for (i64 row = rows.start; row < min(rows.stop, band.stop); row++) {
            for (i64 column = columns.start; column < columns.stop; column++) {
                i64 at = ((image * height + row) * width + column) * channels + c;
                Vector v = load_some(input + at, n);
                Mask wins = v == largest;
                wins |= is_nan(v);
                Vector sent = choose(wins, unsent, splat(0));
                unsent = choose(wins, splat(0), unsent);
                if (row >= band.start)
                    store_some(output + at, load_some(output + at, n) + sent, n);
            }
        }
    });
}

/* Windows overlap, so a task owns a band of input rows and visits every window that meets it. */
static void max_pool_grad_task(const void *plan, i64 index, Worker *worker) {
    const PoolBands *p = plan;
    const Layer *layer = &p->gradient->layer;
    const Axis y = layer->y, x = layer->x;
    const i64 image = index / p->bands, line = x.in * layer->channels;
    Range band = share(y.in, p->bands, index % p->bands);
    i64 height = band.stop - band.start;
    memset(layer->output + (image * y.in + band.start) * line, 0, 4 * height * line);
    Range windows = overlap(y.taps - 1 - y.pad - band.start, y.stride, y.out, height + y.taps - 1);
    for (i64 row = windows.start; row < windows.stop && !pool_stopped(worker); row++) {
        i64 top = row * y.stride - y.pad;
        for (i64 column = 0; column < x.out; column++) {
            i64 left = column * x.stride - x.pad;
            route(p->gradient, image, ((image * y.out + row) * x.out + column) * layer->channels,
                  (Range){max(top, 0), min(top + y.taps, y.in)},
                  (Range){max(left, 0), min(left + x.taps, x.in)}, band);
        }
    }
}

static void max_pool_grad(Run *run, const PoolGradient *gradient) {
    const Layer *layer = &gradient->layer;
    i64 most = max(layer->y.in / (4 * max(layer->y.taps, 1)), 1);
    PoolBands plan = {gradient,
                      task_count(run, most, layer->y.in * layer->x.in * layer->channels)};
    pool_run(run, max_pool_grad_task, &plan, layer->batch * plan.bands, 0);
}
