/* The one table of settings, read from the environment and from info objects. */
#include "util/settings.h"

#include "util/base.h"
#include "util/error.h"

#include <accrue.h>
#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum form { SIZE, SIZE_OR_AUTO, NUMBER, SWITCH, CHOICE };

struct row {
    const char *name;
    size_t offset;
    const char *initial;
    enum form form;
    int64_t min, max;
    const char *choices; /* separated by ", " */
    const char *help;
};

#define PREFIX "ACCRUE_"
#define FIELD(field, name) PREFIX name, offsetof(struct settings, field)
#define GIB (INT64_C(1) << 30)

static const struct row rows[SETTINGS_COUNT] = {
    {FIELD(buffer, "BUFFER"), "2M", SIZE, 16, 1024 * GIB, NULL,
     "Budget for data that arrives before it can be reduced."},
    {FIELD(eager_limit, "EAGER_LIMIT"), "768K", SIZE, 0, GIB, NULL,
     "Bytes of a message that are sent before its receive is known to be posted."},
    {FIELD(chunk_size, "CHUNK_SIZE"), "auto", SIZE_OR_AUTO, 16, GIB, NULL,
     "Payload of one packet, up to what the transport carries."},
    {FIELD(direct_min, "DIRECT_MIN"), "32M", SIZE, 1, 1024 * GIB, NULL,
     "Shortest message that is read in place from Accrue_Alloc_shared memory."},
    {FIELD(transport, "TRANSPORT"), "auto", CHOICE, 0, 0, "auto, shm, ucx, mpi, shm+ucx, shm+mpi",
     "What carries the engine's packets: shared memory, UCX or the host MPI."},
    {FIELD(kernels, "KERNELS"), "auto", CHOICE, 0, 0, "auto, mpi, base, avx2, avx512",
     "The highest instruction set to use, or mpi for MPI_Reduce_local."},
    {FIELD(inbox_size, "INBOX_SIZE"), "256K", SIZE, INBOX_SIZE_MIN, 64 * (int64_t)MIB, NULL,
     "Each rank's ring in shared memory, rounded down to a power of two."},
    {FIELD(streaming, "STREAMING"), "on", SWITCH, 0, 1, NULL,
     "Whether the host route reduces a long message piece by piece."},
    {FIELD(stream_min, "STREAM_MIN"), "256M", SIZE, 0, 1024 * GIB, NULL,
     "Smallest host-route receive from another node that UCX is asked to deliver in pieces."},
    {FIELD(stall_warning, "STALL_WARNING"), "5", NUMBER, 0, 1000000, NULL,
     "Seconds before a wait that seems unable to end says why; 0 for never."},
    {FIELD(stats, "STATS"), "off", SWITCH, 0, 1, NULL,
     "Whether MPI_Finalize prints a summary of the job's traffic."},
    {FIELD(check, "CHECK"), "off", SWITCH, 0, 1, NULL,
     "For debugging: reports buffers that change while in use, and unmatched engine messages."},
    {FIELD(take, "TAKE"), "auto", CHOICE, 0, 0, "auto, all, none",
     "Which windows accrue-run takes from MPI; all includes those across an RDMA network."},
};

static const char UNITS[] = "KMGT";

struct settings settings;
static int load_code;
static char load_text[ERROR_TEXT_MAX];

/* The position of `word` in a list separated by ", ", or -1. */
static int find_word(const char *words, const char *word)
{
    for (int index = 0; *words; index++) {
        const size_t length = strcspn(words, ",");
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return index;
        words += length + strspn(words + length, ", ");
    }
    return -1;
}

/* Not strtod, whose decimal point depends on the application's locale. -1 if it is no number. */
static double parse_decimal(const char **text)
{
    double value = 0;
    double scale = 1;
    const char *at = *text;
    if (!isdigit((unsigned char)at[*at == '.']))
        return -1;
    for (; isdigit((unsigned char)*at); at++)
        value = value * 10 + (*at - '0');
    if (*at == '.') {
        for (at++; isdigit((unsigned char)*at); at++) {
            value = value * 10 + (*at - '0');
            scale *= 10;
        }
    }
    *text = at + strspn(at, " ");
    return value / scale;
}

