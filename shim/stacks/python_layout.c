#include "shim/stacks/python_layout.h"

#include <string.h>

#define GIL(version) version, false, 8, 16, 32
#define FREE_THREADED(version) version, true, 24, 32, 48

/* clang-format off */
static const struct python_layout layouts[] = {
    /*                       string           thread         frame                    code */
    {GIL("3.8."),            {32, 2, 48, 72}, {24, false, 0}, {24, 32, 104, 1,  0,  0}, {104, 112, 40, 120,   0,   0}, line_before_3_10},
    {GIL("3.9."),            {32, 2, 48, 72}, {24, false, 0}, {24, 32, 104, 1,  0,  0}, {104, 112, 40, 120,   0,   0}, line_before_3_10},
    {GIL("3.10."),           {32, 2, 48, 72}, {24, false, 0}, {24, 32,  96, 2,  0,  0}, {104, 112, 40, 120,   0,   0}, line_in_3_10},
    {GIL("3.11."),           {32, 2, 48, 72}, {56, true,  8}, {48, 32,  56, 0, 69,  0}, {112, 128, 72, 136, 184,   0}, line_from_3_11},
    {GIL("3.12."),           {32, 2, 40, 56}, {56, true,  0}, { 8,  0,  56, 0, 70,  0}, {112, 128, 68, 136, 192,   0}, line_from_3_11},
    {GIL("3.13."),           {32, 2, 40, 56}, {72, false, 0}, { 8,  0,  56, 0, 70,  0}, {112, 128, 68, 136, 200,   0}, line_from_3_11},
    {GIL("3.14."),           {32, 2, 40, 56}, {72, false, 0}, { 8,  0,  56, 0, 74,  0}, {112, 128, 68, 136, 208,   0}, line_from_3_11},
    {FREE_THREADED("3.13."), {48, 2, 56, 72}, {72, false, 0}, { 8,  0,  56, 0, 70,  0}, {128, 144, 84, 152, 216,   0}, line_from_3_11},
    {FREE_THREADED("3.14."), {48, 8, 56, 72}, {72, false, 0}, { 8,  0,  56, 0, 78, 72}, {128, 144, 84, 152, 232, 224}, line_from_3_11},
};
/* clang-format on */

const struct python_layout *python_layout(const char *version, bool free_threaded)
{
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].free_threaded == free_threaded &&
            strncmp(version, layouts[i].version, strlen(layouts[i].version)) == 0)
            return &layouts[i];
    return NULL;
}
