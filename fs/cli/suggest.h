/* Spelling suggestions. Each returns the name closest to `input_name`, or null if none is close. */
#pragma once

const char *suggest_command(const char *input_name);
const char *suggest_option(const char *input_name);
