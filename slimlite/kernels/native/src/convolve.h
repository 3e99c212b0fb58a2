/* Direct convolution, on packed weights. */

enum {
    BLOCK_FLOATS = 100 << 10, /* The input of a block of pixels stays in the second-level cache, */
    SLAB_DEPTH = 512,         /* beside this many rows of a panel and as many of the next. */
    MAX_BLOCK = 192,
    MIN_BLOCK = 48,        /* Fewer pixels than this would wait for their weights. */
    TASK_PRODUCTS = 400000 /* A task with fewer multiplications is not worth handing over. */
};

/* How a layer is cut into tasks: blocks of pixels (or tiles), each by groups of panels. */
typedef struct {
    i64 items, blocks, pitch; /* The pitch is the size of the largest block. */
    i64 panels, groups;
} Split;

static Split split(const Run *run, i64 items, i64 smallest, i64 largest, i64 depth, i64 filters) {
    i64 panels = panel_count(filters), blocks = ceil_div(items, largest);
    /* With a few items, fetching the weights takes longer than multiplying them. */
    double worthwhile = (double)max(items, 8) * depth * round_up(filters, LANES) / TASK_PRODUCTS;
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
    bool may_skip, by_dots;
} Direct;

typedef struct {
    float *sums, *partial, *zeros, *edges, *dot_weights;
    const float **rows;
    i64 *places;
    uint64_t *masks;
    bool *skips;
    i64 bytes;
} DirectScratch;

static DirectScratch direct_scratch(const Direct *d, char *scratch) {
    DirectScratch s = {0};
    i64 pitch = d->split.pitch;
    s.sums = carve(scratch, &s.bytes, 4 * pitch * SPARSE_WIDEST);
    s.partial = carve(scratch, &s.bytes, d->may_skip * 4 * pitch * SPARSE_WIDEST);
    s.zeros = carve(scratch, &s.bytes, 4 * d->depth);
    s.rows = carve(scratch, &s.bytes, 8 * pitch * d->runs);
    s.places = carve(scratch, &s.bytes, 8 * pitch);
    s.edges = carve(scratch, &s.bytes, d->run_taps > 1 ? 4 * pitch * d->runs * d->depth : 0);
    const i64 words = d->runs * (d->depth / WORD + ceil_div(d->depth, SLAB_DEPTH));
    s.masks = carve(scratch, &s.bytes, d->may_skip * 8 * pitch * words);
    s.skips = carve(scratch, &s.bytes, 1);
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
    const i64 pitch = layer->input_pitch;
    for (i64 pixel = pixels.start, count; pixel < pixels.stop; pixel += count) {
        i64 column = pixel % x.count, row = pixel / x.count % y.count;
        i64 image = pixel / x.count / y.count, done = pixel - pixels.start;
        count = min(x.count - column, pixels.stop - pixel);
        i64 place = (image * y.out + y.first + row * y.step) * x.out + x.first + column * x.step;
        for (i64 i = 0, gap = layer->output_pitch; i < count; i++)
            s.places[done + i] = (place + i * x.step) * gap;

        const float **rows = s.rows + done;
        for (i64 ty = 0; ty < y.taps; ty++) {
            i64 iy = row * y.stride - y.pad + ty * y.rate;
            for (i64 tx = 0; tx < x.taps; tx += d->run_taps, rows += d->split.pitch) {
                if (!within(iy, y.in)) {
                    for (i64 i = 0; i < count; i++) rows[i] = s.zeros;
                    continue;
                }
                const float *line = layer->input + (image * y.in + iy) * x.in * pitch;
                i64 ix = column * x.stride - x.pad + tx * x.rate, i = 0;
                Range whole = overlap(ix, x.stride, count, x.in - d->run_taps + 1);
                for (; i < whole.start; i++) rows[i] = edge_run(d, &s, line, ix + i * x.stride);
                for (; i < whole.stop; i++) rows[i] = line + (ix + i * x.stride) * pitch;
                for (; i < count; i++) rows[i] = edge_run(d, &s, line, ix + i * x.stride);
            }
        }
    }
}

/* Write the masks of one pixel, and return how many of its values are not zero. */
INLINE i64 mask_pixel(const Direct *d, const DirectScratch *s, i64 pixel) {
    const i64 pitch = d->split.pitch, depth = d->depth, pieces = ceil_div(depth, SLAB_DEPTH);
    uint64_t *mask = s->masks + pixel;
    i64 nonzero = 0;
    for (i64 run = 0; run < d->runs; run++) {
        const float *row = s->rows[run * pitch + pixel];
        for (i64 piece = 0; piece < pieces; piece++) {
            const Range own = pieces > 1 ? share(depth, pieces, piece) : (Range){0, depth};
            for (i64 k = own.start; k < own.stop; k += WORD, mask += pitch)
                nonzero += __builtin_popcountll(*mask = nonzero_word(row + k, own.stop - k));
        }
    }
    return nonzero;
}