static bool parse_quantity(const struct row *row, const char *text, int64_t *value)
{
    double number = parse_decimal(&text);
    const char *unit = *text ? strchr(UNITS, toupper((unsigned char)*text)) : NULL;
    if (row->form != NUMBER && unit) {
        number *= (double)(INT64_C(1) << (10 * (unit - UNITS + 1)));
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    if (row->form != NUMBER && tolower((unsigned char)*text) == 'b')
        text++;
    if (*text || number < (double)row->min || number > (double)row->max)
        return false;
    *value = (int64_t)number;
    return unit || (double)*value >= number;
}

static bool parse_value(const struct row *row, const char *text, int64_t *value)
{
    if (row->form == SWITCH) {
        *value = find_word("on, yes, true, 1, y, enable, enabled", text) >= 0;
        return *value || find_word("off, no, false, 0, n, disable, disabled", text) >= 0;
    }
    if (row->form == CHOICE) {
        *value = find_word(row->choices, text);
        return *value >= 0;
    }
    *value = 0;
    if (row->form == SIZE_OR_AUTO && find_word("auto", text) == 0)
        return true;
    return (row->form == NUMBER && find_word("off, no", text) >= 0) ||
           parse_quantity(row, text, value);
}

static void format_size(int64_t bytes, char text[SETTING_TEXT_MAX])
{
    int power = 0;
    for (; bytes != 0 && bytes % KIB == 0 && UNITS[power]; power++)
        bytes /= KIB;
    (void)snprintf(text, SETTING_TEXT_MAX, "%" PRId64 "%.*s", bytes, power > 0,
                   &UNITS[power > 0 ? power - 1 : 0]);
}

static int describe_bad_value(const struct row *row, const char *name, const char *text)
{
    if (row->form == SWITCH || row->form == CHOICE)
        return error_set(MPI_ERR_ARG, "%s is \"%s\"; it must be one of: %s", name, text,
                         row->form == SWITCH ? "on, off" : row->choices);
    if (row->form == NUMBER)
        return error_set(MPI_ERR_ARG, "%s is \"%s\"; it must be a whole number up to %" PRId64,
                         name, text, row->max);
    char min[SETTING_TEXT_MAX];
    char max[SETTING_TEXT_MAX];
    format_size(row->min, min);
    format_size(row->max, max);
    return error_set(MPI_ERR_ARG, "%s is \"%s\"; it must be %sa size such as 64K, from %s to %s",
                     name, text, row->form == SIZE_OR_AUTO ? "auto or " : "", min, max);
}

/* An empty value leaves the setting as it is, as an unset one does. */
static int apply(const struct row *row, const char *name, const char *text, struct settings *into)
{
    char trimmed[SETTING_TEXT_MAX];
    const char *start = text + strspn(text, " \t");
    size_t length = strlen(start);
    while (length > 0 && isspace((unsigned char)start[length - 1]))
        length--;
    if (length == 0)
        return MPI_SUCCESS;
    (void)snprintf(trimmed, sizeof trimmed, "%.*s", (int)length, start);
    int64_t value;
    if (length >= sizeof trimmed || !parse_value(row, trimmed, &value))
        return describe_bad_value(row, name, text);
    memcpy((char *)into + row->offset, &value, sizeof value);
    return MPI_SUCCESS;
}

static const struct row *find_row(const char *name, size_t length,
                                  int (*compare)(const char *, const char *, size_t))
{
    for (const struct row *row = rows; row < rows + SETTINGS_COUNT; row++) {
        if (strlen(row->name) == length && compare(row->name, name, length) == 0)
            return row;
    }
    return NULL;
}

static void load_environment(void)
{
    for (const struct row *row = rows; row < rows + SETTINGS_COUNT; row++)
        (void)apply(row, row->name, row->initial, &settings);
    for (char **entry = environ; *entry; entry++) {
        const size_t length = strcspn(*entry, "=");
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0 || !(*entry)[length])
            continue;
        const struct row *row = find_row(*entry, length, strncmp);
        if (!row)
            error_warn("%.*s is not a setting and is ignored; accrue-info lists the settings",
                       (int)length, *entry);
        else if (load_code == MPI_SUCCESS)
            load_code = apply(row, row->name, *entry + length + 1, &settings);
    }
    if (load_code != MPI_SUCCESS)
        (void)snprintf(load_text, sizeof load_text, "%s", Accrue_Last_error());
}

OUT_OF_LINE int settings_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_environment);
    return load_code == MPI_SUCCESS ? MPI_SUCCESS : error_set(load_code, "%s", load_text);
}

static int apply_info_key(MPI_Info info, const char *key, struct settings *into)
{
    const struct row *row = find_row(key, strlen(key), strncasecmp);
    if (!row || row >= rows + CHANNEL_SETTINGS) {
        error_warn("info key %s %s and is ignored", key,
                   row ? "can be set only in the environment" : "is not a setting");
        return MPI_SUCCESS;
    }
    char text[MPI_MAX_INFO_VAL + 1] = "";
    int found;
    TRY_MPI(MPI_Info_get(info, key, MPI_MAX_INFO_VAL, text, &found));
    TRY(apply(row, key, text, into));
    if (into->kernels > KERNELS_MPI && into->kernels != settings.kernels)
        return error_set(MPI_ERR_ARG, "%s is \"%s\"; info can choose only auto or mpi", key, text);
    return MPI_SUCCESS;
}

int settings_from_info(MPI_Info info, struct settings *result)
{
    *result = settings;
    TRY(settings_load());
    int count = 0;
    if (info != MPI_INFO_NULL)
        TRY_MPI(MPI_Info_get_nkeys(info, &count));
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        TRY_MPI(MPI_Info_get_nthkey(info, i, key));
        if (strncasecmp(key, PREFIX, strlen(PREFIX)) == 0)
            TRY(apply_info_key(info, key, result));
    }
    return MPI_SUCCESS;
}

const char *setting_name(int index)
{
    return rows[index].name;
}

const char *setting_help(int index)
{
    return rows[index].help;
}

int64_t setting_value(const struct settings *values, int index)
{
    int64_t value;
    memcpy(&value, (const char *)values + rows[index].offset, sizeof value);
    return value;
}

void setting_format(const struct settings *values, int index, char text[SETTING_TEXT_MAX])
{
    const struct row *row = &rows[index];
    const int64_t value = setting_value(values, index);
    if (row->form == NUMBER) {
        (void)snprintf(text, SETTING_TEXT_MAX, "%" PRId64, value);
    } else if (row->form == SIZE || (row->form == SIZE_OR_AUTO && value != 0)) {
        format_size(value, text);
    } else {
        const char *word = row->form == CHOICE   ? row->choices
                           : row->form == SWITCH ? "off, on"
                                                 : "auto";
        for (int64_t i = 0; i < value; i++)
            word += strcspn(word, " ") + 1;
        (void)snprintf(text, SETTING_TEXT_MAX, "%.*s", (int)strcspn(word, ","), word);
    }
}
