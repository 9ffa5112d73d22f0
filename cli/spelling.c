#include "spelling.h"

#include <string.h>

enum { LONGEST = 32 };

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Edits from one to the other, where swapping two neighbours counts as one. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            edits[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            edits[i][j] = least(edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                                least(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = least(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[a_length][b_length];
}

void guess_consider(guess *g, const char *name) {
    int length = (int)strlen(name), letters = g->length - (int)strspn(g->given, "-");
    if (g->length > LONGEST || length > LONGEST) return;
    int distance = edit_distance(g->given, g->length, name, length);
    bool one_starts_other = strncmp(g->given, name, (size_t)least(length, g->length)) == 0;
    bool is_close = distance <= (letters + 1) / 3 || (letters >= 3 && one_starts_other);
    if (!is_close || (g->nearest && distance >= g->distance)) return;
    g->nearest = name;
    g->distance = distance;
}

fv_status guess_fail(const guess *g, const char *kind) {
    if (!g->nearest)
        return fv_fail(FV_ERROR_ARGUMENT, "unknown %s \"%.*s\"", kind, g->length, g->given);
    return fv_fail(FV_ERROR_ARGUMENT, "unknown %s \"%.*s\"; did you mean \"%s\"?", kind, g->length,
                   g->given, g->nearest);
}
