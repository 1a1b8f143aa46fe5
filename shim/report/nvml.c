#include "shim/report/nvml.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/descriptor.h"
#include "shim/base/guard.h"
#include "shim/base/loader.h"
#include "shim/base/size.h"
#include "shim/base/text.h"

/* What NVML counts as used and gives to no process, or gives to ours beyond what hooks see. */
#define UNSEEN_MAX (1 * GiB)

/* The first form of the process lists. The size of later ones differs between driver releases. */
struct process {
    unsigned pid;
    unsigned long long bytes; /* all ones when not available */
};

struct memory {
    unsigned long long total, free, used;
};

struct processes {
    struct process list[PROCESSES_MAX];
    size_t count;
};

static struct process *find_pid(struct processes *processes, unsigned pid)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->list[i].pid == pid)
            return &processes->list[i];
    return NULL;
}

static void add_processes(void *nvml, const char *function, void *device, struct processes *all)
{
    int (*get)(void *, unsigned *, struct process *) = loader_symbol(nvml, function);
    struct process *found = all->list + all->count;
    unsigned room = (unsigned)(PROCESSES_MAX - all->count), count = room;
    if (!get || get(device, &count, found) != 0 || count > room)
        return;
    for (unsigned i = 0; i < count; i++) {
        struct process process = found[i];
        if (process.bytes > SIZE_LARGEST)
            process.bytes = 0;
        if (!find_pid(all, process.pid)) /* one that computes and draws is on both lists */
            all->list[all->count++] = process;
    }
}

