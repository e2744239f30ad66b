/* Prints results as a Markdown table, with ratios, and as tab-separated rows. A ratio is the other
 * way's time over Accrue's, so above 1 Accrue is faster. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 3 * MAX_CONTENDERS, MAX_ROWS = 128, LABEL_WIDTH = 34, BEST_BASELINE = -1 };

struct column {
    char name[LABEL_SIZE];
    int subject, rival; /* of a ratio */
};

struct row {
    struct trial trial;
    double cells[MAX_COLUMNS];
    double worst;
};

/* The first columns are the contenders' own values, and the rest are ratios. */
static const struct table *table;
static struct column columns[MAX_COLUMNS];
static struct row rows[MAX_ROWS];
static int ncontenders, ncolumns, nrows;

const char *size_text(MPI_Count bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    static char text[LABEL_SIZE];
    int unit = 0;
    for (; unit + 1 < LENGTH(units) && bytes > 0 && bytes % KIB == 0; unit++)
        bytes /= KIB;
    (void)snprintf(text, sizeof text, "%lld %s", (long long)bytes, units[unit]);
    return text;
}

static int column_width(int k)
{
    return (int)fmax(7, (double)strlen(columns[k].name));
}

static void column_add(int subject, int rival, const char *joint, const char *suffix)
{
    struct column *column = &columns[ncolumns++];
    *column = (struct column){.subject = subject, .rival = rival};
    (void)snprintf(column->name, sizeof column->name, "%s%s%s", table->contenders[subject].name,
                   joint, suffix);
}

static void columns_choose(void)
{
    const struct contender *contenders = table->contenders;
    ncolumns = 0;
    while (ncolumns < MAX_CONTENDERS && contenders[ncolumns].name)
        column_add(ncolumns, ncolumns, "", "");
    ncontenders = ncolumns;
    for (int k = 0; k < ncontenders; k++)
        if (contenders[k].role == SUBJECT)
            column_add(k, BEST_BASELINE, " ", "gain");
    for (int k = 0; k < ncontenders; k++)
        for (int rival = 0; contenders[k].versus && rival < ncontenders; rival++)
            if (strcmp(contenders[k].versus, contenders[rival].name) == 0)
                column_add(k, rival, " vs ", contenders[rival].name);
}

void table_begin(const struct table *next)
{
    table = next;
    nrows = 0;
    columns_choose();
    world_print("%s\n\n| %-*s |", table->title, LABEL_WIDTH, "case");
    for (int k = 0; k < ncolumns; k++)
        world_print(" %*s |", column_width(k), columns[k].name);
    static const char rule[] = "------------------------------------------------";
    world_print("\n|:%.*s-|", LABEL_WIDTH, rule);
    for (int k = 0; k < ncolumns; k++)
        world_print("-%.*s:|", column_width(k), rule);
    world_print("\n");
}

static void cell_print(int k, double value)
{
    if (isnan(value))
        world_print(" %*s |", column_width(k), "");
    else if (k >= ncontenders)
        world_print(" %*.2fx |", column_width(k) - 1, value);
    else
        world_print(" %*.*f |", column_width(k), (value < 1) + (value < 10) + (value < 100), value);
}

static void row_print(const struct row *row)
{
    world_print("| %-*s |", LABEL_WIDTH, row->trial.label);
    for (int k = 0; k < ncolumns; k++) {
        cell_print(k, row->cells[k]);
        if (options.rows && !isnan(row->cells[k]))
            (void)fprintf(options.rows, "%s\t%s\t%lld\t%s\t%.6g\n", table->name, row->trial.label,
                          (long long)row->trial.bytes, columns[k].name, row->cells[k]);
    }
    world_print("\n");
}

void table_add(const struct trial *trial, const double values[])
{
    if (nrows == MAX_ROWS)
        world_fail("table %s has more than %d rows", table->name, MAX_ROWS);
    struct row *row = &rows[nrows++];
    *row = (struct row){.trial = *trial, .worst = INFINITY};
    double best = NAN;
    for (int k = 0; k < ncontenders; k++) {
        row->cells[k] = values[k];
        if (table->contenders[k].role == BASELINE)
            best = fmin(best, values[k]);
    }
    for (int k = ncontenders; k < ncolumns; k++) {
        const int rival = columns[k].rival;
        row->cells[k] =
            (rival == BEST_BASELINE ? best : values[rival]) / values[columns[k].subject];
        row->worst = fmin(row->worst, row->cells[k]);
    }
    if (!table->worst_first)
        row_print(row);
}

void table_measure(const struct trial *trial)
{
    double medians[MAX_CONTENDERS];
    trial_measure(trial, table->contenders, ncontenders, medians);
    table_add(trial, medians);
}

static int rows_compare(const void *left, const void *right)
{
    const double a = ((const struct row *)left)->worst, b = ((const struct row *)right)->worst;
    return (a > b) - (a < b);
}

static void summary_print(void)
{
    struct row mean = {.trial.label = "geometric mean"}, worst = {.trial.label = "worst"};
    for (int k = 0; k < ncolumns; k++) {
        double logarithms = 0, lowest = NAN;
        int count = 0;
        for (int i = 0; k >= ncontenders && i < nrows; i++) {
            if (isnan(rows[i].cells[k]))
                continue;
            logarithms += log(rows[i].cells[k]);
            lowest = fmin(lowest, rows[i].cells[k]);
            count++;
        }
        mean.cells[k] = count ? exp(logarithms / count) : NAN;
        worst.cells[k] = lowest;
    }
    row_print(&mean);
    row_print(&worst);
}

void table_end(void)
{
    if (table->worst_first) {
        qsort(rows, (size_t)nrows, sizeof rows[0], rows_compare);
        for (int i = 0; i < nrows; i++)
            row_print(&rows[i]);
    }
    if (ncolumns > ncontenders && nrows > 1)
        summary_print();
    world_print("\n");
}
