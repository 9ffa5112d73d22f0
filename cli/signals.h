/* Ctrl-C, SIGTERM and the loss of the output, put off until training has been saved. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <stdbool.h>

/* From now on these are only noted. One that comes a second or more after the first is obeyed. */
void put_off_signals(void);
bool has_signal(void);

/* Ends the process by the signal that was noted, if one was, as shells expect. */
void obey_signal(void);

/* Makes a write past `ulimit -f` an error, where it would end the process. */
void survive_file_limit(void);

#endif
