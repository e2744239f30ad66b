/* The helper thread makes progress while the application is elsewhere. It never calls MPI. */
#ifndef ACCRUE_ENGINE_HELPER_H
#define ACCRUE_ENGINE_HELPER_H

#include <stdbool.h>

/* Both without the lock. Starting gives the epoll set that the helper sleeps on. */
int helper_start(int *watch_fd);
void helper_stop(void);

/* Under the lock: the application has come in, and does the work itself. */
void helper_note_entry(void);

/* Under the lock: and it has more than a packet or two to move. */
void helper_note_work(void);

/* Under the lock: the application is leaving. The helper looks in soon if `urgent`. */
void helper_cover(bool urgent);

#endif
