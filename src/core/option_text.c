/* Option text:  members = name "=" value {"," name "=" value}
 *               value   = word | "quoted" | "[" value {"," value} "]" | "{" members "}" */
#include "core/json.h"

#include <string.h>

enum { MAX_DEPTH = 16 };

typedef struct parser {
    const char *text, *at;
    int depth;
} parser;

static char peek(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(parser *p, char wanted) {
    if (peek(p) != wanted) return false;
    p->at++;
    return true;
}

static fv_status fail_expected(const parser *p, const char *expected) {
    return fv_fail(FV_ERROR_OPTION, "expected %s at column %d of the options \"%s\"", expected,
                   (int)(p->at - p->text) + 1, p->text);
}

static cJSON *made(cJSON *item) {
    return item ? item : FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory while reading options");
}

/* After the opening quote. A doubled one stands for itself. */
static char *read_quoted(parser *p) {
    const char *start = p->at;
    while (*p->at && (*p->at != '"' || p->at[1] == '"')) p->at += *p->at == '"' ? 2 : 1;
    if (!*p->at) {
        fail_expected(p, "a closing quote");
        return NULL;
    }
    char *word = fv_copy_span(start, (size_t)(p->at++ - start)), *to = word;
    for (const char *from = word; from && (*to++ = *from);) from += *from == '"' ? 2 : 1;
    return word;
}

static char *read_word(parser *p, const char *what) {
    if (accept(p, '"')) return read_quoted(p);
    const char *start = p->at;
    p->at += strcspn(start, " \t\r\n,=[]{}\"");
    if (p->at > start) return fv_copy_span(start, (size_t)(p->at - start));
    fail_expected(p, what);
    return NULL;
}

static cJSON *read_container(parser *p, char closer);

static cJSON *read_value(parser *p) {
    if (accept(p, '[')) return read_container(p, ']');
    if (accept(p, '{')) return read_container(p, '}');
    bool quoted = peek(p) == '"';
    FV_SCOPED_MEMORY char *word = read_word(p, "a value");
    if (!word) return NULL;
    return made(quoted ? cJSON_CreateString(word) : cJSON_CreateRaw(word));
}

static fv_status read_item(parser *p, cJSON *container, fv_table *names) {
    FV_SCOPED_MEMORY char *name = NULL;
    if (cJSON_IsObject(container)) {
        name = read_word(p, "a name");
        FV_NEED(name);
        if (!accept(p, '=')) return fail_expected(p, "`=`");
        if (fv_table_find_name(names, name) >= 0)
            return fv_fail(FV_ERROR_OPTION, "the option \"%s\" is given twice", name);
        FV_TRY(fv_table_add_name(names, name, NULL));
    }
    cJSON *value = read_value(p);
    FV_NEED(value);
    if (name ? cJSON_AddItemToObject(container, name, value)
             : cJSON_AddItemToArray(container, value))
        return FV_OK;
    cJSON_Delete(value);
    made(NULL);
    return FV_ERROR_MEMORY;
}

static fv_status read_items(parser *p, cJSON *container, char closer) {
    if (++p->depth > MAX_DEPTH) return fail_expected(p, "less nesting");
    FV_SCOPED_TABLE fv_table names = {0};
    while (!accept(p, closer)) {
        FV_TRY(read_item(p, container, &names));
        if (!accept(p, ',') && peek(p) != closer)
            return fail_expected(p, closer ? "a comma or a closing bracket" : "a comma");
    }
    p->depth--;
    return FV_OK;
}

static cJSON *read_container(parser *p, char closer) {
    cJSON *container = made(closer == ']' ? cJSON_CreateArray() : cJSON_CreateObject());
    if (!container || read_items(p, container, closer) == FV_OK) return container;
    cJSON_Delete(container);
    return NULL;
}

cJSON *fv_json_from_options(const char *options) {
    const char *text = options ? options : "";
    return read_container(&(parser){text, text, 0}, '\0');
}
