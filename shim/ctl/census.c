#include "shim/ctl/census.h"

#include "shim/ctl/json.h"
#include "shim/ctl/uuid.h"
#include "shim/report/nvml.h"
#include "shim/share/record.h"

#include <stdio.h>

enum { NO_INDEX = -1 };

static void print_card(void *nvml, const struct uuid_text *uuid, int index, size_t *printed)
{
    static struct card_census census;
    if (!nvml_census(nvml, uuid, &census))
        return;
    printf("%s\n{\"mode\": %d", (*printed)++ ? "," : "", census.mode);
    json_print_text("card", uuid->text);
    if (index != NO_INDEX)
        json_print_number("index", (uint64_t)index);
    json_print_text("name", census.name);
    json_print_number("total", census.total);
    json_print_number("free", census.free);
    fputs(", \"processes\": [", stdout);
    for (size_t i = 0; i < census.count; i++) {
        printf("%s\n{\"pid\": %u", i ? "," : "", census.processes[i].pid);
        json_print_number("memory", census.processes[i].bytes);
        json_print_name("command", census.processes[i].name);
        fputs("}", stdout);
    }
    fputs("]}", stdout);
}

int census_print(int count, char **uuids)
{
    void *nvml = nvml_start();
    if (!nvml) {
        fputs("NVIDIA's management library, libnvidia-ml.so.1, cannot be started\n", stderr);
        return 1;
    }
    size_t printed = 0;
    fputs("[", stdout);
    for (unsigned index = 0, cards = nvml_count(nvml); index < cards; index++) {
        struct uuid_text uuid;
        if (nvml_uuid(nvml, index, &uuid))
            print_card(nvml, &uuid, (int)index, &printed);
    }
    for (int i = 0; i < count; i++) {
        unsigned char bytes[RECORD_UUID_BYTES];
        if (!uuid_parse(uuids[i], bytes))
            continue;
        struct uuid_text uuid = uuid_format(bytes);
        print_card(nvml, &uuid, NO_INDEX, &printed);
    }
    puts("]");
    nvml_stop(nvml);
    return 0;
}
