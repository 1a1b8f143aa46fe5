/* Telling this process from the others, on lists that the simulator's NVML never gives. */
#include "shim/report/nvml.h"

#include <stdio.h>
#include <unistd.h>

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

struct process {
    unsigned pid;
    unsigned long long bytes;
};

/* Each ends with pid 0. No real process has an id this high. */
enum { HOST_PID = 1 << 30 };
static struct process computing[8], drawing[8];
static int users;

static int start(void)
{
    users++;
    return 0;
}

static int stop(void)
{
    users--;
    return 0;
}

static int get_device(const char *uuid, void **device)
{
    *device = computing; /* any address */
    return strcmp(uuid, "GPU-ab000000-0000-0000-0000-0000000000cd") != 0;
}

static int get_memory(void *device, unsigned long long figures[3])
{
    (void)device;
    figures[0] = figures[2] = 16 * GiB;
    figures[1] = 0;
    return 0;
}

static int list(const struct process *from, unsigned *count, struct process *to)
{
    for (*count = 0; from[*count].pid; ++*count)
        to[*count] = from[*count];
    return 0;
}

static int get_computing(void *device, unsigned *count, struct process *processes)
{
    (void)device;
    return list(computing, count, processes);
}

static int get_drawing(void *device, unsigned *count, struct process *processes)
{
    (void)device;
    return list(drawing, count, processes);
}

static int get_name(unsigned pid, char *name, unsigned size)
{
    snprintf(name, size, "/usr/bin/program%u", pid - HOST_PID);
    return 0;
}

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return &users;
}

void *__wrap_loader_symbol(void *handle, const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"nvmlInit_v2", start},
        {"nvmlShutdown", stop},
        {"nvmlDeviceGetHandleByUUID", get_device},
        {"nvmlDeviceGetMemoryInfo", get_memory},
        {"nvmlDeviceGetComputeRunningProcesses", get_computing},
        {"nvmlDeviceGetGraphicsRunningProcesses", get_drawing},
        {"nvmlSystemGetProcessName", get_name},
    };
    (void)handle;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].function;
    return NULL;
}

/* For a process that knows of 2 GiB of its own. */
static struct neighbours survey(void)
{
    struct snapshot card = {.uuid = {0xab, [15] = 0xcd}, .total = 16 * GiB, .live = 2 * GiB};
    struct neighbours neighbours = nvml_neighbours(&card);
    ck_assert_int_eq(users, 0);
    return neighbours;
}

TEST_LOOP(this_process_is_left_out_by_its_id_or_in_a_container_by_its_size, 2)
{
    computing[0] = (struct process){HOST_PID + 1, GiB};
    computing[1] = (struct process){_i ? HOST_PID : (unsigned)getpid(), 2500 * MiB};
    computing[2] = drawing[0] = (struct process){HOST_PID + 2, 12 * GiB};
    drawing[1] = (struct process){HOST_PID + 3, 100 * MiB};

    struct neighbours neighbours = survey();
    ck_assert(neighbours.measured);
    ck_assert_uint_eq(neighbours.count, 3);
    ck_assert_uint_eq(neighbours.bytes, 13 * GiB + 100 * MiB);
    ck_assert_str_eq(neighbours.largest[0].name, "program2");
    ck_assert_str_eq(neighbours.largest[2].name, "program3");
}

TEST(processes_in_other_containers_are_counted_though_not_listed)
{
    computing[0] = (struct process){(unsigned)getpid(), 3 * GiB};
    struct neighbours neighbours = survey();
    ck_assert(neighbours.measured && neighbours.count == 0);
    ck_assert_uint_eq(neighbours.bytes, 13 * GiB);
}

TEST(sizes_that_nvml_withholds_are_not_added_up)
{
    computing[0] = (struct process){(unsigned)getpid(), ~0ULL};
    computing[1] = (struct process){HOST_PID, ~0ULL};
    struct neighbours neighbours = survey();
    ck_assert(!neighbours.measured && neighbours.count == 1);
    ck_assert_uint_eq(neighbours.largest[0].bytes, 0);
}

TEST(a_card_that_nvml_does_not_know_gives_nothing)
{
    struct snapshot card = figures_full_card();
    ck_assert_uint_eq(nvml_neighbours(&card).total, 0);
    ck_assert_int_eq(users, 0);
}
