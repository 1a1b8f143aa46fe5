/* Where each version of CPython keeps what a traceback shows, on a 64-bit machine. The numbers are
 * offsets in bytes, and CPython's own names are beside them. A version does not move them once it
 * is released, as compiled modules depend on that.
 *
 * To add a version, take its offsets from its headers, and add it to FRAME_PYTHONS in
 * tests/pythons/rules.mk. That test compares the frames with what Python itself says. */
#pragma once

#include "shim/stacks/python_lines.h"

#include <stdbool.h>
#include <stdint.h>

struct python_layout {
    const char *version; /* how Py_GetVersion() starts */
    bool free_threaded;

    uint8_t type, size, bytes; /* ob_type, ob_size or a string's length, and ob_sval */
    struct {
        uint8_t state, state_shift; /* the bit field, and the bit at which `kind` starts */
        uint8_t ascii, wide;        /* the sizes of PyASCIIObject and PyCompactUnicodeObject */
    } string;
    struct {
        uint8_t frame; /* frame, cframe or current_frame */
        bool is_indirect;
        uint8_t inner; /* current_frame, in the cframe */
    } thread;
    struct {
        uint8_t caller, code;  /* f_back or previous, and f_code or f_executable */
        uint8_t position;      /* f_lasti; or prev_instr or instr_ptr, which are pointers */
        uint8_t position_unit; /* of f_lasti */
        uint8_t owner, copy;   /* owner and tlbc_index, or 0 */
    } frame;
    struct {
        uint8_t file, name;             /* co_filename, and co_qualname or co_name */
        uint8_t first_line, line_table; /* co_firstlineno, and co_linetable or co_lnotab */
        uint8_t instructions, copies;   /* co_code_adaptive and co_tlbc, or 0 */
    } code;
    int (*line_at)(const struct line_table *table, size_t position);
};

/* NULL for a version that is not known. */
const struct python_layout *python_layout(const char *version, bool free_threaded);
