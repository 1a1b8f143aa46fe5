#include "tests/unit/unit.h"

#include <errno.h>
#include <stdlib.h>

/* Only there to end a hang: a sanitized test on a busy machine is slow. */
enum { TIMEOUT_SECONDS = 120 };

TCase *unit_case(void)
{
    static TCase *tests;
    if (!tests) {
        tests = tcase_create("unit");
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
    }
    return tests;
}

int main(void)
{
    setenv("CUHEADROOM_CONFIG", "/dev/null", 1); /* not this machine's */
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, unit_case());
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
