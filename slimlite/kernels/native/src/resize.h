/* Resizing by any method: each output pixel is a weighted sum across, and then down. */

typedef struct {
    const Resize *resize;
    i64 tasks;
} Resizing;

INLINE void resize_row(const Resize *r, i64 line, i64 down, i64 across) {
    const Sources y = r->y, x = r->x;
    const i64 channels = r->channels, row = line % y.out;
    const float *image = r->input + line / y.out * y.in * x.in * channels;
    float *to = r->output + line * x.out * channels;
    for (i64 column = 0; column < x.out; column++, to += channels) {
        EACH_VECTOR(c, n, channels, {
            Vector total = splat(-0.0f); /* The one zero that changes nothing it is added to. */
            for (i64 i = row * down; i < (row + 1) * down; i++) {
                const float *from = image + y.indices[i] * x.in * channels + c;
                Vector sum = splat(-0.0f);
                for (i64 j = column * across; j < (column + 1) * across; j++)
                    sum += x.weights[j] * load_some(from + x.indices[j] * channels, n);
                total += y.weights[i] * sum;
            }
            store_some(to + c, total, n);
        });
    }
}

static void resize_task(const void *plan, i64 index, Worker *worker) {
    const Resizing *p = plan;
    const Resize *r = p->resize;
    Range lines = share(r->batch * r->y.out, p->tasks, index);
    for (i64 line = lines.start; line < lines.stop; line++) {
        if (r->y.taps == 1 && r->x.taps == 1) resize_row(r, line, 1, 1);
        else if (r->y.taps == 2 && r->x.taps == 2) resize_row(r, line, 2, 2);
        else resize_row(r, line, r->y.taps, r->x.taps);
    }
}

static void resize(Run *run, const Resize *r) {
    i64 lines = r->batch * r->y.out;
    double values = (double)lines * r->x.out * round_up(r->channels, LANES) * r->y.taps * r->x.taps;
    Resizing plan = {r, task_count(run, lines, (i64)fmin(values, 1e15))};
    pool_run(run, resize_task, &plan, plan.tasks, 0);
}
