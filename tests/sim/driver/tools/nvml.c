/*
 * A stand-in libnvidia-ml.so.1: memory and processes. It sees every card, whatever
 * CUDA_VISIBLE_DEVICES says, and it sees this process's memory only through CUSIM_STATE.
 */
#include "tests/sim/driver/cards.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

/* The values and layouts of nvml.h, which the toolkit's wheels do not have. */
enum status {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};

struct memory {
    unsigned long long total, free, used;
};

struct process {
    unsigned pid;
    unsigned long long used;
};

struct process_v2 {
    struct process process;
    unsigned gpu_instance, compute_instance;
};

static struct device {
    char unused;
} devices[MAX_CARDS];

static atomic_int users;

static enum status check(const void *answer)
{
    return !users ? UNINITIALIZED : answer ? SUCCESS : INVALID_ARGUMENT;
}

static enum status check_device(const struct device *device, const void *answer)
{
    return check(device && device >= devices && device < devices + config.cards ? answer : NULL);
}

static enum status give_text(enum status status, const char *text, char *buffer, unsigned size)
{
    if (status != SUCCESS)
        return status;
    return snprintf(buffer, size, "%s", text) < (long)size ? SUCCESS : INSUFFICIENT_SIZE;
}

enum status nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, cards_open);
    if (!config.nvml)
        return DRIVER_NOT_LOADED;
    users++;
    return SUCCESS;
}

enum status nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

enum status nvmlShutdown(void)
{
    if (!users)
        return UNINITIALIZED;
    users--;
    return SUCCESS;
}

const char *nvmlErrorString(enum status status)
{
    return status == SUCCESS ? "Success" : "The simulated NVML failed";
}

enum status nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return give_text(check(version), "0.0-simulated", version, size);
}

enum status nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    if (check(name) != SUCCESS || !size)
        return check(size ? name : NULL);
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return NOT_FOUND;
    name[fread(name, 1, size - 1, file)] = '\0';
    fclose(file);
    return SUCCESS;
}

enum status nvmlDeviceGetCount_v2(unsigned *count)
{
    enum status status = check(count);
    if (status == SUCCESS)
        *count = (unsigned)config.cards;
    return status;
}

enum status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
    enum status status = check(index < (unsigned)config.cards ? device : NULL);
    if (status == SUCCESS)
        *device = &devices[index];
    return status;
}

enum status nvmlDeviceGetHandleByUUID(const char *uuid, struct device **device)
{
    if (check(uuid) != SUCCESS)
        return check(uuid);
    for (int card = 0; card < config.cards; card++) {
        char text[UUID_TEXT_SIZE];
        config_uuid_text(card, text);
        if (!strcmp(text, uuid))
            return nvmlDeviceGetHandleByIndex_v2((unsigned)card, device);
    }
    return NOT_FOUND;
}

enum status nvmlDeviceGetHandleByPciBusId_v2(const char *id, struct device **device)
{
    if (check(id) != SUCCESS || !strchr(id, ':'))
        return check(NULL);
    unsigned long bus = strtoul(strchr(id, ':') + 1, NULL, 16);
    return nvmlDeviceGetHandleByIndex_v2((unsigned)bus - 1, device);
}

enum status nvmlDeviceGetName(struct device *device, char *name, unsigned size)
{
    return give_text(check_device(device, name), CARD_NAME, name, size);
}

enum status nvmlDeviceGetUUID(struct device *device, char *uuid, unsigned size)
{
    char text[UUID_TEXT_SIZE] = "";
    enum status status = check_device(device, uuid);
    if (status == SUCCESS)
        config_uuid_text((int)(device - devices), text);
    return give_text(status, text, uuid, size);
}

enum status nvmlDeviceGetMemoryInfo(struct device *device, struct memory *memory)
{
    enum status status = check_device(device, memory);
    if (status == SUCCESS) {
        int card = (int)(device - devices);
        size_t free = cards_free(card);
        *memory = (struct memory){config.total[card], free, config.total[card] - free};
    }
    return status;
}

/* `stride` is the size of the caller's items, which start alike in every version. */
static enum status list_processes(struct device *device, unsigned *count, void *list, size_t stride)
{
    enum status status = check_device(device, count);
    if (status != SUCCESS)
        return status;
    struct holder holders[MAX_SEATS];
    unsigned room = list ? *count : 0;
    *count = (unsigned)cards_holders((int)(device - devices), holders);
    if (*count > room)
        return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        struct process_v2 item = {{(unsigned)holders[i].pid, holders[i].bytes}, -1U, -1U};
        memcpy((char *)list + i * stride, &item, stride);
    }
    return SUCCESS;
}

enum status nvmlDeviceGetComputeRunningProcesses(struct device *device, unsigned *count,
                                                 struct process *list)
{
    return list_processes(device, count, list, sizeof *list);
}

enum status nvmlDeviceGetComputeRunningProcesses_v2(struct device *device, unsigned *count,
                                                    struct process_v2 *list)
{
    return list_processes(device, count, list, sizeof *list);
}

enum status nvmlDeviceGetComputeRunningProcesses_v3(struct device *device, unsigned *count,
                                                    struct process_v2 *list)
{
    return list_processes(device, count, list, sizeof *list);
}

/* CUSIM_USED belongs to no process. */
enum status nvmlDeviceGetGraphicsRunningProcesses(struct device *device, unsigned *count,
                                                  struct process *list)
{
    (void)list;
    enum status status = check_device(device, count);
    if (status == SUCCESS)
        *count = 0;
    return status;
}

#pragma GCC visibility pop
