/* The matrix product under every convolution: up to ROWS rows by a panel of up to PANEL vectors
 * are summed in registers. Rows are read through pointers, so that no input is copied. */

enum { ROWS = 6, WIDEST = PANEL * LANES };

/* Filters are split into panels of nearly equal width, each a whole number of vectors. */
typedef struct {
    i64 start, width;
} Panel;

INLINE i64 panel_count(i64 filters) { return ceil_div(filters, WIDEST); }

INLINE Panel panel_at(i64 filters, i64 index) {
    Range vectors = share(ceil_div(filters, LANES), panel_count(filters), index);
    return (Panel){vectors.start * LANES, (vectors.stop - vectors.start) * LANES};
}

typedef struct {
    /* Row r is `runs` runs of `depth` values: rows[run * pitch + r][offset + k * step]. */
    const float *const *rows;
    i64 count, pitch, runs, offset, depth, step;
    const float *weights; /* [runs][depth][panel.width] */
    const float *next;    /* The weights of the next product, fetched while this one runs. */
    Panel panel;
    /* For `multiply_sparse`: which values of the rows are not zero, as [run][word][pitch] bits; how
     * many panels of one width to do at once, and how far apart; and room for their sums. */
    const uint64_t *masks;
    i64 panels, panel_pitch;
    float *partial;
    /* Row r goes to sums + r * sums_pitch, and with `carry` is added to what is there. */
    float *sums;
    i64 sums_pitch;
    bool carry;
    /* With a layer, row r instead goes to the output at places[r], finished but for the curve. */
    const Layer *layer;
    const i64 *places;
    bool fetch; /* Whether those places, and the residual's, are likely to be out of cache. */
} Product;

/* Spreads the fetching of the next weights evenly over a product's steps. */
typedef struct {
    uintptr_t address, step;
} Lookahead;

/* What one tile of a product hands to the next. */
typedef struct {
    i64 first;
    Lookahead ahead;
} Cursor;

INLINE void fetch_outputs(const Product *p, i64 first, const int rows, const int vectors) {
    const float *output = p->layer->output, *residual = p->layer->finish.residual;
    UNROLL for (int r = 0; r < rows; r++) {
        i64 place = p->places[first + r] + p->panel.start;
        UNROLL for (int at = 0; at < vectors * LANES; at += 16) {
            __builtin_prefetch(output + place + at, 1);
            if (residual) __builtin_prefetch(residual + place + at);
        }
    }
}

/* The general way to finish rows, kept out of the unrolled code. */
static void finish_rows(const Product *p, i64 first, int rows, const float *sums) {
    const Finish finish = p->layer->finish;
    float *output = p->layer->output;
    i64 start = p->panel.start, columns = min(p->panel.width, p->layer->filters - start);
    for (int r = 0; r < rows; r++, sums += WIDEST) {
        i64 place = p->places[first + r] + start;
        EACH_VECTOR(c, n, columns, emit(&finish, load(sums + c), start + c, output, place + c, n));
    }
}

#define EACH_SUM                          \
    UNROLL for (int r = 0; r < rows; r++) \
        UNROLL for (int v = 0; v < vectors; v++)

INLINE void add_products(Vector sums[ROWS][PANEL], const float *const *row, i64 k,
                         const float *weights, Lookahead *ahead, const int rows,
                         const int vectors) {
    Vector w[PANEL];
    UNROLL for (int v = 0; v < vectors; v++) w[v] = load(weights + v * LANES);
    __builtin_prefetch((const void *)ahead->address, 0, 2);
    ahead->address += ahead->step;
    UNROLL for (int r = 0; r < rows; r++) {
        Vector value = splat(row[r][k]);
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] += value * w[v];
#if defined(__clang__) && LANES > 4
        /* Clang would load every row's value first, and so run out of registers. */
        UNROLL for (int v = 0; v < vectors; v++) __asm__ volatile("" : "+v"(sums[r][v])::"memory");
#endif
    }
}

