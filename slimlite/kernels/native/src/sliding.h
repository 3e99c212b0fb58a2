/* Windows that keep their channels apart: depthwise convolution, pooling, and their gradients.
 * Depthwise weights are [h][w][padded channels]. They must be finite, since padding is skipped. */

enum { ABREAST = 4 }; /* Pixels that share each load of a weight. */

typedef struct {
    const Layer *layer;
    Reduction reduction;
    i64 pieces, tasks; /* Each output row is cut into pieces, which the tasks share. */
} Sliding;

/* What a pixel sees of its window. Distances are in floats. */
typedef struct {
    const float *input, *weights;
    i64 height, width, length, place;
    i64 down, right, weights_down, weights_right, next_input, next_output;
} View;

INLINE void reduce_vector(const View *view, const Finish *finish, float *output, i64 c, i64 n,
                          i64 height, i64 width, const int pixels, const Reduction reduction) {
    Vector totals[ABREAST];
    UNROLL for (int p = 0; p < pixels; p++)
        totals[p] = splat(reduction == MAX_POOL ? -INFINITY : 0);
    for (i64 i = 0; i < height; i++) {
        for (i64 j = 0; j < width; j++) {
            const float *input = view->input + i * view->down + j * view->right + c;
            Vector weight = splat(1);
            if (reduction == DEPTHWISE)
                weight =
                    load(view->weights + i * view->weights_down + j * view->weights_right + c);
            UNROLL for (int p = 0; p < pixels; p++) {
                Vector v = load_some(input + p * view->next_input, n);
                if (reduction == MAX_POOL)
                    totals[p] = choose(is_nan(v), v, at_least(totals[p], v));
                else totals[p] += v * weight;
            }
        }
    }
    UNROLL for (int p = 0; p < pixels; p++) {
        i64 place = view->place + p * view->next_output + c;
        if (reduction == AVG_POOL) totals[p] /= (float)(height * width);
        if (reduction == DEPTHWISE) emit(finish, totals[p], c, output, place, n);
        else store_some(output + place, totals[p], n);
    }
}

INLINE void reduce(const Layer *layer, const View view, const int pixels, const Reduction how) {
    const Finish finish = layer->finish;
    float *output = layer->output;
    if (view.height == 3 && view.width == 3)
        EACH_VECTOR(c, n, view.length,
                    reduce_vector(&view, &finish, output, c, n, 3, 3, pixels, how));
    else
        EACH_VECTOR(
            c, n, view.length,
            reduce_vector(&view, &finish, output, c, n, view.height, view.width, pixels, how));
}

/* With few channels, pixels that lie side by side share a vector. The padding of the weights and
 * of the other terms for each channel repeats them for that purpose. */
static i64 pixels_in_vector(const Layer *layer) {
    return layer->x.stride == 1 && layer->x.step == 1 ? max(LANES / layer->channels, 1) : 1;
}

INLINE void slide_row(const Layer *layer, i64 line, Range columns, const Reduction reduction) {
    const Axis y = layer->y, x = layer->x;
    const i64 channels = layer->channels, padded = round_up(channels, PADDING);
    const i64 image = line / y.count, row = line % y.count, top = row * y.stride - y.pad;
    const Range down = overlap(top, y.rate, y.taps, y.in);
    const i64 input_row = image * y.in + top + down.start * y.rate;
    const i64 output_row = image * y.out + y.first + row * y.step;
    const i64 joined = pixels_in_vector(layer);
    View view = {
        .height = down.stop - down.start,
        .down = y.rate * x.in * channels,
        .right = x.rate * channels,
        .weights_down = x.taps * padded,
        .weights_right = padded,
    };
    for (i64 column = columns.start; column < columns.stop;) {
        i64 left = column * x.stride - x.pad;
        Range across = overlap(left, x.rate, x.taps, x.in);
        view.width = across.stop - across.start;
        view.place = (output_row * x.out + x.first + column * x.step) * channels;
        if (view.height && view.width) {
            view.input =
                layer->input + (input_row * x.in + left + across.start * x.rate) * channels;
            if (reduction == DEPTHWISE)
                view.weights = layer->weights + (down.start * x.taps + across.start) * padded;
        }
        /* How far the window can move on before it meets padding. */
        i64 room = left < 0 ? 0 : x.in - left - (x.taps - 1) * x.rate;
        bool abreast =
            room > (ABREAST * joined - 1) * x.stride && column + ABREAST * joined <= columns.stop;
        i64 pixels = abreast ? joined : clamp(min(room, columns.stop - column), 1, joined);
        view.length = pixels * channels;
        view.next_input = view.length * x.stride;
        view.next_output = view.length * x.step;
        if (abreast) reduce(layer, view, ABREAST, reduction);
        else reduce(layer, view, 1, reduction);
        column += abreast ? ABREAST * pixels : pixels;
    }
}

