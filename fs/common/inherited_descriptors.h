/* The descriptors that this process inherited, such as make's jobserver. Commands get these and no
 * others: libcurl opens its wake-up and resolver sockets without FD_CLOEXEC, on any thread. */
#pragma once

#include "splitmount.h"

/* Records the open descriptors. Call it once, before any thread starts or any URL is opened.
 * Without /proc it records nothing. Returns 0, or -1 with `err` filled. */
int inherited_descriptors_record(struct sm_error *err);

/* Sets FD_CLOEXEC on every descriptor that was not recorded, if any was. It makes only system
 * calls, so it may run between vfork and exec. */
void inherited_descriptors_exclude_others();

/* Closes the recorded descriptors above 2 that lack FD_CLOEXEC. */
void inherited_descriptors_close();
