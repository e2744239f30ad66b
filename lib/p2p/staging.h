/* Staging areas, which the host MPI receives into. They are reused, since fresh pages cost more
 * than the transfer. Under the lock. */
#ifndef ACCRUE_P2P_STAGING_H
#define ACCRUE_P2P_STAGING_H

#include <stdint.h>

/* Reserved but not touched. NULL if there is no memory. */
char *staging_take(int64_t bytes);
void staging_give_back(char *area, int64_t bytes);

#endif
