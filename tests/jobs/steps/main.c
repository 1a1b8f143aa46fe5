#include "tests/jobs/common/card.h"
#include "tests/jobs/steps/steps.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct steps_state steps;

static const struct step *const TABLES[] = {steps_card, steps_memory, steps_libraries,
                                            steps_kernels, steps_process};
static const char ON_THREAD[] = "thread:";

static void print_help(void)
{
    puts("usage: steps STEP...\n\n"
         "An ordinary CUDA program that takes these steps in order. At the first failure it\n"
         "prints \"CALL failed: STATUS\" and exits with 1; without a library that it needs, 77.");
    for (size_t i = 0; i < COUNT(TABLES); i++) {
        putchar('\n');
        for (const struct step *step = TABLES[i]; step->usage; step++)
            printf("  %-18s %s\n", step->usage, step->help);
    }
    printf("\n  %-18s %s\n\n", "thread:STEP", "take a step on a new thread, which has no context");
    puts("A SIZE is a sum such as 512M, 0.8total or free-300M. Its units are B, K, M and G, free\n"
         "and total as CUDA shows them now, and last, the size of the latest request.");
}

static bool take_word(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* Negative when `text` does not start with a unit. */
static double take_unit(const char **text)
{
    if (take_word(text, "free"))
        return (double)steps_shown().free;
    if (take_word(text, "total"))
        return (double)steps_shown().total;
    if (take_word(text, "last"))
        return (double)steps.last_size;
    size_t unit = 1;
    for (const char *letter = "BKMG"; *letter; letter++, unit *= KIB)
        if (take_word(text, (char[]){*letter, '\0'}))
            return (double)unit;
    return -1;
}

size_t steps_size(const char *text)
{
    double sum = 0;
    const char *rest = text;
    do {
        double sign = take_word(&rest, "-") ? -1 : 1;
        take_word(&rest, "+");
        char *end = NULL;
        double factor = strtod(rest, &end);
        factor = end == rest ? 1 : factor;
        rest = end;
        double unit = take_unit(&rest);
        if (unit < 0)
            job_stop(JOB_MISUSED, "\"%s\" is not a size; see steps --help", text);
        sum += sign * factor * unit;
    } while (*rest);
    if (sum < 0)
        job_stop(JOB_FAILED, "%s is less than nothing", text);
    return (size_t)sum;
}

int steps_number(const char *text)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT_MAX)
        job_stop(JOB_MISUSED, "\"%s\" is not a whole number", text);
    return (int)number;
}

struct order {
    const struct step *step;
    const char *value;
    bool on_thread;
};

static struct order parse(const char *word)
{
    const char *name = word;
    bool on_thread = take_word(&name, ON_THREAD);
    size_t length = strcspn(name, "=");
    bool has_value = name[length] == '=';
    for (size_t i = 0; i < COUNT(TABLES); i++) {
        for (const struct step *step = TABLES[i]; step->usage; step++) {
            if (strcspn(step->usage, "[=") != length || strncmp(step->usage, name, length) != 0)
                continue;
            if (step->usage[length] != '[' && step->usage[length] != name[length])
                job_stop(JOB_MISUSED, "write \"%s\" as %s", word, step->usage);
            return (struct order){step, name + length + has_value, on_thread};
        }
    }
    job_stop(JOB_MISUSED, "\"%s\" is not a step; see steps --help", word);
}

static void *obey(void *argument)
{
    const struct order *order = argument;
    order->step->run(order->value);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0) {
        print_help();
        return argc < 2 ? JOB_MISUSED : 0;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);

    /* A misspelt step stops the job before it has touched the card. */
    for (int i = 1; i < argc; i++)
        parse(argv[i]);

    for (int i = 1; i < argc; i++) {
        struct order order = parse(argv[i]);
        if (order.on_thread) {
            job_join(job_thread(obey, &order));
            continue;
        }
        if (order.step->place == STEP_ON_CARD)
            steps_need_card();
        obey(&order);
    }
    return 0;
}
