/* The mean of each image's pixels, and the softmax of each pixel's channels. */

typedef struct {
    const Command *command;
    double *parts; /* [image][group][padded channels] */
    i64 groups;
} Means;

static void mean_task(const void *plan, i64 index, Worker *worker) {
    const Means *m = plan;
    const Layer layer = m->command->layer;
    const i64 image = index / m->groups, area = layer.y.in * layer.x.in, pitch = layer.input_pitch;
    const Range pixels = share(area, m->groups, index % m->groups);
    const float *centers = m->command->operand;
    double *part = m->parts + index * round_up(layer.channels, LANES);
    for (i64 start = pixels.start, blocks = 1; start < pixels.stop; start += FEW_ROWS, blocks++) {
        if (blocks % 256 == 0 && pool_stopped(worker)) return;
        const float *x = layer.input + (image * area + start) * pitch;
        const i64 count = min(FEW_ROWS, pixels.stop - start);
        EACH_VECTOR(c, n, layer.channels, {
            Vector total = splat(0);
            if (centers) {
                const Vector center = load_some(centers + image * layer.channels + c, n);
                for (i64 p = 0; p < count; p++) {
                    Vector centered = load_some(x + p * pitch + c, n) - center;
                    total += centered * centered;
                }
            } else {
                for (i64 p = 0; p < count; p++) total += load_some(x + p * pitch + c, n);
            }
            add_to_doubles(part + c, total);
        });
    }
}

/* With centers, it is the mean of the squared differences from them. There must be pixels. */
static void mean(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    const i64 area = layer->y.in * layer->x.in, padded = round_up(layer->channels, LANES);
    Means m = {command, NULL, min(task_count(run, area, 2 * area * padded), 4 * run->threads)};
    m.parts = calloc(layer->batch * m.groups * padded, sizeof(double));
    if (!m.parts) run->status = RUN_OUT_OF_MEMORY;
    pool_run(run, mean_task, &m, layer->batch * m.groups, 0);
    for (i64 image = 0; image < layer->batch && run->status == RUN_OK; image++) {
        double *total = m.parts + image * m.groups * padded;
        for (i64 group = 1; group < m.groups; group++)
            for (i64 c = 0; c < padded; c++) total[c] += total[group * padded + c];
        float *to = layer->output + image * layer->output_pitch;
        for (i64 c = 0; c < layer->channels; c++) to[c] = total[c] / area;
    }
    free(m.parts);
}

enum { SOFTMAX_FLOATS = 2048 };

/* Rows are done in blocks, so that short ones fill the vectors of the exponential together. */
static void softmax_task(const void *plan, i64 index, Worker *worker) {
    static const int32_t order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Shared *shared = plan;
    const Layer layer = *(const Layer *)shared->job;
    const i64 length = layer.channels, block = max(SOFTMAX_FLOATS / length, 1);
    const Range rows = share(layer.batch * layer.y.out * layer.x.out, shared->tasks, index);
    float *powers = (float *)worker->scratch;
    Mask lanes;
    memcpy(&lanes, order, sizeof lanes);
    for (i64 start = rows.start; start < rows.stop; start += block) {
        const i64 count = min(block, rows.stop - start);
        for (i64 r = 0; r < count; r++) {
            const float *x = layer.input + (start + r) * layer.input_pitch;
            Vector largest = splat(-INFINITY);
            EACH_VECTOR(c, n, length, {
                Vector v = choose(lanes < (int32_t)n, load_some(x + c, n), largest);
                largest = at_least(largest, v);
            });
            largest = splat(largest_lane(largest));
            EACH_VECTOR(c, n, length,
                        store(powers + r * length + c, load_some(x + c, n) - largest));
        }
        EACH_VECTOR(c, n, count * length, store(powers + c, decayed(load_some(powers + c, n))));
        for (i64 r = 0; r < count; r++) {
            const float *row = powers + r * length;
            float *to = layer.output + (start + r) * layer.output_pitch;
            double total = 0;
            for (i64 done = 0; done < length; done += FEW_ROWS * LANES) {
                Vector sums = splat(0);
                EACH_VECTOR(c, n, min(FEW_ROWS * LANES, length - done),
                            sums += load_some(row + done + c, n));
                total += sum_lanes(sums);
            }
            EACH_VECTOR(c, n, length, store_some(to + c, load_some(row + c, n) / (float)total, n));
        }
    }
}

static void softmax(Run *run, const Layer *layer) {
    const i64 rows = layer->batch * layer->y.out * layer->x.out;
    Shared plan = {layer, task_count(run, rows, 2 * rows * round_up(layer->channels, LANES))};
    pool_run(run, softmax_task, &plan, plan.tasks,
             4 * (max(SOFTMAX_FLOATS, layer->channels) + LANES));
}
