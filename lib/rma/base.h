/* Finds where a window's memory really starts, when the host MPI misreports it. */
#ifndef ACCRUE_RMA_BASE_H
#define ACCRUE_RMA_BASE_H

#include "rma/window.h"

/* Collective, without the lock. `window->region` holds what the window's attributes say. */
int window_mend_base(struct window *window, int flavor);

#endif
