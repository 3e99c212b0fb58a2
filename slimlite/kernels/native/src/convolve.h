/* Direct convolution, on weights packed as [panel][h][w][in][panel's width]. */

enum {
    BLOCK_FLOATS = 100 << 10, /* The input of a block of pixels stays in the second-level cache, */
    SLAB_DEPTH = 512,         /* beside this many rows of a panel and as many of the next. */
    CACHED_FLOATS = 1 << 20,  /* A larger output is fetched before it is written. */
    MAX_BLOCK = 192,
    MIN_BLOCK = 48,        /* Fewer pixels than this would wait for their weights. */
    TASK_PRODUCTS = 400000 /* A task with fewer multiplications is not worth handing over. */
};

typedef struct {
    const Weights *weights;
    float *packed;
    atomic_bool *finite;
    i64 tasks;
} Packing;

static void pack_task(const void *plan, i64 index, Worker *worker) {
    const Packing *p = plan;
    const i64 *shape = p->weights->shape, *strides = p->weights->strides;
    const i64 channels = shape[2], filters = shape[3], depth = shape[0] * shape[1] * channels;
    Range rows = share(depth, p->tasks, index);
    Vector poison = splat(0);
    for (i64 which = 0; which < panel_count(filters); which++) {
        Panel panel = panel_at(filters, which);
        i64 columns = min(panel.width, filters - panel.start);
        i64 tap = rows.start / channels, channel = rows.start % channels;
        for (i64 k = rows.start; k < rows.stop; tap++, channel = 0) {
            const float *corner = p->weights->data + tap / shape[1] * strides[0] +
                                  tap % shape[1] * strides[1] + panel.start * strides[3];
            for (; channel < channels && k < rows.stop; channel++, k++) {
                const float *from = corner + channel * strides[2];
                float *to = p->packed + panel.start * depth + k * panel.width;
                if (strides[3] == 1) {
                    EACH_VECTOR(c, n, columns, store(to + c, load_some(from + c, n)));
                } else {
                    store(to + panel.width - LANES, splat(0));
                    for (i64 c = 0; c < columns; c++) to[c] = from[c * strides[3]];
                }
                for (i64 c = 0; c < panel.width; c += LANES) poison += load(to + c) * 0;
            }
        }
    }
    if (any(is_nan(poison))) *p->finite = false;
}

/* Returns whether every weight is finite. */
static bool pack(Run *run, const Weights *weights, float *packed) {
    const i64 *shape = weights->shape, depth = shape[0] * shape[1] * shape[2];
    atomic_bool finite = true;
    Packing plan = {weights, packed, &finite, task_count(run, depth, depth * shape[3])};
    pool_run(run, pack_task, &plan, plan.tasks, 0);
    return finite;
}

/* How a layer is cut into tasks: blocks of pixels (or tiles), each by groups of panels. */
typedef struct {
    i64 items, blocks, pitch; /* The pitch is the size of the largest block. */
    i64 panels, groups;
} Split;

static Split split(const Run *run, i64 items, i64 smallest, i64 largest, i64 depth, i64 filters) {
    i64 panels = panel_count(filters), blocks = ceil_div(items, largest);
    double worthwhile = (double)items * depth * round_up(filters, LANES) / TASK_PRODUCTS;
    i64 threads = worthwhile < run->threads ? max((i64)worthwhile, 1) : run->threads;
    /* Threads take their own pixels if there are enough, and otherwise their own filters. */
    if (items >= smallest * threads || panels < threads) blocks = round_up(blocks, threads);
    blocks = min(blocks, ceil_div(items, ROWS));
    i64 groups = threads == 1 || blocks >= 16 * threads ? 1 : panels;
    return (Split){items, blocks, ceil_div(items, blocks), panels, groups};
}

typedef struct {
    const Layer *layer;
    Split split;
    /* A run is one tap, or with few channels a whole row of taps, which lie side by side. */
    i64 runs, run_taps, depth;
    i64 live_pitch; /* 0 if zeros in the input are not looked for. */
    bool by_dots;
} Direct;

typedef struct {
    float *sums, *zeros, *edges, *dot_weights;
    const float **rows;
    i64 *places;
    uint16_t *live; /* [run][piece][tile][live_pitch] */
    float *live_share;
    i64 bytes;
} DirectScratch;

/* Take the next `bytes` of a scratch. Laying out a NULL scratch only measures it. */
static void *carve(char *scratch, i64 *used, i64 bytes) {
    void *part = scratch ? scratch + *used : NULL;
    *used += round_up(bytes, 64);
    return part;
}

