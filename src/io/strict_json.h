/* What cJSON lets through but other readers refuse. A model keeps text just as it came, so it must
 * be refused on the way in, or a save would write a file that only Fovea can read. */
#ifndef FV_IO_STRICT_JSON_H
#define FV_IO_STRICT_JSON_H

#include "core/json.h"

/* fv_json_parse, for text that also keeps to the letter of RFC 8259. */
cJSON *fv_json_parse_strictly(const char *text, size_t size);

/* The bytes of one character; 0 if they are not UTF-8. */
int fv_utf8_length(const char *at);

fv_status fv_check_utf8(const char *text);

#endif