static int larger_first(const void *a, const void *b)
{
    const struct process *x = a, *y = b;
    return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

/* In a container NVML gives the host's process ids, so ours may have to be known by its size. */
static const struct process *find_self(struct processes *processes, const struct snapshot *card)
{
    const struct process *self = find_pid(processes, (unsigned)getpid());
    if (self || card->total == 0)
        return self;
    struct usage usage = snapshot_usage(card);
    uint64_t known = usage.live + usage.idle + usage.held + usage.libraries;
    for (size_t i = processes->count; i-- > 0;)
        if (processes->list[i].bytes >= known && processes->list[i].bytes - known <= UNSEEN_MAX)
            return &processes->list[i];
    return NULL;
}

static void name_user(struct neighbour *neighbour)
{
    struct text path = TEXT_ON_STACK(32);
    text_format(&path, "/proc/%u", neighbour->pid);
    struct stat process;
    if (stat(path.data, &process) != 0)
        return;
    struct text user = text_over(neighbour->user, sizeof neighbour->user);
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[1024];
    if (getpwuid_r(process.st_uid, &entry, strings, sizeof strings, &found) == 0 && found)
        text_add(&user, found->pw_name);
    else
        text_format(&user, "%u", process.st_uid);
}

static struct neighbour identify(void *nvml, const struct process *process)
{
    struct neighbour neighbour = {.pid = process->pid, .bytes = process->bytes};
    int (*get_name)(unsigned, char *, unsigned) = loader_symbol(nvml, "nvmlSystemGetProcessName");
    char path[1024] = "";
    if (get_name && get_name(process->pid, path, sizeof path - 1) == 0) {
        const char *slash = strrchr(path, '/');
        struct text name = text_over(neighbour.name, sizeof neighbour.name);
        text_add(&name, slash ? slash + 1 : path);
    }
    return neighbour;
}

/* In exclusive mode, an MPS server holds the card for all who come. */
static bool is_mps_server(void *nvml, const struct process *process)
{
    return strstr(identify(nvml, process).name, "nvidia-cuda-mps");
}

static struct vacancy vacancy_of(void *nvml, void *device)
{
    int (*get_memory)(void *, struct memory *) = loader_symbol(nvml, "nvmlDeviceGetMemoryInfo");
    int (*get_mode)(void *, int *) = loader_symbol(nvml, "nvmlDeviceGetComputeMode");
    struct memory memory;
    if (!get_memory || get_memory(device, &memory) != 0)
        return (struct vacancy){0};
    struct vacancy vacancy = {.measured = true, .admits = true, .free = memory.free};
    int mode;
    if (!get_mode || get_mode(device, &mode) != 0 || mode == CU_COMPUTEMODE_DEFAULT)
        return vacancy;
    struct processes processes = {0};
    add_processes(nvml, "nvmlDeviceGetComputeRunningProcesses", device, &processes);
    vacancy.exclusive = true;
    for (size_t i = 0; i < processes.count; i++)
        vacancy.exclusive &= !is_mps_server(nvml, &processes.list[i]);
    vacancy.admits = mode != CU_COMPUTEMODE_PROHIBITED && !(vacancy.exclusive && processes.count);
    return vacancy;
}

/* CUDA gives the same bytes for a card and for a slice of one, where NVML has a prefix for each. */
static void *device_of(void *nvml, struct uuid_text card)
{
    int (*get_device)(const char *, void **) = loader_symbol(nvml, "nvmlDeviceGetHandleByUUID");
    struct text slice = TEXT_ON_STACK(sizeof card.text);
    text_format(&slice, "MIG%s", card.text + strlen("GPU"));
    void *device;
    return get_device &&
                   (get_device(card.text, &device) == 0 || get_device(slice.data, &device) == 0)
               ? device
               : NULL;
}

static unsigned count_cards(void *nvml)
{
    int (*get_count)(unsigned *) = loader_symbol(nvml, "nvmlDeviceGetCount_v2");
    unsigned count;
    return get_count && get_count(&count) == 0 ? count : 0;
}

static void *device_at(void *nvml, unsigned index, struct uuid_text *uuid)
{
    int (*get_device)(unsigned, void **) = loader_symbol(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*get_uuid)(void *, char *, unsigned) = loader_symbol(nvml, "nvmlDeviceGetUUID");
    void *device;
    return get_device && get_uuid && get_device(index, &device) == 0 &&
                   get_uuid(device, uuid->text, sizeof uuid->text) == 0
               ? device
               : NULL;
}

static struct other_card find_roomiest(void *nvml, const void *except)
{
    struct other_card roomiest = {0};
    for (unsigned index = 0, count = count_cards(nvml); index < count; index++) {
        struct uuid_text uuid;
        void *device = device_at(nvml, index, &uuid);
        if (!device || device == except)
            continue;
        struct vacancy vacancy = vacancy_of(nvml, device);
        if (vacancy.admits && vacancy.free > roomiest.free)
            roomiest = (struct other_card){vacancy.free, index, uuid};
    }
    return roomiest;
}

static void list_processes(void *nvml, void *device, struct processes *processes)
{
    add_processes(nvml, "nvmlDeviceGetComputeRunningProcesses", device, processes);
    add_processes(nvml, "nvmlDeviceGetGraphicsRunningProcesses", device, processes);
    qsort(processes->list, processes->count, sizeof *processes->list, larger_first);
}

static bool take_census(void *nvml, void *device, struct card_census *census)
{
    int (*get_memory)(void *, struct memory *) = loader_symbol(nvml, "nvmlDeviceGetMemoryInfo");
    int (*get_mode)(void *, int *) = loader_symbol(nvml, "nvmlDeviceGetComputeMode");
    int (*get_name)(void *, char *, unsigned) = loader_symbol(nvml, "nvmlDeviceGetName");
    struct memory memory;
    if (!get_memory || get_memory(device, &memory) != 0)
        return false;
    census->total = memory.total;
    census->free = memory.free;
    if (!get_mode || get_mode(device, &census->mode) != 0)
        census->mode = CU_COMPUTEMODE_DEFAULT;
    if (!get_name || get_name(device, census->name, sizeof census->name) != 0)
        census->name[0] = '\0';

    struct processes processes = {0};
    list_processes(nvml, device, &processes);
    census->count = processes.count;
    for (size_t i = 0; i < processes.count; i++)
        census->processes[i] = identify(nvml, &processes.list[i]);
    return true;
}

static void survey(void *nvml, const struct snapshot *card, struct neighbours *neighbours)
{
    int (*get_memory)(void *, struct memory *) = loader_symbol(nvml, "nvmlDeviceGetMemoryInfo");
    void *device = device_of(nvml, uuid_format(card->uuid));
    struct memory memory;
    if (!device || !get_memory || get_memory(device, &memory) != 0)
        return;
    neighbours->total = memory.total;
    neighbours->free = memory.free;
    neighbours->roomiest = find_roomiest(nvml, device);

    struct processes processes = {0};
    list_processes(nvml, device, &processes);

    const struct process *self = find_self(&processes, card);
    /* If NVML knows this process by another id, /proc has other processes under its ids. */
    bool ids_are_ours = !self || self->pid == (unsigned)getpid();
    for (const struct process *p = processes.list; p < processes.list + processes.count; p++) {
        if (p == self)
            continue;
        if (neighbours->count < NEIGHBOURS_NAMED) {
            neighbours->largest[neighbours->count] = identify(nvml, p);
            if (ids_are_ours)
                name_user(&neighbours->largest[neighbours->count]);
        }
        neighbours->count++;
        neighbours->bytes += p->bytes;
    }

    /* With no context this process holds nothing. Processes in other containers are not listed. */
    uint64_t own = self ? self->bytes : 0;
    neighbours->measured = own > 0 || card->total == 0;
    if (memory.used > own + neighbours->bytes + UNSEEN_MAX || (own == 0 && neighbours->bytes == 0))
        neighbours->bytes = memory.used - own;
}

/* NVML opens the driver's devices at any of its calls. */
static struct guard enter_nvml(void)
{
    struct guard guard = guard_enter();
    descriptors_plug();
    return guard;
}

static void leave_nvml(struct guard guard)
{
    descriptors_unplug();
    guard_leave(guard);
}

void *nvml_start(void)
{
    struct guard guard = enter_nvml();
    /* Never closed: NVML starts threads. Its starts are counted, so the job's own is not ended. */
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!nvml)
        dlerror(); /* not the job's error to find */
    int (*start)(void) = nvml ? loader_symbol(nvml, "nvmlInit_v2") : NULL;
    bool started = start && loader_symbol(nvml, "nvmlShutdown") && start() == 0;
    leave_nvml(guard);
    return started ? nvml : NULL;
}