static DirectScratch direct_scratch(const Direct *d, char *scratch) {
    DirectScratch s = {0};
    i64 pitch = d->split.pitch;
    s.sums = carve(scratch, &s.bytes, 4 * pitch * WIDEST);
    s.zeros = carve(scratch, &s.bytes, 4 * d->depth);
    s.rows = carve(scratch, &s.bytes, 8 * pitch * d->runs);
    s.places = carve(scratch, &s.bytes, 8 * pitch);
    s.edges = carve(scratch, &s.bytes, d->run_taps > 1 ? 4 * pitch * d->runs * d->depth : 0);
    i64 lists = d->runs * ceil_div(d->depth, SLAB_DEPTH) * ceil_div(pitch, ROWS);
    s.live = carve(scratch, &s.bytes, 2 * lists * d->live_pitch);
    s.live_share = carve(scratch, &s.bytes, 4);
    if (d->by_dots)
        s.dot_weights = carve(scratch, &s.bytes, 4 * d->runs * (d->depth + LANES) * FEW_FILTERS);
    return s;
}

/* A run that starts at column `x` and is not wholly inside its line: zeros, or a padded copy. */
static const float *edge_run(const Direct *d, DirectScratch *s, const float *line, i64 x) {
    const i64 channels = d->layer->channels;
    i64 start = max(x, 0), stop = min(x + d->run_taps, d->layer->x.in);
    if (start >= stop) return s->zeros;
    float *copy = s->edges;
    s->edges += d->depth;
    memset(copy, 0, 4 * d->depth);
    memcpy(copy + (start - x) * channels, line + start * channels, 4 * (stop - start) * channels);
    return copy;
}

/* Fill in where each of these pixels reads and writes, one stretch of an output row at a time. */
static void locate(const Direct *d, DirectScratch s, Range pixels) {
    const Layer *layer = d->layer;
    const Axis y = layer->y, x = layer->x;
    const i64 channels = layer->channels, filters = layer->filters;
    for (i64 pixel = pixels.start, count; pixel < pixels.stop; pixel += count) {
        i64 column = pixel % x.count, row = pixel / x.count % y.count;
        i64 image = pixel / x.count / y.count, done = pixel - pixels.start;
        count = min(x.count - column, pixels.stop - pixel);
        i64 place = (image * y.out + y.first + row * y.step) * x.out + x.first + column * x.step;
        for (i64 i = 0; i < count; i++) s.places[done + i] = (place + i * x.step) * filters;

        const float **rows = s.rows + done;
        for (i64 ty = 0; ty < y.taps; ty++) {
            i64 iy = row * y.stride - y.pad + ty * y.rate;
            for (i64 tx = 0; tx < x.taps; tx += d->run_taps, rows += d->split.pitch) {
                if (!within(iy, y.in)) {
                    for (i64 i = 0; i < count; i++) rows[i] = s.zeros;
                    continue;
                }
                const float *line = layer->input + (image * y.in + iy) * x.in * channels;
                i64 ix = column * x.stride - x.pad + tx * x.rate, i = 0;
                Range whole = overlap(ix, x.stride, count, x.in - d->run_taps + 1);
                for (; i < whole.start; i++) rows[i] = edge_run(d, &s, line, ix + i * x.stride);
                for (; i < whole.stop; i++) rows[i] = line + (ix + i * x.stride) * channels;
                for (; i < count; i++) rows[i] = edge_run(d, &s, line, ix + i * x.stride);
            }
        }
    }
}

/* After a ReLU, neighbouring pixels are often all zero in a channel, and with finite weights those
 * products change nothing. List the others and return their share, or 1 if too few can be saved. */
static float find_live(const Direct *d, const DirectScratch *s, i64 count) {
    const i64 tiles = ceil_div(count, ROWS), pieces = ceil_div(d->depth, SLAB_DEPTH);
    i64 live = 0;
    for (i64 done = 1; done <= tiles; done++) {
        i64 tile = (done - 1 + tiles / 2) % tiles; /* The first one decides, so not at an edge. */
        Range rows = share(count, tiles, tile);
        for (i64 run = 0; run < d->runs; run++)
            for (i64 piece = 0; piece < pieces; piece++)
                live +=
                    list_live(s->rows + run * d->split.pitch + rows.start, rows.stop - rows.start,
                              share(d->depth, pieces, piece),
                              s->live + ((run * pieces + piece) * tiles + tile) * d->live_pitch);
        if (done == 1 && 10 * live > 9 * d->runs * d->depth) return 1;
    }
    return (float)(live + 1) / (tiles * d->runs * d->depth);
}

