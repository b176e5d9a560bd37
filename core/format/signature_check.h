/* Checks an input's binary signature against its extension and against --format. */
#pragma once

#include "format/registry.h"

/* Call after sm_formats_probe, whatever that returned. Returns SM_FAILED and sets the probe's error
 * if the file lacks the signature that its extension requires, or has one that --format
 * contradicts. Otherwise returns SM_DONE. */
enum sm_verdict sm_check_signature(const struct sm_formats *formats, struct sm_probe *probe);