INLINE void multiply_tile(const Product *p, Cursor *cursor, const int rows, const int vectors) {
    const i64 first = cursor->first, width = vectors * LANES, step = p->step;
    const Layer *layer = p->layer;
    if (layer && p->fetch) fetch_outputs(p, first, rows, vectors);

    Vector sums[ROWS][PANEL];
    EACH_SUM sums[r][v] = splat(0);
    Lookahead ahead = cursor->ahead;
    for (i64 run = 0; run < p->runs; run++) {
        const float *row[ROWS], *weights = p->weights + run * p->depth * width;
        UNROLL for (int r = 0; r < rows; r++)
            row[r] = p->rows[run * p->pitch + first + r] + p->offset;
        const float *end = weights + p->depth * width;
        for (i64 k = 0; weights != end; k += step, weights += width)
            add_products(sums, row, k, weights, &ahead, rows, vectors);
    }
    cursor->first += rows;
    cursor->ahead.address = ahead.address;

    const i64 pitch = p->sums_pitch, start = p->panel.start;
    if (p->carry) EACH_SUM sums[r][v] += load(p->sums + (first + r) * pitch + v * LANES);
    if (!layer) {
        float *to = p->sums + first * pitch;
        EACH_SUM store(to + r * pitch + v * LANES, sums[r][v]);
    } else if (layer->finish.slope) {
        float spilled[ROWS * WIDEST];
        EACH_SUM store(spilled + r * WIDEST + v * LANES, sums[r][v]);
        finish_rows(p, first, rows, spilled);
    } else {
        const Finish finish = layer->finish;
        const Vector low = splat(finish.low), high = splat(finish.high);
        const i64 last = layer->filters - start - (vectors - 1) * LANES; /* It may be short. */
        float *output = layer->output + start;
        i64 place[ROWS];
        UNROLL for (int r = 0; r < rows; r++) place[r] = p->places[first + r];
        EACH_SUM sums[r][v] += load(finish.bias + start + v * LANES);
        if (finish.residual)
            EACH_SUM sums[r][v] += load_some(finish.residual + start + place[r] + v * LANES,
                                             v < vectors - 1 ? LANES : last);
        EACH_SUM store_some(output + place[r] + v * LANES, at_most(at_least(sums[r][v], low), high),
                            v < vectors - 1 ? LANES : last);
    }
}

typedef void (*Tiles)(const Product *, Cursor *, i64 tiles);

#define DEFINE_TILES(rows, vectors)                                                     \
    static void tiles_##rows##x##vectors(const Product *p, Cursor *cursor, i64 tiles) { \
        while (tiles--) multiply_tile(p, cursor, rows, vectors);                        \
    }
#define NAME_TILES(rows, vectors) tiles_##rows##x##vectors,
#define EACH_HEIGHT(F, v) F(1, v) F(2, v) F(3, v) F(4, v) F(5, v) F(6, v)
#if PANEL == 4
#define EACH_SHAPE(F) EACH_HEIGHT(F, 1) EACH_HEIGHT(F, 2) EACH_HEIGHT(F, 3) EACH_HEIGHT(F, 4)
#else
#define EACH_SHAPE(F) EACH_HEIGHT(F, 1) EACH_HEIGHT(F, 2)
#endif

EACH_SHAPE(DEFINE_TILES)

static void multiply(const Product *p) {
    static const Tiles shapes[] = {EACH_SHAPE(NAME_TILES)};
    const Tiles *heights = shapes + (p->panel.width / LANES - 1) * ROWS;
    /* Tiles of nearly equal height, since a very short one cannot keep the multipliers busy. */
    i64 tiles = ceil_div(p->count, ROWS), height = p->count / tiles, taller = p->count % tiles;
    float bytes = 4.0f * p->panel.width / tiles;
    Cursor cursor = {0, {(uintptr_t)p->next, bytes < 64 ? (uintptr_t)bytes + 1 : 64}};
    if (!p->next) cursor.ahead = (Lookahead){(uintptr_t)p->weights, 0};
    if (taller) heights[height](p, &cursor, taller);
    heights[height - 1](p, &cursor, tiles - taller);
}

/* Apply a layer's curve to these channels of the outputs at some places. */
static void bend_places(const Layer *layer, const i64 *places, i64 count, Range channels) {
    const i64 columns = min(channels.stop, layer->filters) - channels.start;
    for (i64 r = 0, joined; r < count; r += joined) {
        for (joined = 1; r + joined < count && places[r + joined] == places[r] + joined * columns;)
            joined++;
        bend(layer->finish.curve, layer->output + places[r] + channels.start, joined * columns);
    }
}
