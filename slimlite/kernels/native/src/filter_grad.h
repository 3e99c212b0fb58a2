/* The weight gradient of a convolution: patches, transposed, times dy. A task sums one group of
 * pixels into a slice of that group's part, which is [h * w * in][padded filters]. */

enum {
    CHUNK = 96,  /* Pixels in one product: a panel of their dy fits the first-level cache. */
    SLICE = 192, /* Rows of the gradient in one task. */
    PATCH_PITCH = SLICE + 16,
};

typedef struct {
    const WeightGradient *gradient;
    i64 slices;
} FilterGrad;

typedef struct {
    float patches[CHUNK][PATCH_PITCH], dy[CHUNK * WIDEST];
    const float *rows[SLICE];
    Corner corners[CHUNK]; /* Of the windows, in the padded input. */
} FilterGradScratch;

/* Copy `length` values, or zeros. A patch has room for a whole last vector. */
INLINE void gather_run(float *to, const float *from, i64 length) {
    EACH_VECTOR(c, n, length, store(to + c, from ? load_some(from + c, n) : splat(0)));
}

static void gather_patches(const Layer *layer, Range pixels, Range slice, FilterGradScratch *s) {
    const i64 channels = layer->channels, count = pixels.stop - pixels.start;
    const Axis y = layer->y, x = layer->x;
    i64 column = pixels.start % x.out, row = pixels.start / x.out % y.out;
    for (i64 p = 0, image = pixels.start / x.out / y.out; p < count; p++) {
        s->corners[p] = (Corner){image, row * y.stride, column * x.stride};
        if (++column == x.out) column = 0, row++;
        if (row == y.out) row = 0, image++;
    }
    /* Without dilation, the taps along a row are one run in memory, unless some are padding. */
    const i64 run = x.rate == 1 ? x.taps * channels : channels;
    for (i64 k = slice.start, length; k < slice.stop; k += length) {
        i64 tap = k / channels, channel = k % channels, i = tap / x.taps, j = tap % x.taps;
        length = min(run - k % run, slice.stop - k);
        i64 last = j + (channel + length - 1) / channels;
        for (i64 p = 0; p < count; p++) {
            float *to = s->patches[p] + k - slice.start;
            const float *from = tap_at(layer, s->corners[p], i, j, NULL);
            if (from && tap_at(layer, s->corners[p], i, last, NULL)) {
                gather_run(to, from + channel, length);
                continue;
            }
            for (i64 t = j, skip = channel, done = 0, part; t <= last; t++, skip = 0, done += part) {
                from = tap_at(layer, s->corners[p], i, t, NULL);
                part = min(channels - skip, length - done);
                gather_run(to + done, from ? from + skip : NULL, part);
            }
        }
    }
}

static void filter_grad_task(const void *plan, i64 index, Worker *worker) {
    const FilterGrad *f = plan;
    const WeightGradient *gradient = f->gradient;
    const Layer *layer = &gradient->layer;
    FilterGradScratch *s = (FilterGradScratch *)worker->scratch;
    const i64 filters = layer->filters, pitch = round_up(filters, PADDING);
    const i64 depth = layer->y.taps * layer->x.taps * layer->channels, group = index / f->slices;
    Range pixels = share(layer->batch * layer->y.out * layer->x.out, gradient->groups, group);
    Range slice = share(depth, f->slices, index % f->slices);
    float *part = (float *)gradient->parts + (group * depth + slice.start) * pitch;
    i64 rows = slice.stop - slice.start;
    for (i64 r = 0; r < rows; r++) s->rows[r] = &s->patches[0][r];

    for (i64 start = pixels.start; start < pixels.stop && !pool_stopped(worker); start += CHUNK) {
        i64 count = min(CHUNK, pixels.stop - start);
        gather_patches(layer, (Range){start, start + count}, slice, s);
        for (i64 which = 0; which < panel_count(filters); which++) {
            Panel panel = panel_at(filters, which);
            for (i64 p = 0; p < count; p++) {
                const float *from = gradient->dy + (start + p) * filters + panel.start;
                EACH_VECTOR(c, n, min(panel.width, filters - panel.start),
                            store(s->dy + p * panel.width + c, load_some(from + c, n)));
            }
            multiply(&(Product){
                .rows = s->rows,
                .count = rows,
                .runs = 1,
                .depth = count,
                .step = PATCH_PITCH,
                .weights = s->dy,
                .panel = panel,
                .sums = part + panel.start,
                .sums_pitch = pitch,
                .carry = start > pixels.start,
            });
        }
    }
}

static void filter_grad(Run *run, const WeightGradient *gradient) {
    const Layer *layer = &gradient->layer;
    i64 depth = layer->y.taps * layer->x.taps * layer->channels;
    FilterGrad plan = {gradient, ceil_div(depth, SLICE)};
    if (gradient->groups < run->threads)
        plan.slices = min(round_up(plan.slices, run->threads), ceil_div(depth, 4 * ROWS));
    pool_run(run, filter_grad_task, &plan, gradient->groups * plan.slices,
             sizeof(FilterGradScratch));
}
