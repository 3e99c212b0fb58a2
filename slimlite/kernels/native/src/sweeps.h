/* Depthwise 3x3 and 5x5 at stride 1 or 2. A vector of channels sweeps along a few output rows with
 * its weights in registers, so that each input is loaded once. */

enum { MOST_TAPS = 5, SWEEP_ROWS = PANEL == 4 ? 3 : 2, SWEEP_COLUMNS = 64 };

typedef struct {
    const float *lines[2 * SWEEP_ROWS + MOST_TAPS]; /* The input rows, or NULL for padding. */
    i64 left, count; /* The first input column, and the outputs in a row. */
    i64 place;
    bool streams; /* Whether to fetch the next rows in order, while these are read by columns. */
    const float *next_input, *next_output;
} Sweep;

#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)

/* Add an input column, which the first of the open windows meets at this tap. */
INLINE void add_column(const Sweep *s, i64 at, i64 n, const Vector *w, Vector sums[][MOST_TAPS],
                       const int tap, const int rows, const int size, const int stride) {
    UNROLL for (int line = 0; line < (rows - 1) * stride + size; line++) {
        Vector v = splat(0);
        if (__builtin_expect(s->lines[line] != NULL, 1)) v = load_some(s->lines[line] + at, n);
        EACH_ROW {
            const int i = line - r * stride;
            if (i < 0 || i >= size) continue;
            UNROLL for (int open = 0; open * stride <= tap; open++)
                sums[r][open] += v * w[i * size + tap - open * stride];
        }
    }
}

INLINE void sweep_vector(const Layer *layer, const Sweep s, i64 c, i64 n, const int rows,
                         const int size, const int stride) {
    const int windows = (size + stride - 1) / stride; /* Those that an input column can be in. */
    const i64 pitch = layer->input_pitch, right = layer->output_pitch, width = layer->x.in;
    const i64 down = layer->x.out * right, padded = round_up(layer->channels, PADDING);
    const Vector bias = load(layer->finish.bias + c);
    const Vector low = splat(layer->finish.low), high = splat(layer->finish.high);
    Vector w[MOST_TAPS * MOST_TAPS], sums[SWEEP_ROWS][MOST_TAPS];
    UNROLL for (int i = 0; i < size; i++)
        UNROLL for (int j = 0; j < size; j++)
            w[i * size + j] = load(layer->weights + (i * size + j) * padded + c);
    EACH_ROW UNROLL for (int open = 0; open < windows; open++) sums[r][open] = bias;
    float *to = layer->output + s.place + c;
    const float *next_input = s.next_input + c * s.count * stride;
    const float *next_output = s.next_output + c * s.count;

    /* Each turn closes a window. The first few are to the left of the outputs, and are dropped. */
    for (i64 done = 1 - windows; done < s.count; done++) {
        UNROLL for (int tap = size - stride; tap < size; tap++) {
            const i64 x = s.left + done * stride + tap;
            if (__builtin_expect(within(x, width), 1))
                add_column(&s, x * pitch + c, n, w, sums, tap, rows, size, stride);
        }
        if (s.streams) {
            UNROLL for (int line = 0; line < rows * stride; line++)
                fetch(next_input + line * width * pitch + done * stride * LANES, stride * LANES);
            EACH_ROW fetch(next_output + r * down + done * LANES, LANES);
        }
        EACH_ROW {
            if (__builtin_expect(done >= 0, 1))
                store_some(to + r * down + done * right, at_most(at_least(sums[r][0], low), high),
                           n);
            UNROLL for (int open = 0; open < windows; open++)
                sums[r][open] = open + 1 < windows ? sums[r][open + 1] : bias;
        }
    }
}

INLINE void sweep(const Layer *layer, i64 image, i64 row, Range columns, const int rows,
                  const int size, const int stride) {
    const Axis y = layer->y, x = layer->x;
    Sweep s = {.left = columns.start * stride - x.pad, .count = columns.stop - columns.start};
    s.place = ((image * y.out + row) * x.out + columns.start) * layer->output_pitch;
    UNROLL for (int i = 0; i < (rows - 1) * stride + size; i++) {
        i64 at = row * stride - y.pad + i;
        if (within(at, y.in))
            s.lines[i] = layer->input + (image * y.in + at) * x.in * layer->input_pitch;
    }
    const i64 below = image * y.in + (row + rows - 1) * stride - y.pad + size;
    s.streams = is_streamed(layer->batch * y.in * x.in * layer->channels);
    s.next_input = layer->input + (below * x.in + columns.start * stride) * layer->input_pitch;
    s.next_output = layer->output + s.place + rows * x.out * layer->output_pitch;
    EACH_VECTOR(c, n, layer->channels, sweep_vector(layer, s, c, n, rows, size, stride));
    EACH_ROW bend_pixels(layer, s.place + r * x.out * layer->output_pitch, s.count,
                         layer->channels);
}

#define DEFINE_SWEEP(rows, size, stride)                                                       \
    static void sweep_##rows##_##size##_##stride(const Layer *layer, i64 image, i64 row,       \
                                                 Range columns) {                              \
        sweep(layer, image, row, columns, rows < SWEEP_ROWS ? rows : SWEEP_ROWS, size, stride); \
    }
#define NAME_SWEEP(rows, size, stride) \
    [size / 5][stride - 1][rows - 1] = sweep_##rows##_##size##_##stride,
#define EACH_SWEEP(F)                                      \
    F(1, 3, 1) F(2, 3, 1) F(3, 3, 1) F(1, 3, 2) F(2, 3, 2) \
    F(1, 5, 1) F(2, 5, 1) F(1, 5, 2) F(2, 5, 2)

EACH_SWEEP(DEFINE_SWEEP)

static bool can_sweep(const Layer *layer) {
    const Axis y = layer->y, x = layer->x;
    return (x.taps == 3 || x.taps == 5) && y.taps == x.taps && y.rate == 1 && x.rate == 1 &&
           y.stride == x.stride && x.stride <= 2 && has_no_gaps(layer) && !layer->finish.residual &&
           !layer->finish.slope;
}

typedef struct {
    const Layer *layer;
    i64 tasks;
} Sweeps;

static void sweep_task(const void *plan, i64 index, Worker *worker) {
    static void (*const shapes[2][2][3])(const Layer *, i64, i64, Range) = {EACH_SWEEP(NAME_SWEEP)};
    const Sweeps *p = plan;
    const Layer *layer = p->layer;
    const i64 size = layer->x.taps, stride = layer->x.stride, height = layer->y.out;
    const i64 most = size == 3 && stride == 1 ? SWEEP_ROWS : 2;
    const i64 pieces = ceil_div(layer->x.out, SWEEP_COLUMNS);
    Range lines = share(layer->batch * height, p->tasks, index);
    for (i64 line = lines.start, rows; line < lines.stop; line += rows) {
        i64 image = line / height, row = line % height;
        rows = min(lines.stop - line, height - row);
        rows = rows == 4 ? 2 : min(rows, most);
        for (i64 piece = 0; piece < pieces; piece++)
            shapes[size / 5][stride - 1][rows - 1](layer, image, row,
                                                   share(layer->x.out, pieces, piece));
    }
}

static void sweeps(Run *run, const Layer *layer) {
    i64 lines = layer->batch * layer->y.out, values = lines * layer->x.out * layer->channels;
    i64 most = round_up(ceil_div(lines, 2 * SWEEP_ROWS), run->threads);
    Sweeps plan = {layer, task_count(run, min(most, lines), 4 * values)};
    pool_run(run, sweep_task, &plan, plan.tasks, 0);
}
