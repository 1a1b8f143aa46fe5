#include "shim/base/number.h"

#include <stdbool.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

const char *number_read(const char *at, struct number *number)
{
    *number = (struct number){0};
    if (*at == '+')
        at++;
    if (!is_digit(at[0]) && !(at[0] == '.' && is_digit(at[1])))
        return NULL;
    for (; is_digit(*at); at++) {
        if (number->whole <= NUMBER_LARGEST)
            number->whole = number->whole * 10 + (uint64_t)(*at - '0');
    }
    if (*at == '.') {
        at++;
        for (uint64_t place = NUMBER_ONE / 10; is_digit(*at); at++, place /= 10)
            number->billionths += place * (uint64_t)(*at - '0');
    }
    return at;
}

/* Word processors and web pages put a no-break space between a number and its unit. */
const char *number_skip_spaces(const char *at)
{
    static const char *const spaces[] = {" ", "\t", "\u00A0", "\u202F"};
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces;) {
        size_t length = strlen(spaces[i]);
        bool found = strncmp(at, spaces[i], length) == 0;
        at += found ? length : 0;
        i = found ? 0 : i + 1;
    }
    return at;
}

uint64_t number_part_of(uint64_t amount, uint64_t billionths)
{
    return amount / NUMBER_ONE * billionths + amount % NUMBER_ONE * billionths / NUMBER_ONE;
}
