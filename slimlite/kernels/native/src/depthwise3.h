/* Depthwise 3x3 at stride 1 or 2. A vector of channels sweeps along a few output rows with its
 * weights in registers, so that each input is loaded once. */

enum { SWEEP_ROWS = PANEL == 4 ? 3 : 2, SWEEP_COLUMNS = 64 };

typedef struct {
    const float *lines[2 * SWEEP_ROWS + 1]; /* The input rows, or NULL for padding. */
    i64 left, count;                        /* The first input column, and the outputs in a row. */
    i64 place;
} Sweep;

#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)

INLINE void load_column(const Sweep *s, i64 x, i64 width, i64 channels, i64 c, i64 n, Vector *v,
                        const int lines) {
    UNROLL for (int i = 0; i < lines; i++) v[i] = splat(0);
    if (__builtin_expect(!within(x, width), 0)) return;
    UNROLL for (int i = 0; i < lines; i++)
        if (__builtin_expect(s->lines[i] != NULL, 1))
            v[i] = load_some(s->lines[i] + x * channels + c, n);
}

/* Add one column of taps to a sum. */
INLINE Vector add_taps(Vector sum, const Vector *v, const Vector *w) {
    return sum + v[0] * w[0] + v[1] * w[3] + v[2] * w[6];
}

INLINE void sweep_vector(const Layer *layer, const Sweep s, i64 c, i64 n, const int rows,
                         const int stride) {
    const int lines = (rows - 1) * stride + 3;
    const i64 channels = layer->channels, width = layer->x.in, down = layer->x.out * channels;
    const Vector bias = load(layer->finish.bias + c);
    const Vector low = splat(layer->finish.low), high = splat(layer->finish.high);
    Vector w[9], v[2 * SWEEP_ROWS + 1], this[SWEEP_ROWS], next[SWEEP_ROWS];
    for (int tap = 0; tap < 9; tap++)
        w[tap] = load(layer->weights + tap * round_up(channels, PADDING) + c);
    float *to = layer->output + s.place + c;

    i64 x = s.left;
    load_column(&s, x++, width, channels, c, n, v, lines);
    EACH_ROW this[r] = add_taps(bias, v + r * stride, w);
    for (i64 done = 0; done < s.count; done++, to += channels) {
        if (stride == 2 || done == 0) {
            load_column(&s, x++, width, channels, c, n, v, lines);
            EACH_ROW this[r] = add_taps(this[r], v + r * stride, w + 1);
            EACH_ROW next[r] = stride == 1 ? add_taps(bias, v + r, w) : bias;
        }
        load_column(&s, x++, width, channels, c, n, v, lines);
        EACH_ROW {
            Vector sum = add_taps(this[r], v + r * stride, w + 2);
            store_some(to + r * down, at_most(at_least(sum, low), high), n);
            if (stride == 1) this[r] = add_taps(next[r], v + r, w + 1);
            (stride == 1 ? next : this)[r] = add_taps(bias, v + r * stride, w);
        }
    }
}

INLINE void sweep(const Layer *layer, i64 image, i64 row, Range columns, const int rows,
                  const int stride) {
    const Axis y = layer->y, x = layer->x;
    Sweep s = {.left = columns.start * stride - x.pad, .count = columns.stop - columns.start};
    s.place = ((image * y.out + row) * x.out + columns.start) * layer->channels;
    UNROLL for (int i = 0; i < (rows - 1) * stride + 3; i++) {
        i64 at = row * stride - y.pad + i;
        if (within(at, y.in))
            s.lines[i] = layer->input + (image * y.in + at) * x.in * layer->channels;
    }
    EACH_VECTOR(c, n, layer->channels, sweep_vector(layer, s, c, n, rows, stride));
}

static bool can_sweep(const Layer *layer) {
    const Axis y = layer->y, x = layer->x;
    return y.taps == 3 && x.taps == 3 && y.rate == 1 && x.rate == 1 && y.stride == x.stride &&
           x.stride <= 2 && has_no_gaps(layer) && !layer->finish.residual && !layer->finish.slope;
}

typedef struct {
    const Layer *layer;
    i64 tasks;
} Sweeps;

static void sweep_task(const void *plan, i64 index, Worker *worker) {
    const Sweeps *p = plan;
    const Layer *layer = p->layer;
    const i64 height = layer->y.out, pieces = ceil_div(layer->x.out, SWEEP_COLUMNS);
    Range lines = share(layer->batch * height, p->tasks, index);
    for (i64 line = lines.start, rows; line < lines.stop; line += rows) {
        i64 image = line / height, row = line % height;
        rows = min(lines.stop - line, height - row);
        rows = layer->x.stride == 2 ? 1 : rows == 4 ? 2 : min(rows, SWEEP_ROWS);
        for (i64 piece = 0; piece < pieces; piece++) {
            Range columns = share(layer->x.out, pieces, piece);
            if (layer->x.stride == 2) sweep(layer, image, row, columns, 1, 2);
            else if (rows == 1) sweep(layer, image, row, columns, 1, 1);
            else if (rows == 2) sweep(layer, image, row, columns, 2, 1);
            else sweep(layer, image, row, columns, SWEEP_ROWS, 1);
        }
    }
}

static void depthwise3(Run *run, const Layer *layer) {
    i64 lines = layer->batch * layer->y.out, values = lines * layer->x.out * layer->channels;
    i64 most = round_up(ceil_div(lines, 2 * SWEEP_ROWS), run->threads);
    Sweeps plan = {layer, task_count(run, min(most, lines), 4 * values)};
    pool_run(run, sweep_task, &plan, plan.tasks, 0);
}
