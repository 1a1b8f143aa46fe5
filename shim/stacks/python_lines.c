#include "shim/stacks/python_lines.h"

#include <stdint.h>

/* Pairs: how far on the next line starts, and by how much it differs. */
int line_before_3_10(const struct line_table *table, size_t position)
{
    int64_t line = table->first_line;
    size_t start = 0;
    for (size_t i = 0; i + 1 < table->size && (start += table->bytes[i]) <= position; i += 2)
        line += (int8_t)table->bytes[i + 1];
    return (int)line;
}

/* Pairs: the length of a stretch of instructions, and by how much its line differs. */
int line_in_3_10(const struct line_table *table, size_t position)
{
    enum { NO_LINE = 0x80 };
    int64_t line = table->first_line;
    size_t end = 0;
    for (size_t i = 0; i + 1 < table->size; i += 2) {
        unsigned char change = table->bytes[i + 1];
        line += change == NO_LINE ? 0 : (int8_t)change;
        if ((end += table->bytes[i]) > position)
            return change == NO_LINE ? 0 : (int)line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first. The lowest bit of all is the sign. */
static int64_t signed_number(const struct line_table *table, size_t i)
{
    enum { BITS = 6, MORE = 1 << BITS };
    int64_t number = 0;
    for (int shift = 0; i < table->size && shift < 32; i++, shift += BITS) {
        number |= (int64_t)(table->bytes[i] % MORE) << shift;
        if (!(table->bytes[i] & MORE))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* An entry for each stretch of instructions. Only its first byte has the top bit, and that byte
 * also holds its form and the stretch's length. */
int line_from_3_11(const struct line_table *table, size_t position)
{
    enum { FIRST = 0x80, INSTRUCTION_BYTES = 2 };
    enum { SAME_LINE = 10, WITH_NUMBER = 13, NO_LINE = 15 }; /* 11 and 12 are 1 and 2 lines on */
    int64_t line = table->first_line;
    size_t end = 0;
    for (size_t i = 0; i < table->size; i++) {
        unsigned char byte = table->bytes[i];
        if (!(byte & FIRST))
            continue;
        int form = byte >> 3 & 15;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form < WITH_NUMBER ? form - SAME_LINE : signed_number(table, i + 1);
        if ((end += (size_t)((byte & 7) + 1) * INSTRUCTION_BYTES) > position)
            return form == NO_LINE ? 0 : (int)line;
    }
    return 0;
}
