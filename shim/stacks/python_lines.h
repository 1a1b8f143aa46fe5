/* From a position in a Python function's instructions, in bytes, to its line. Pure, and safe on any
 * bytes. Each gives 0 for a position that has no line. */
#pragma once

#include <stddef.h>

struct line_table {
    const unsigned char *bytes;
    size_t size;
    int first_line;
};

int line_before_3_10(const struct line_table *table, size_t position);
int line_in_3_10(const struct line_table *table, size_t position);
int line_from_3_11(const struct line_table *table, size_t position);
