/* C has no call for this, and searching with snprintf and strtod takes ten times as long.
 *
 * The number, and the midpoints between it and its neighbours, are scaled exactly to integers. Then
 * digits are dropped for as long as one between the midpoints is left, as in Ulf Adams's Ryu.
 * Multiple-precision arithmetic replaces Ryu's tables; typical numbers need two or three limbs. */
#include "base/float_to_decimal.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

__extension__ typedef unsigned __int128 double_limb;

/* 5^27 is the last power to fit a limb, and 2^55 * 5^326 needs 13 limbs. */
enum { LIMB_BITS = 64, FIVES_PER_LIMB = 27, MAX_LIMBS = 14 };

struct scaled {
    uint64_t floor;
    bool is_exact;
};

static uint64_t compute_power_of_five(int count)
{
    uint64_t power = 1;

    for (uint64_t square = 5; count; count /= 2, square *= square)
        power *= count % 2 ? square : 1;
    return power;
}

/* number * 2^twos * 5^fives, which must fit one limb. */
static struct scaled scale_number(uint64_t number, int twos, int fives)
{
    uint64_t limbs[MAX_LIMBS] = {};
    int count = MAX(twos, 0) / LIMB_BITS;
    double_limb wide = (double_limb)number << MAX(twos, 0) % LIMB_BITS;
    bool is_exact = true;

    limbs[count++] = (uint64_t)wide;
    if (wide >> LIMB_BITS)
        limbs[count++] = (uint64_t)(wide >> LIMB_BITS);
    for (int left = fives; left > 0; left -= FIVES_PER_LIMB) {
        uint64_t factor = compute_power_of_five(MIN(left, FIVES_PER_LIMB));
        wide = 0;
        for (int i = 0; i < count; i++, wide >>= LIMB_BITS)
            limbs[i] = (uint64_t)(wide += (double_limb)limbs[i] * factor);
        if (wide)
            limbs[count++] = (uint64_t)wide;
    }
    for (int left = -fives; left > 0; left -= FIVES_PER_LIMB) {
        uint64_t divisor = compute_power_of_five(MIN(left, FIVES_PER_LIMB));
        wide = 0;
        for (int i = count; i-- > 0; wide -= (double_limb)limbs[i] * divisor) {
            wide = wide << LIMB_BITS | limbs[i];
            limbs[i] = (uint64_t)(wide / divisor);
        }
        is_exact &= !wide;
        count -= !limbs[count - 1];
    }

    int low = MAX(-twos, 0) / LIMB_BITS;
    int bits = MAX(-twos, 0) % LIMB_BITS;
    for (int i = 0; i < low; i++)
        is_exact &= !limbs[i];
    wide = (double_limb)limbs[low + 1] << LIMB_BITS | limbs[low];
    return (struct scaled){(uint64_t)(wide >> bits), is_exact && wide >> bits << bits == wide};
}

struct sm_shortest_decimal sm_find_shortest_decimal(double magnitude, bool single)
{
    int precision = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    int least_exponent = single ? FLT_MIN_EXP : DBL_MIN_EXP;
    int exponent = 0;

    if (frexp(magnitude, &exponent) == 0)
        return (struct sm_shortest_decimal){0, 0};
    exponent = MAX(exponent, least_exponent);
    uint64_t mantissa = (uint64_t)ldexp(magnitude, precision - exponent);
    bool is_even = mantissa % 2 == 0; /* so that the midpoints too read back as it */
    bool has_near_neighbour =
        mantissa == UINT64_C(1) << (precision - 1) && exponent > least_exponent;

    /* In quarters of the last bit, each scaled to between 10 and 100. 78913 / 2^18 is log10(2). */
    int twos = exponent - precision - 2;
    int tens = 1 - (twos * 78913 - (twos < 0 ? (1 << 18) - 1 : 0)) / (1 << 18);
    struct scaled low =
        scale_number(4 * mantissa - (has_near_neighbour ? 1 : 2), twos + tens, tens);
    struct scaled middle = scale_number(4 * mantissa, twos + tens, tens);
    struct scaled high = scale_number(4 * mantissa + 2, twos + tens, tens);
    uint64_t least = low.floor + !(low.is_exact && is_even);
    uint64_t most = high.floor - (high.is_exact && !is_even);

    uint64_t unit = 1;
    for (; (least + 9) / 10 <= most / 10; unit *= 10, tens--) {
        least = (least + 9) / 10;
        most /= 10;
    }
    uint64_t digits = middle.floor / unit;
    uint64_t rest = middle.floor % unit;
    digits += rest > unit / 2 || (rest == unit / 2 && (!middle.is_exact || digits % 2));
    return (struct sm_shortest_decimal){MIN(MAX(digits, least), most), -tens};
}
