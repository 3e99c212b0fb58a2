/* A product with so few filters that a panel of them would be mostly padding. Here vectors run
 * along the depth instead, and their lanes are summed at the end. */

enum { FEW_FILTERS = 3, DOT_ROWS = PANEL };

/* Turn one panel of packed weights into [run][vector of the depth][filter][LANES]. */
static void pack_for_dots(const float *packed, i64 runs, i64 depth, i64 filters, float *to) {
    for (i64 run = 0; run < runs; run++)
        for (i64 start = 0; start < depth; start += LANES)
            for (i64 f = 0; f < filters; f++)
                for (i64 k = start; k < start + LANES; k++)
                    *to++ = k < depth ? packed[(run * depth + k) * LANES + f] : 0;
}

INLINE void dot_tile(const Product *p, i64 first, const int filters) {
    Vector sums[DOT_ROWS][FEW_FILTERS] = {0};
    const float *weights = p->weights, *row[DOT_ROWS];
    for (i64 run = 0; run < p->runs; run++) {
        UNROLL for (int r = 0; r < DOT_ROWS; r++) /* A short last tile repeats its last row. */
            row[r] = p->rows[run * p->pitch + min(first + r, p->count - 1)];
        EACH_VECTOR(k, n, p->depth, {
            UNROLL for (int r = 0; r < DOT_ROWS; r++) {
                Vector v = rounded(load_some(row[r] + k, n)); /* Or it is loaded for each filter. */
                UNROLL for (int f = 0; f < filters; f++)
                    sums[r][f] += v * load(weights + f * LANES);
            }
            weights += filters * LANES;
        });
    }
    UNROLL for (int r = 0; r < DOT_ROWS; r++) {
        if (first + r >= p->count) break;
        Vector totals = {sum_lanes(sums[r][0]), sum_lanes(sums[r][1]), sum_lanes(sums[r][2])};
        emit(&p->layer->finish, totals, 0, p->layer->output, p->places[first + r], filters);
    }
}

static void multiply_by_dots(const Product *p) {
    for (i64 first = 0; first < p->count; first += DOT_ROWS) {
        if (p->layer->filters == 1) dot_tile(p, first, 1);
        else if (p->layer->filters == 2) dot_tile(p, first, 2);
        else dot_tile(p, first, 3);
    }
}
