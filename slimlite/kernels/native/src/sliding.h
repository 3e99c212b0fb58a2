/* Windows that keep their channels apart: depthwise convolution and pooling.
 * Depthwise weights are [h][w][padded channels]. They must be finite, since padding is skipped. */

enum { ABREAST = 4 }; /* Pixels that share each load of a weight. */

typedef struct {
    const Layer *layer;
    Kind reduction;
    i64 pieces, tasks; /* Each output row is cut into pieces, which the tasks share. */
} Sliding;

/* What a pixel sees of its window. Distances are in floats. */
typedef struct {
    const float *input, *weights;
    i64 height, width, length, place;
    i64 down, right, weights_down, weights_right, next_input, next_output;
} View;

INLINE void reduce_vector(const View *view, const Finish *finish, float *output, i64 c, i64 n,
                          i64 height, i64 width, const int pixels, const Kind reduction) {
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

INLINE void reduce(const Layer *layer, const View view, const int pixels, const Kind how) {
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
    const bool adjacent = layer->x.stride == 1 && layer->x.step == 1 && is_dense(layer);
    return adjacent ? max(LANES / layer->channels, 1) : 1;
}

INLINE void slide_row(const Layer *layer, i64 line, Range columns, const Kind reduction) {
    const Axis y = layer->y, x = layer->x;
    const i64 channels = layer->channels, padded = round_up(channels, PADDING);
    const i64 pitch = layer->input_pitch;
    const i64 image = line / y.count, row = line % y.count, top = row * y.stride - y.pad;
    const Range down = overlap(top, y.rate, y.taps, y.in);
    const i64 input_row = image * y.in + top + down.start * y.rate;
    const i64 output_row = image * y.out + y.first + row * y.step;
    const i64 joined = pixels_in_vector(layer);
    View view = {
        .height = down.stop - down.start,
        .down = y.rate * x.in * pitch,
        .right = x.rate * pitch,
        .weights_down = x.taps * padded,
        .weights_right = padded,
    };
    for (i64 column = columns.start; column < columns.stop;) {
        i64 left = column * x.stride - x.pad;
        Range across = overlap(left, x.rate, x.taps, x.in);
        view.width = across.stop - across.start;
        view.place = (output_row * x.out + x.first + column * x.step) * layer->output_pitch;
        if (view.height && view.width) {
            view.input =
                layer->input + (input_row * x.in + left + across.start * x.rate) * pitch;
            if (reduction == DEPTHWISE)
                view.weights = layer->weights + (down.start * x.taps + across.start) * padded;
        }
        /* How far the window can move on before it meets padding. */
        i64 room = left < 0 ? 0 : x.in - left - (x.taps - 1) * x.rate;
        bool abreast =
            room > (ABREAST * joined - 1) * x.stride && column + ABREAST * joined <= columns.stop;
        i64 pixels = abreast ? joined : clamp(min(room, columns.stop - column), 1, joined);
        view.length = pixels * channels;
        view.next_input = pixels * pitch * x.stride;
        view.next_output = pixels * layer->output_pitch * x.step;
        if (abreast) reduce(layer, view, ABREAST, reduction);
        else reduce(layer, view, 1, reduction);
        column += abreast ? ABREAST * pixels : pixels;
    }
    bend_pixels(layer,
                (output_row * x.out + x.first + columns.start * x.step) * layer->output_pitch,
                columns.stop - columns.start, channels);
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

static void slide(Run *run, const Layer *layer, Kind reduction) {
    if (reduction == DEPTHWISE && can_sweep(layer) && pixels_in_vector(layer) == 1) {
        sweeps(run, layer);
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
