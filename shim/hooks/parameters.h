/* Turns a list of up to 18 types into a parameter list, and into the matching arguments. */
#pragma once

#define PARAMETERS(...) EACH(PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) EACH(ARGUMENT, __VA_ARGS__)
#define LAST_ARGUMENT a1

#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

#define EACH(f, ...)                                                                             \
    NINETEENTH(__VA_ARGS__, E18, E17, E16, E15, E14, E13, E12, E11, E10, E9, E8, E7, E6, E5, E4, \
               E3, E2, E1, )                                                                     \
    (f, __VA_ARGS__)
#define NINETEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, it, ...) it
#define E1(f, type) f(type, a1)
#define E2(f, type, ...) f(type, a2), E1(f, __VA_ARGS__)
#define E3(f, type, ...) f(type, a3), E2(f, __VA_ARGS__)
#define E4(f, type, ...) f(type, a4), E3(f, __VA_ARGS__)
#define E5(f, type, ...) f(type, a5), E4(f, __VA_ARGS__)
#define E6(f, type, ...) f(type, a6), E5(f, __VA_ARGS__)
#define E7(f, type, ...) f(type, a7), E6(f, __VA_ARGS__)
#define E8(f, type, ...) f(type, a8), E7(f, __VA_ARGS__)
#define E9(f, type, ...) f(type, a9), E8(f, __VA_ARGS__)
#define E10(f, type, ...) f(type, a10), E9(f, __VA_ARGS__)
#define E11(f, type, ...) f(type, a11), E10(f, __VA_ARGS__)
#define E12(f, type, ...) f(type, a12), E11(f, __VA_ARGS__)
#define E13(f, type, ...) f(type, a13), E12(f, __VA_ARGS__)
#define E14(f, type, ...) f(type, a14), E13(f, __VA_ARGS__)
#define E15(f, type, ...) f(type, a15), E14(f, __VA_ARGS__)
#define E16(f, type, ...) f(type, a16), E15(f, __VA_ARGS__)
#define E17(f, type, ...) f(type, a17), E16(f, __VA_ARGS__)
#define E18(f, type, ...) f(type, a18), E17(f, __VA_ARGS__)
