/* Arithmetic on each value and sums down each column: activations and batch normalization. */

typedef struct {
    const void *job;
    i64 tasks;
} Shared;

/* `centered` is x - center, in the columns from `c` on. */
INLINE Vector gated(const Columns *p, Vector centered, i64 c, i64 at, i64 n) {
    Vector dy = load_some(p->dy + at, n);
    if (p->gate) return choose(load_some(p->gate + at, n) > 0, dy, splat(0));
    if (!p->gate_scale) return dy;
    Vector gate = rounded(centered * load(p->gate_scale + c)) + load(p->gate_bias + c);
    return choose(gate > 0, dy, splat(0));
}

/* finish((x - center) * scale + dy * dy_scale) */
static void affine_task(const void *plan, i64 index, Worker *worker) {
    const Shared *shared = plan;
    const Columns p = *(const Columns *)shared->job;
    const Range rows = share(ceil_div(p.size, p.period), shared->tasks, index);
    const float *other = p.dy ? p.dy : p.finish.residual;
    const bool streams = is_streamed(p.size) && !p.x_gap;
    for (i64 row = rows.start; row < rows.stop; row++) {
        const i64 at = row * p.period, place = at + row * p.output_gap;
        const i64 length = min(p.period, p.size - at);
        const float *x = p.x + at + row * p.x_gap;
        EACH_VECTOR(c, n, length, {
            if (streams) {
                fetch_ahead(x + c);
                if (other) fetch_ahead(other + at + c);
                fetch_ahead(p.output + place + c);
            }
            Vector centered = load_some(x + c, n);
            if (p.center) centered -= load(p.center + c);
            Vector v = p.scale ? rounded(centered * load(p.scale + c)) : centered;
            if (p.dy) v += gated(&p, centered, c, at + c, n) * load(p.dy_scale + c);
            emit(&p.finish, v, c, p.output, place + c, n);
        });
        if (p.finish.curve) bend(p.finish.curve, p.output + place, length);
    }
}

static void affine(Run *run, const Columns *p) {
    i64 values = p->finish.curve ? 4 * p->size : p->size;
    Shared plan = {p, task_count(run, ceil_div(p->size, p->period), values)};
    pool_run(run, affine_task, &plan, plan.tasks, 0);
}

static void scale(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    const i64 channels = layer->channels;
    affine(run, &(Columns){
        .size = layer->batch * layer->y.out * layer->x.out * channels,
        .period = is_dense(layer) ? command->period : channels,
        .x_gap = layer->input_pitch - channels,
        .output_gap = layer->output_pitch - channels,
        .x = layer->input,
        .center = command->center,
        .scale = command->scale,
        .finish = layer->finish,
        .output = layer->output,
    });
}

static void gate_task(const void *plan, i64 index, Worker *worker) {
    const Shared *shared = plan;
    const Command *command = shared->job;
    const Layer layer = command->layer;
    const i64 area = layer.y.out * layer.x.out;
    const Range pixels = share(layer.batch * area, shared->tasks, index);
    for (i64 pixel = pixels.start; pixel < pixels.stop;) {
        const float *factors = command->operand + pixel / area * layer.channels;
        for (i64 stop = min(pixels.stop, (pixel / area + 1) * area); pixel < stop; pixel++) {
            const float *x = layer.input + pixel * layer.input_pitch;
            float *to = layer.output + pixel * layer.output_pitch;
            EACH_VECTOR(c, n, layer.channels,
                        store_some(to + c, load_some(x + c, n) * load_some(factors + c, n), n));
        }
    }
}

static void gate(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    const i64 pixels = layer->batch * layer->y.out * layer->x.out;
    Shared plan = {command, task_count(run, pixels, 2 * pixels * layer->channels)};
    pool_run(run, gate_task, &plan, plan.tasks, 0);
}

static void relu_grad_task(const void *plan, i64 index, Worker *worker) {
    const Shared *shared = plan;
    const Columns p = *(const Columns *)shared->job;
    const Range own = vector_share(p.size, shared->tasks, index);
    const i64 at = own.start;
    EACH_VECTOR(c, n, own.stop - at, {
        fetch_ahead(p.dy + at + c);
        fetch_ahead(p.gate + at + c);
        store_some(p.output + at + c, gated(&p, splat(0), 0, at + c, n), n);
    });
}

static void relu_grad(Run *run, const Columns *p) {
    Shared plan = {p, task_count(run, ceil_div(p->size, LANES), p->size)};
    pool_run(run, relu_grad_task, &plan, plan.tasks, 0);
}

enum { FEW_ROWS = 16 }; /* Only so many at a time are summed in single precision. */

/* A task's part is [2][padded period] doubles: the sums of d and of d * (x - center), where d is dy
 * or, for `moments`, x - center. Those are first taken about the first of each few rows, so that a
 * center far from the mean cancels nothing. */
INLINE void sum_columns(const Columns p, i64 group, Worker *worker, const bool moments) {
    const i64 padded = round_up(p.period, PADDING), ahead = FEW_ROWS * p.period;
    double *part = p.parts + group * 2 * padded;
    memset(part, 0, 8 * 2 * padded);
    const Range rows = share(p.size / p.period, p.groups, group);
    for (i64 row = rows.start, blocks = 1; row < rows.stop; row += FEW_ROWS, blocks++) {
        if (blocks % 256 == 0 && pool_stopped(worker)) return;
        const i64 count = min(FEW_ROWS, rows.stop - row), start = row * p.period;
        i64 next = start + ahead; /* Memory is fetched in order, though it is read in columns. */
        EACH_VECTOR(c, n, p.period, {
            const Vector center = load(p.center + c);
            const Vector origin = moments ? load_some(p.x + start + c, n) : center;
            Vector first = splat(0), second = splat(0);
            for (i64 at = start + c; at < start + count * p.period; at += p.period, next += LANES) {
                __builtin_prefetch(p.x + next, 0, 2);
                if (!moments) __builtin_prefetch(p.dy + next, 0, 2);
                Vector centered = load_some(p.x + at, n) - origin;
                Vector d = moments ? centered : gated(&p, centered, c, at, n);
                first += d;
                second += d * centered;
            }
            for (int lane = 0; lane < LANES; lane++) {
                const double shift = moments ? (double)origin[lane] - center[lane] : 0;
                const double sum = moments ? first[lane] + count * shift : first[lane];
                part[c + lane] += sum;
                part[padded + c + lane] +=
                    moments ? second[lane] + shift * (first[lane] + sum) : second[lane];
            }
        });
    }
}

/* Each thread begins with the group that it wrote last, which may still be in a cache. */
static void column_sums_task(const void *plan, i64 index, Worker *worker) {
    const Shared *shared = plan;
    const Columns *p = shared->job;
    const i64 group = index + shared->tasks - 1 - 2 * (index % shared->tasks);
    if (p->dy) sum_columns(*p, group, worker, false);
    else sum_columns(*p, group, worker, true);
}

static void column_sums(Run *run, const Columns *p) {
    Shared each_thread = {p, p->groups % run->threads ? 1 : p->groups / run->threads};
    pool_run(run, column_sums_task, &each_thread, p->groups, 0);
}
