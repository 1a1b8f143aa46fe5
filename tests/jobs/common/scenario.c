#include "tests/jobs/common/scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct scenario *first, **end = &first;

void scenario_register(struct scenario *scenario)
{
    *end = scenario;
    end = &scenario->next;
}

void scenario_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("# ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        job_stop(JOB_MISUSED, "usage: %s NAME | --list", argv[0]);
    setvbuf(stdout, NULL, _IOLBF, 0);

    bool list = strcmp(argv[1], "--list") == 0;
    for (const struct scenario *scenario = first; scenario; scenario = scenario->next) {
        if (list && scenario->claim)
            printf("%s\t%s\n", scenario->name, scenario->claim);
        if (strcmp(argv[1], scenario->name) == 0) {
            scenario->run();
            return 0;
        }
    }
    if (!list)
        job_stop(JOB_MISUSED, "\"%s\" is not a scenario; see %s --list", argv[1], argv[0]);
    return 0;
}
