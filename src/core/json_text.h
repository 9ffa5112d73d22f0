/* JSON as text, before and after cJSON: what people add to it, and where a fault lies in it. */
#ifndef FV_CORE_JSON_TEXT_H
#define FV_CORE_JSON_TEXT_H

#include "core/text.h"

#define FV_JSON_SPACE " \t\r\n"

/* From an opening quote to just past the closing one, or to the NUL. */
const char *fv_json_skip_string(const char *at);

/* Turns comments, trailing commas and no-break spaces into spaces. All else keeps its line and
 * column. Returns the new length, which is no more than the old. */
size_t fv_json_tidy(char *text);

/* Where a value, or its key, starts. Values are numbered from 0 in the order that they start. */
const char *fv_json_find_value(const char *text, int64_t number);

/* Fails with the place and cause of the first fault against RFC 8259. cJSON names no cause, and
 * lets through what other readers refuse, which a model would keep and save again. */
fv_status fv_json_check_syntax(const char *text, int most_depth);

#endif
