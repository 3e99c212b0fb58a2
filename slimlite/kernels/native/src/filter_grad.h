/* The weight gradient of a convolution: patches, transposed, times dy. A task sums one group of
 * pixels into a slice of that group's part, which is [h * w * in][padded filters]. */

enum {
    CHUNK = 4 * WORD, /* Pixels in one product. */
    SLICE = 192,      /* Rows of the gradient in one task. */
};

typedef struct {
    const WeightGradient *gradient;
    i64 slices;
} FilterGrad;

/* Part of a slice that lies side by side in the input, if no padding is in the window. */
typedef struct {
    i64 offset, length; /* The offset is from the window's first tap. */
} Segment;

typedef struct {
    float columns[SLICE][CHUNK + 16]; /* The patches, transposed. */
    float patches[LANES][SLICE + 32];
    float dy[CHUNK * SPARSE_WIDEST], partial[SLICE * SPARSE_WIDEST];
    uint64_t masks[CHUNK / WORD][SLICE];
    const float *rows[SLICE];
    Segment segments[SLICE + 1]; /* The last has no length. */
} FilterGradScratch;

static void find_segments(const Layer *layer, Range slice, Segment *segment) {
    const i64 channels = layer->channels;
    const Axis y = layer->y, x = layer->x;
    const i64 run = x.rate == 1 ? x.taps * channels : channels;
    for (i64 k = slice.start; k < slice.stop; k += segment++->length) {
        const i64 i = k / channels / x.taps, j = k / channels % x.taps;
        segment->offset = (i * y.rate * x.in + j * x.rate) * channels + k % channels;
        segment->length = min(run - k % run, slice.stop - k);
    }
    segment->length = 0;
}

/* Copy `length` values, or zeros. A patch has room for a whole last vector. */
INLINE float *gather_run(float *to, const float *from, i64 length) {
    EACH_VECTOR(c, n, length, store(to + c, from ? load_some(from + c, n) : splat(0)));
    return to + length;
}

static void gather_at_edge(const Layer *layer, Corner corner, Range slice, float *to) {
    const i64 channels = layer->channels, tap = slice.start / channels;
    i64 i = tap / layer->x.taps, j = tap % layer->x.taps, skip = slice.start % channels;
    for (i64 left = slice.stop - slice.start; left > 0; left -= channels - skip, skip = 0) {
        const float *from = tap_at(layer, corner, i, j, NULL);
        to = gather_run(to, from ? from + skip : NULL, min(channels - skip, left));
        if (++j == layer->x.taps) j = 0, i++;
    }
}

static void gather_columns(const Layer *layer, Range pixels, Range slice, FilterGradScratch *s) {
    const Axis y = layer->y, x = layer->x;
    const i64 ahead = LANES * x.stride * layer->channels;
    i64 column = pixels.start % x.out, row = pixels.start / x.out % y.out;
    i64 image = pixels.start / x.out / y.out;
    for (i64 done = 0; done < pixels.stop - pixels.start; done += LANES) {
        for (i64 p = 0; p < min(LANES, pixels.stop - pixels.start - done); p++) {
            const Corner corner = {image, row * y.stride, column * x.stride};
            const float *first = tap_at(layer, corner, 0, 0, NULL);
            float *to = s->patches[p];
            if (first && tap_at(layer, corner, y.taps - 1, x.taps - 1, NULL)) {
                for (const Segment *each = s->segments; each->length; each++) {
                    fetch(first + each->offset + ahead, each->length);
                    to = gather_run(to, first + each->offset, each->length);
                }
            } else {
                gather_at_edge(layer, corner, slice, to);
            }
            if (++column == x.out) column = 0, row++;
            if (row == y.out) row = 0, image++;
        }
        for (i64 k = 0; k < slice.stop - slice.start; k += LANES) {
            Vector v[LANES];
            UNROLL for (int p = 0; p < LANES; p++) v[p] = load(s->patches[p] + k);
            transpose(v);
            UNROLL for (int i = 0; i < LANES; i++) store(s->columns[k + i] + done, v[i]);
        }
    }
}

/* Write the masks of the columns, and return the share of their values that is not zero. */
static float mask_columns(FilterGradScratch *s, i64 pixels, i64 columns) {
    i64 nonzero = 0;
    for (i64 k = 0; k < columns; k++) {
        for (i64 p = 0; p < pixels; p += WORD) {
            s->masks[p / WORD][k] = nonzero_word(s->columns[k] + p, pixels - p);
            nonzero += __builtin_popcountll(s->masks[p / WORD][k]);
        }
    }
    return (float)nonzero / (pixels * columns);
}

/* Copy the product's panels of dy, for its pixels from `dy` on. Returns whether all is finite. */
static bool pack_gradients(const Product *p, const float *dy, i64 filters, float *to) {
    const i64 width = p->panel.width;
    Vector poison = splat(0);
    for (i64 pixel = 0; pixel < p->depth; pixel++, dy += filters, to += width) {
        Vector zeros = splat(0);
        fetch(dy + 8 * filters + p->panel.start, p->panels * width);
        for (i64 g = 0, start = p->panel.start; g < p->panels; g++, start += width)
            EACH_VECTOR(c, n, min(width, filters - start), {
                Vector v = load_some(dy + start + c, n);
                store(to + g * p->panel_pitch + c, v);
                zeros += v * 0;
            });
        poison += zeros;
    }
    return !any(is_nan(poison));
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
    Product p = {
        .rows = s->rows,
        .count = slice.stop - slice.start,
        .pitch = SLICE,
        .runs = 1,
        .step = 1,
        .masks = (uint64_t *)s->masks,
        .partial = s->partial,
        .sums_pitch = pitch,
    };
    for (i64 r = 0; r < p.count; r++) s->rows[r] = s->columns[r];
    find_segments(layer, slice, s->segments);

    for (i64 start = pixels.start; start < pixels.stop && !pool_stopped(worker); start += CHUNK) {
        p.depth = min(CHUNK, pixels.stop - start);
        p.carry = start > pixels.start;
        gather_columns(layer, (Range){start, start + p.depth}, slice, s);
        const bool skips = skipping_pays(0.2f, p.depth, filters) &&
                           skipping_pays(mask_columns(s, p.depth, p.count), p.depth, filters);
        for (i64 which = 0, stop = panel_count(filters); which < stop; which += p.panels) {
            p.panel = panel_at(filters, which);
            p.panels = panels_abreast(filters, which, stop);
            p.panel_pitch = p.depth * p.panel.width;
            p.weights = s->dy;
            p.sums = part + p.panel.start;
            if (pack_gradients(&p, gradient->dy + start * filters, filters, s->dy) && skips) {
                multiply_sparse(&p);
                continue;
            }
            for (i64 g = 0; g < p.panels; g++, p.weights += p.panel_pitch, p.sums += p.panel.width)
                multiply(&p);
        }
    }
}

static void filter_grad(Run *run, const WeightGradient *gradient) {
    const Layer *layer = &gradient->layer;
    i64 depth = layer->y.taps * layer->x.taps * layer->channels;
    FilterGrad plan = {gradient, ceil_div(depth, SLICE)};
    if (gradient->groups % run->threads)
        plan.slices = min(round_up(plan.slices, run->threads), ceil_div(depth, 4 * ROWS));
    pool_run(run, filter_grad_task, &plan, gradient->groups * plan.slices,
             sizeof(FilterGradScratch));
}
