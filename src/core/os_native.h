/* What os.c needs of os_posix.c or os_windows.c, which also have the rest of os.h. Failures set
 * errno. */
#ifndef FV_CORE_OS_NATIVE_H
#define FV_CORE_OS_NATIVE_H

#include "core/os.h"

/* These give a descriptor that no child inherits, or -1. The second makes a file that was not
 * there, with these permissions unless they are negative. */
int fv_native_open(const char *path);
int fv_native_create(const char *path, int mode);

/* The same for a file in this folder that has no name, where the system can. The second gives it
 * one, and returns the descriptor or -1. */
int fv_native_create_unnamed(const char *folder, int mode);
int fv_native_name(int descriptor, const char *path);

bool fv_native_is_separator(char character);
void fv_native_make_folder(const char *path);

/* Where a link leads, for `free`; or NULL. */
char *fv_native_target(const char *path);

bool fv_native_sync(int descriptor);
void fv_native_sync_folder(const char *path);
bool fv_native_replace(const char *from, const char *to);

#endif
