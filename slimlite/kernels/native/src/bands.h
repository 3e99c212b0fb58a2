/* Several commands, each reading the one before, done a band of rows at a time. What passes
 * between them then stays in a thread's cache, and never reaches the arrays that it was meant for.
 */
#pragma once

#include "kernels.h"

enum { LONGEST_CHAIN = 6 };

/* Whether `next` can take the output of `command` in bands. */
bool can_follow(const Command *command, const Command *next);

/* The last output must overlap nothing that the commands read. It gets the same bits as it would
 * from the commands one by one. */
void perform_in_bands(Run *run, const Command *commands, i64 count);
