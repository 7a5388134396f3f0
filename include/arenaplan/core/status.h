#pragma once

/* How the C calls fail. Valid C99. */

#ifdef __cplusplus
extern "C" {
#endif

typedef enum arenaplan_status {
  ARENAPLAN_OK = 0,
  ARENAPLAN_INVALID_ARGUMENT = 1, /* The call, or the content of a file, is wrong. */
  ARENAPLAN_IO = 2,               /* A file could not be read or written. */
  ARENAPLAN_UNSUPPORTED = 3,      /* Well formed, but newer than this version or past a limit. */
  ARENAPLAN_UNSAFE = 4,           /* The checker refused a plan. */
  ARENAPLAN_OUT_OF_MEMORY = 5,
  ARENAPLAN_UNAVAILABLE = 6,    /* A device or its library is not there. */
  ARENAPLAN_DEVICE_FAILURE = 7, /* A driver or the kernel reported an error. */
  ARENAPLAN_NOT_FOUND = 8,      /* No such name, index or address, or one that has been freed. */
  ARENAPLAN_NO_DELETER = 9,     /* A DLPack tensor has no deleter, so nothing was freed. */
  ARENAPLAN_DOES_NOT_FIT = 10   /* No plan within the capacity was found. */
} arenaplan_status;

/* Why this thread's latest failed call failed, or "". It lasts until the thread's next failure. */
const char* arenaplan_last_error(void);

#ifdef __cplusplus
}
#endif
