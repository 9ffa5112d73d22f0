/* JSON and option text, both read into cJSON's tree. Option text says nothing of types, so its bare
 * words are cJSON_Raw items, and the readers here take either form. */
#ifndef FV_CORE_JSON_H
#define FV_CORE_JSON_H

#include "core/text.h"
#include "refcount/buffer.h"

#include <cjson/cJSON.h>

#define FV_SCOPED_JSON __attribute__((cleanup(fv_json_free_variable)))
void fv_json_free_variable(cJSON **variable);

/* Parses a JSON object from `size` bytes that a NUL follows. Syntax errors give their line and
 * column, and a repeated key is an error. */
cJSON *fv_json_parse(const char *text, size_t size);

/* The same for text that a person may have typed, with comments and trailing commas. The caller
 * frees `*tidy`, which is the text without them. */
cJSON *fv_json_parse_typed(const char *text, char **tidy);

/* If the current error blames an item of the tree, which may be NULL, puts that item's line and
 * column in `text` before the message. Returns the error's code. */
fv_status fv_json_locate_error(const cJSON *tree, const char *text);

/* Parses "name=value, ..." into an object; NULL gives an empty one. */
cJSON *fv_json_from_options(const char *options);

/* A member by its exact name, or NULL. */
const cJSON *fv_json_get(const cJSON *object, const char *key);

/* The text of a string or a bare word, or NULL. */
const char *fv_json_word(const cJSON *item);

/* These return false, with no error, if the item is something else. */
bool fv_json_number(const cJSON *item, double *value);
bool fv_json_integer(const cJSON *item, int64_t *value);

/* Returns a member that is one name or a list of them, each followed by a NUL. */
fv_buffer *fv_json_names(const cJSON *member);

/* An item as a message shows it. */
fv_short_text fv_json_describe(const cJSON *item);

/* Whether a key is "comment" or among `keys`, as in "one|two". */
bool fv_json_key_is_known(const char *key, const char *keys);

/* Fails unless all the object's keys are. */
fv_status fv_json_check_keys(const cJSON *object, const char *keys);

/* Copies a top-level member's value just as it stands in the valid JSON `text`, since cJSON would
 * round its numbers. `*copy` is NULL if there is no such member. */
fv_status fv_json_copy_member(const char *text, const char *key, char **copy);

/* Appends a quoted, escaped string. */
void fv_json_print_string(fv_buffer *out, const char *text);

#endif
