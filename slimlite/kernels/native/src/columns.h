/* Arithmetic on each value and sums down each column: activations and batch normalization. */

typedef struct {
    const Columns *columns;
    i64 tasks;
} Rows;

INLINE Vector gated(const Columns *p, i64 at, i64 n) {
    Vector dy = load_some(p->dy + at, n);
    return p->gate ? choose(load_some(p->gate + at, n) > 0, dy, splat(0)) : dy;
}

/* finish((x - center) * scale + dy * dy_scale) */
static void affine_task(const void *plan, i64 index, Worker *worker) {
    const Rows *r = plan;
    const Columns p = *r->columns;
    Range rows = share(ceil_div(p.size, p.period), r->tasks, index);
    for (i64 at = rows.start * p.period; at < rows.stop * p.period; at += p.period) {
        EACH_VECTOR(c, n, min(p.period, p.size - at), {
            Vector v = load_some(p.x + at + c, n);
            if (p.center) v -= load(p.center + c);
            if (p.scale) v = rounded(v * load(p.scale + c));
            if (p.dy) v += gated(&p, at + c, n) * load(p.dy_scale + c);
            emit(&p.finish, v, c, p.output, at + c, n);
        });
    }
}

static void affine(Run *run, const Columns *p) {
    Rows plan = {p, task_count(run, ceil_div(p->size, p->period), p->size)};
    pool_run(run, affine_task, &plan, plan.tasks, 0);
}

static void relu_grad_task(const void *plan, i64 index, Worker *worker) {
    const Rows *r = plan;
    const Columns p = *r->columns;
    Range vectors = share(ceil_div(p.size, LANES), r->tasks, index);
    i64 at = vectors.start * LANES;
    EACH_VECTOR(c, n, min(vectors.stop * LANES, p.size) - at,
                store_some(p.output + at + c, gated(&p, at + c, n), n));
}

static void relu_grad(Run *run, const Columns *p) {
    Rows plan = {p, task_count(run, p->size, p->size)};
    pool_run(run, relu_grad_task, &plan, plan.tasks, 0);
}

/* A task's part is [2][padded period] doubles: the sums of d and of d * (x - center), where d is dy
 * or else x - center. Only a few rows at a time are summed in single precision. */
static void column_sums_task(const void *plan, i64 group, Worker *worker) {
    enum { FEW = 16 };
    const Columns p = *(const Columns *)plan;
    const i64 padded = round_up(p.period, PADDING);
    double *part = p.parts + group * 2 * padded;
    memset(part, 0, 8 * 2 * padded);
    Range rows = share(p.size / p.period, p.groups, group);
    for (i64 row = rows.start, blocks = 1; row < rows.stop; row += FEW, blocks++) {
        if (blocks % 256 == 0 && pool_stopped(worker)) return;
        i64 stop = min(row + FEW, rows.stop) * p.period;
        EACH_VECTOR(c, n, p.period, {
            Vector center = p.center ? load(p.center + c) : splat(0);
            Vector first = splat(0), second = splat(0);
            for (i64 at = row * p.period + c; at < stop; at += p.period) {
                Vector centered = load_some(p.x + at, n) - center;
                Vector d = p.dy ? gated(&p, at, n) : centered;
                first += d;
                second += d * centered;
            }
            add_to_doubles(part + c, first);
            add_to_doubles(part + padded + c, second);
        });
    }
}

static void column_sums(Run *run, const Columns *p) {
    pool_run(run, column_sums_task, p, p->groups, 0);
}
