/* Resizing by any method. Input rows are resampled across, and kept while output rows sum them. */

enum { KEPT_ROWS = 4, STRIP_FLOATS = 2048 };

typedef struct {
    i64 batch, channels;
    Sources y, x;
    const float *input;
    float *output;
} Resize;

typedef struct {
    const Resize *resize;
    i64 tasks, strips, pitch; /* The image is done in strips of columns whose rows fit in cache. */
} Resizing;

/* This may write up to a vector beyond the last pixel. */
INLINE void resample(const Resize *r, const float *from, Range columns, float *to, i64 taps) {
    const i64 channels = r->channels, *indices = r->x.indices;
    const float *weights = r->x.weights;
    for (i64 column = columns.start; column < columns.stop; column++, to += channels) {
        EACH_VECTOR(c, n, channels, {
            Vector sum = splat(-0.0f); /* The one zero that changes nothing it is added to. */
            for (i64 j = column * taps; j < (column + 1) * taps; j++)
                sum += weights[j] * load_some(from + indices[j] * channels + c, n);
            store(to + c, sum);
        });
    }
}

static void resize_strip(const Resizing *p, Range lines, Range columns, float *kept) {
    const Resize *r = p->resize;
    const Sources y = r->y, x = r->x;
    const i64 channels = r->channels, length = (columns.stop - columns.start) * channels;
    i64 held[KEPT_ROWS] = {-1, -1, -1, -1};
    for (i64 line = lines.start; line < lines.stop; line++) {
        float *to = r->output + (line * x.out + columns.start) * channels;
        for (i64 tap = 0, i = line % y.out * y.taps; tap < y.taps; tap++, i++) {
            i64 source = line / y.out * y.in + y.indices[i], slot = source % KEPT_ROWS;
            const float *from = r->input + source * x.in * channels, weight = y.weights[i];
            float *row = kept + slot * p->pitch;
            if (held[slot] != source) {
                if (x.taps == 1) resample(r, from, columns, row, 1);
                else if (x.taps == 2) resample(r, from, columns, row, 2);
                else resample(r, from, columns, row, x.taps);
                held[slot] = source;
            }
            EACH_VECTOR(c, n, length, {
                Vector sum = tap ? load_some(to + c, n) : splat(-0.0f);
                store_some(to + c, sum + weight * load_some(row + c, n), n);
            });
        }
    }
}

static void resize_task(const void *plan, i64 index, Worker *worker) {
    const Resizing *p = plan;
    Range lines = share(p->resize->batch * p->resize->y.out, p->tasks, index);
    for (i64 strip = 0; strip < p->strips; strip++)
        resize_strip(p, lines, share(p->resize->x.out, p->strips, strip), (float *)worker->scratch);
}

static void resize(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    const Resize *r = &(Resize){layer->batch,    layer->channels, command->down,
                                command->across, layer->input,    layer->output};
    i64 lines = r->batch * r->y.out, columns = max(STRIP_FLOATS / r->channels, 1);
    i64 values = r->batch * (r->y.out * r->x.out + r->y.in * r->x.in) * r->channels;
    Resizing plan = {r, task_count(run, ceil_div(lines, 8 * KEPT_ROWS), values),
                     ceil_div(r->x.out, columns), round_up(columns * r->channels, LANES) + LANES};
    pool_run(run, resize_task, &plan, plan.tasks, 4 * KEPT_ROWS * plan.pitch);
}