static void slide_task(const void *plan, i64 index, Worker *worker) {
    const Sliding *s = plan;
    const Layer *layer = s->layer;
    Range items = share(layer->batch * layer->y.count * s->pieces, s->tasks, index);
    for (i64 item = items.start; item < items.stop; item++) {
        Range columns = share(layer->x.count, s->pieces, item % s->pieces);
        if (s->reduction == DEPTHWISE) slide_row(layer, item / s->pieces, columns, DEPTHWISE);
        else if (s->reduction == MAX_POOL) slide_row(layer, item / s->pieces, columns, MAX_POOL);
        else slide_row(layer, item / s->pieces, columns, AVG_POOL);
    }
}

static void slide(Run *run, const Layer *layer, Reduction reduction) {
    if (reduction == DEPTHWISE && can_sweep(layer) && pixels_in_vector(layer) == 1) {
        depthwise3(run, layer);
        return;
    }
    const Axis y = layer->y, x = layer->x;
    double taps = (double)min(y.taps, y.in) * min(x.taps, x.in);
    double row = (double)x.count * round_up(layer->channels, LANES) * (1 + taps / 4);
    i64 lines = layer->batch * y.count, pieces = (i64)fmin(1 + row / (1 << 20), x.count);
    Sliding plan = {layer, reduction, pieces,
                    task_count(run, lines * pieces, (i64)fmin(lines * row, 1e15))};
    pool_run(run, slide_task, &plan, plan.tasks, 0);
}

INLINE void add_to_doubles(double *totals, Vector v) {
    for (int lane = 0; lane < LANES; lane++) totals[lane] += v[lane];
}

/* A task sums a group of output rows into its part, which is [h][w][padded channels] doubles. */
static void depthwise_filter_grad_task(const void *plan, i64 group, Worker *worker) {
    enum { STRETCH = 64 };
    const WeightGradient *gradient = plan;
    const Layer layer = gradient->layer;
    const Axis y = layer.y, x = layer.x;
    const i64 channels = layer.channels, padded = round_up(channels, PADDING);
    double *part = (double *)gradient->parts + group * y.taps * x.taps * padded;
    memset(part, 0, 8 * y.taps * x.taps * padded);
    Range lines = share(layer.batch * y.out, gradient->groups, group);
    for (i64 line = lines.start; line < lines.stop; line++) {
        for (i64 start = 0; start < x.out && !pool_stopped(worker); start += STRETCH) {
            const float *dy = gradient->dy + (line * x.out + start) * channels, *seen[STRETCH];
            i64 count = min(STRETCH, x.out - start);
            for (i64 tap = 0; tap < y.taps * x.taps; tap++) {
                i64 i = tap / x.taps, j = tap % x.taps;
                Corner at = {line / y.out, line % y.out * y.stride, start * x.stride};
                for (i64 p = 0; p < count; p++, at.x += x.stride)
                    seen[p] = tap_at(&layer, at, i, j, NULL);
                EACH_VECTOR(c, n, channels, {
                    Vector total = splat(0);
                    for (i64 p = 0; p < count; p++) { /* Padding times a NaN is a NaN. */
                        Vector v = seen[p] ? load_some(seen[p] + c, n) : splat(0);
                        total += v * load_some(dy + p * channels + c, n);
                    }
                    add_to_doubles(part + tap * padded + c, total);
                });
            }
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