/* Whether a sample of a block's pixels has enough zeros to skip. If so, write all the masks. */
static bool find_zeros(const Direct *d, const DirectScratch *s, i64 count) {
    const i64 samples = min(count, 5);
    float nonzero = 0;
    for (i64 i = 0; i < samples; i++)
        nonzero += mask_pixel(d, s, (2 * i + 1) * count / (2 * samples));
    /* One or two rows would not share a loaded weight anyway. */
    if (count > 2 &&
        !skipping_pays(nonzero / (samples * d->runs * d->depth), d->depth, d->layer->filters))
        return false;
    for (i64 pixel = 0; pixel < count && count > samples; pixel++) mask_pixel(d, s, pixel);
    return true;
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
            (p.masks ? multiply_sparse : multiply)(&p);
            p.weights = after;
            if (p.masks) p.masks += p.runs * ceil_div(p.depth, WORD) * p.pitch;
            p.carry = true;
        }
        run += runs;
    } while (run < whole.runs);
}

static void convolve_task(const void *plan, i64 index, Worker *worker) {
    const Direct *d = plan;
    const Layer *layer = d->layer;
    DirectScratch s = direct_scratch(d, worker->scratch);
    const i64 block = index / d->split.groups, depth = d->runs * d->depth;
    const Range pixels = share(d->split.items, d->split.blocks, block);
    const Range panels = share(d->split.panels, d->split.groups, index % d->split.groups);
    const i64 count = pixels.stop - pixels.start;
    if (worker->memo < 0) memset(s.zeros, 0, 4 * d->depth);
    if (worker->memo < 0 && d->by_dots)
        pack_for_dots(layer->weights, d->runs, d->depth, layer->filters, s.dot_weights);
    if (worker->memo != block) {
        locate(d, s, pixels);
        *s.skips = d->may_skip && find_zeros(d, &s, count);
    }
    worker->memo = block;

    Product p = {
        .rows = s.rows,
        .count = count,
        .pitch = d->split.pitch,
        .runs = d->runs,
        .depth = d->depth,
        .step = 1,
        .masks = *s.skips ? s.masks : NULL,
        .partial = s.partial,
        .sums = s.sums,
        .fetch = is_streamed(d->split.items * layer->filters),
        .layer = layer,
        .places = s.places,
    };
    Range done = {panel_at(layer->filters, panels.start).start};
    for (i64 which = panels.start; which < panels.stop; which += p.panels) {
        if (which > panels.start && pool_stopped(worker)) return;
        p.panel = panel_at(layer->filters, which);
        p.panels = p.masks ? panels_abreast(layer->filters, which, panels.stop) : 1;
        p.panel_pitch = p.panel.width * depth;
        p.sums_pitch = p.panels * p.panel.width;
        done.stop = p.panel.start + p.sums_pitch;
        p.weights = d->by_dots ? s.dot_weights : layer->weights + p.panel.start * depth;
        p.next = layer->weights + (done.stop < layer->filters ? done.stop * depth : 0);
        if (d->by_dots) multiply_by_dots(&p);
        else multiply_in_slabs(p);
    }
    if (layer->finish.curve) bend_places(layer, s.places, count, done);
}

static void convolve(Run *run, const Layer *layer) {
    const Axis y = layer->y, x = layer->x;
    const bool few = layer->filters <= FEW_FILTERS;
    const bool adjacent = x.rate == 1 && layer->input_pitch == layer->channels;
    Direct d = {.layer = layer};
    d.run_taps = adjacent && (layer->channels < 32 || few) ? max(x.taps, 1) : 1;
    d.runs = y.taps * x.taps / d.run_taps;
    d.depth = d.run_taps * layer->channels;
    d.by_dots = few && d.depth >= LANES;
    d.may_skip =
        layer->finite_weights && d.runs && !few && skipping_pays(0.1f, d.depth, layer->filters);
    i64 floats = 2 * d.runs + d.depth * (d.run_taps > 1 ? d.runs + 1 : 1); /* For each pixel. */
    i64 largest = clamp(BLOCK_FLOATS / floats, MIN_BLOCK + ROWS, MAX_BLOCK);
    d.split = split(run, layer->batch * y.count * x.count, MIN_BLOCK, largest, d.runs * d.depth,
                    layer->filters);
    /* Groups stay wide enough for a sparse product, if that leaves each thread as much to do. */
    i64 wide = ceil_div(d.split.panels, SPARSE_VECTORS / PANEL), tasks = d.split.blocks * wide;
    if (d.split.groups > 1 && (d.split.blocks % run->threads == 0 || tasks % run->threads == 0 ||
                               tasks >= 4 * run->threads))
        d.split.groups = wide;
    pool_run(run, convolve_task, &d, d.split.blocks * d.split.groups,
             direct_scratch(&d, NULL).bytes);
}
