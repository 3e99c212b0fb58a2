/* The commonest optimizers' rules, in one pass. Each product is rounded, as NumPy's are. */

INLINE Vector moved(Vector average, Vector value, float decay) {
    return average + rounded((value - average) * (1 - decay));
}

/* The slots of a dead unit would decay into subnormal numbers, which are slow, and stay there. */
INLINE Vector flushed(Vector v) { return choose(absolute(v) < __FLT_MIN__, splat(0), v); }

INLINE void update_vector(const Update *u, i64 at, i64 n) {
    const Vector gradient = load_some(u->gradient + at, n);
    fetch_ahead(u->gradient + at);
    for (int i = 0; i < 3 && u->before[i]; i++) {
        fetch_ahead(u->before[i] + at);
        fetch_ahead(u->after[i] + at);
    }
    Vector first = splat(0), second = splat(0), step;
    if (u->before[1]) first = load_some(u->before[1] + at, n);
    if (u->before[2]) second = load_some(u->before[2] + at, n);
    if (u->rule == ADAM) {
        first = moved(first, gradient, u->first);
        second = moved(second, rounded(gradient * gradient), u->second);
        step = first * u->rate / (root(second) + u->epsilon);
    } else if (u->rule == RMSPROP) {
        first = moved(first, rounded(gradient * gradient), u->first);
        step = second = rounded(second * u->second) + gradient * u->rate / root(first + u->epsilon);
    } else {
        step = first = u->rule == DESCENT ? gradient : rounded(first * u->first) + gradient;
        if (u->rule == NESTEROV) step = gradient + rounded(first * u->first);
        step = rounded(step * u->rate);
    }
    store_some(u->after[0] + at, load_some(u->before[0] + at, n) - step, n);
    if (u->after[1]) store_some(u->after[1] + at, flushed(first), n);
    if (u->after[2]) store_some(u->after[2] + at, flushed(second), n);
}

static void update_task(const void *plan, i64 index, Worker *worker) {
    const Shared *shared = plan;
    const Update u = *(const Update *)shared->job;
    const Range own = vector_share(u.size, shared->tasks, index);
    EACH_VECTOR(c, n, own.stop - own.start, update_vector(&u, own.start + c, n));
}

static void update(Run *run, const Update *u) {
    Shared plan = {u, task_count(run, ceil_div(u->size, LANES), u->size)};
    pool_run(run, update_task, &plan, plan.tasks, 0);
}