void nvml_stop(void *nvml)
{
    struct guard guard = enter_nvml();
    int (*stop)(void) = loader_symbol(nvml, "nvmlShutdown");
    stop();
    leave_nvml(guard);
}

struct vacancy nvml_vacancy(void *nvml, const unsigned char *uuid)
{
    struct guard guard = enter_nvml();
    void *device = device_of(nvml, uuid_format(uuid));
    struct vacancy vacancy = device ? vacancy_of(nvml, device) : (struct vacancy){0};
    leave_nvml(guard);
    return vacancy;
}

struct neighbours nvml_neighbours(const struct snapshot *card)
{
    struct neighbours neighbours = {0};
    void *nvml = card->ordinal < 0 ? NULL : nvml_start();
    if (nvml) {
        struct guard guard = enter_nvml();
        survey(nvml, card, &neighbours);
        leave_nvml(guard);
        nvml_stop(nvml);
    }
    return neighbours;
}

unsigned nvml_count(void *nvml)
{
    struct guard guard = enter_nvml();
    unsigned count = count_cards(nvml);
    leave_nvml(guard);
    return count;
}

bool nvml_uuid(void *nvml, unsigned index, struct uuid_text *uuid)
{
    struct guard guard = enter_nvml();
    bool known = device_at(nvml, index, uuid);
    leave_nvml(guard);
    return known;
}

bool nvml_census(void *nvml, const struct uuid_text *uuid, struct card_census *census)
{
    struct guard guard = enter_nvml();
    void *device = device_of(nvml, *uuid);
    bool known = device && take_census(nvml, device, census);
    leave_nvml(guard);
    return known;
}