/* Compute a product in slabs of several short runs, or of a piece of a long one. */
static void multiply_in_slabs(Product p) {
    const Product whole = p;
    const i64 pieces = ceil_div(whole.depth, SLAB_DEPTH), runs = max(SLAB_DEPTH / whole.depth, 1);
    i64 run = 0;
    do { /* Even with no runs at all, the outputs must be finished. */
        for (i64 piece = 0; piece < pieces; piece++) {
            Range depth = share(whole.depth, pieces, piece);
            p.rows = whole.rows + run * p.pitch;
            p.runs = min(runs, whole.runs - run);
            p.offset = whole.offset + depth.start;
            p.depth = depth.stop - depth.start;
            bool last = run + runs >= whole.runs && piece == pieces - 1;
            const float *after = p.weights + p.runs * p.depth * p.panel.width;
            p.next = last ? whole.next : after;
            p.layer = last ? whole.layer : NULL;
            multiply(&p);
            p.weights = after;
            if (p.live) p.live += p.runs * ceil_div(p.count, ROWS) * p.live_pitch;
            p.carry = true;
        }
        run += runs;
    } while (run < whole.runs);
}

static void convolve_task(const void *plan, i64 index, Worker *worker) {
    const Direct *d = plan;
    const Layer *layer = d->layer;
    DirectScratch s = direct_scratch(d, worker->scratch);
    i64 block = index / d->split.groups, depth = d->runs * d->depth;
    Range pixels = share(d->split.items, d->split.blocks, block);
    Range panels = share(d->split.panels, d->split.groups, index % d->split.groups);
    if (worker->memo < 0) memset(s.zeros, 0, 4 * d->depth);
    if (worker->memo < 0 && d->by_dots)
        pack_for_dots(layer->weights, d->runs, d->depth, layer->filters, s.dot_weights);
    if (worker->memo != block) {
        locate(d, s, pixels);
        *s.live_share = d->live_pitch ? find_live(d, &s, pixels.stop - pixels.start) : 1;
    }
    worker->memo = block;
    for (i64 which = panels.start; which < panels.stop && !pool_stopped(worker); which++) {
        Panel panel = panel_at(layer->filters, which);
        i64 next = which + 1 < d->split.panels ? panel.start + panel.width : 0;
        Product product = {
            .rows = s.rows,
            .count = pixels.stop - pixels.start,
            .pitch = d->split.pitch,
            .runs = d->runs,
            .depth = d->depth,
            .step = 1,
            .weights = layer->weights + panel.start * depth,
            .next = layer->weights + next * depth,
            .live = *s.live_share < 1 ? s.live : NULL,
            .live_pitch = d->live_pitch,
            .live_share = *s.live_share,
            .panel = panel,
            .sums = s.sums,
            .sums_pitch = panel.width,
            .fetch = d->split.items * layer->filters > CACHED_FLOATS,
            .layer = layer,
            .places = s.places,
        };
        if (d->by_dots) {
            product.weights = s.dot_weights;
            multiply_by_dots(&product);
        } else {
            multiply_in_slabs(product);
        }
    }
}

static void convolve(Run *run, const Layer *layer) {
    const Axis y = layer->y, x = layer->x;
    Direct d = {.layer = layer};
    d.run_taps = x.rate == 1 && layer->channels < 32 ? max(x.taps, 1) : 1;
    d.runs = y.taps * x.taps / d.run_taps;
    d.depth = d.run_taps * layer->channels;
    i64 floats = 2 * d.runs + d.depth * (d.run_taps > 1 ? d.runs + 1 : 1); /* For each pixel. */
    i64 largest = clamp(BLOCK_FLOATS / floats, MIN_BLOCK + ROWS, MAX_BLOCK);
    d.split = split(run, layer->batch * y.count * x.count, MIN_BLOCK, largest, d.runs * d.depth,
                    layer->filters);
    /* Looking for zeros pays only where many filters then use each input. */
    if (layer->finite_weights && d.runs && layer->channels >= 32 && layer->filters >= 48)
        d.live_pitch = 1 + min(d.depth, SLAB_DEPTH) + LANES;
    d.by_dots = layer->filters <= FEW_FILTERS && d.depth >= LANES && d.split.items >= MIN_BLOCK;
    pool_run(run, convolve_task, &d, d.split.blocks * d.split.groups,
             direct_scratch(&d, NULL).bytes);
}
