/* Shortest round-trip decimal representation of a floating-point number. */
#pragma once

#include <stdint.h>

/* digits * 10^exponent. */
struct sm_shortest_decimal {
    uint64_t digits;
    int exponent;
};

/* Returns the shortest decimal that parses to the finite, nonnegative `magnitude`, as a float if
 * `single`. Of equally short candidates, it returns the nearest. */
struct sm_shortest_decimal sm_find_shortest_decimal(double magnitude, bool single);
