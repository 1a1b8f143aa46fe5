#include "shim/ctl/ps.h"

#include "shim/base/text.h"
#include "shim/ctl/json.h"
#include "shim/share/ledger.h"
#include "shim/share/private.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* No honest user comes near these, and a dishonest one cannot swamp root's listing. */
enum { MOST_FILES = 4096, MOST_PROCESSES = 4096 };

/* Problems are reported for this many users. */
enum { MOST_PROBLEMS = 64 };

struct listing {
    size_t processes;
    size_t problem_count;
    struct problem {
        uid_t uid;
        int error;
    } problems[MOST_PROBLEMS];

    /* Where the walk is. */
    uid_t uid;
    const char *uuid;
    size_t users_processes;
};

static void print_process(unsigned slot, const struct record *record, void *context)
{
    struct listing *listing = context;
    if (++listing->users_processes > MOST_PROCESSES)
        return;
    const char *uuid = listing->uuid;
    printf("%s\n{\"uid\": %u, \"card\": \"GPU-%.8s-%.4s-%.4s-%.4s-%.12s\"",
           listing->processes++ ? "," : "", listing->uid, uuid, uuid + 8, uuid + 12, uuid + 16,
           uuid + 20);
    json_print_number("slot", slot);
    json_print_name("job", record->job);
    json_print_number("pid", record->pid);
    json_print_name("command", record->command);
    json_print_number("live", record->live);
    json_print_number("pool", record->pool);
    json_print_number("reserve", record->held);
    json_print_number("charged", record->charge);
    json_print_number("limit", record->limit);
    json_print_number("rescued", record->rescued);
    fputs("}", stdout);
}

/* The UUID in the name of a card's file, or NULL if this is some other file. */
static const char *uuid_in(const char *name)
{
    size_t digits = (size_t)2 * RECORD_UUID_BYTES;
    if (strncmp(name, RECORD_FILE_PREFIX, strlen(RECORD_FILE_PREFIX)) != 0)
        return NULL;
    name += strlen(RECORD_FILE_PREFIX);
    return strlen(name) == digits && strspn(name, "0123456789abcdef") == digits ? name : NULL;
}

static int list_card(struct listing *listing, int directory, const char *name)
{
    listing->uuid = uuid_in(name);
    if (!listing->uuid)
        return 0;
    struct ledger_use use = {.pid_space = ledger_pid_space()};
    int error = private_open(&use.file, directory, name, S_IFREG, listing->uid);
    if (error)
        return error;
    error = ledger_read(&use, print_process, listing);
    ledger_close(&use);
    return error;
}

/* Lists what it can, and returns the last error. */
static int list_cards(struct listing *listing, DIR *directory)
{
    int last_error = 0;
    struct dirent *entry = NULL;
    for (size_t files = 0; (entry = readdir(directory)); files++) {
        int error = list_card(listing, dirfd(directory), entry->d_name);
        if (files == MOST_FILES || listing->users_processes > MOST_PROCESSES)
            return EUSERS;
        if (error)
            last_error = error;
    }
    return last_error;
}

static void list_user(struct listing *listing, int state, const char *name, uid_t uid)
{
    listing->uid = uid;
    listing->users_processes = 0;
    struct descriptor opened;
    int error = private_open(&opened, state, name, S_IFDIR, uid);
    if (!error) {
        DIR *directory = fdopendir(descriptor_number(&opened));
        error = directory ? list_cards(listing, directory) : errno;
        if (directory)
            closedir(directory);
        else
            descriptor_close(&opened);
    }
    if (error && error != ENOENT && listing->problem_count < MOST_PROBLEMS)
        listing->problems[listing->problem_count++] = (struct problem){uid, error};
}

/* Only the shim's own spelling counts, so that a user has one directory. */
static bool is_users_directory(const char *name, uid_t *uid)
{
    if (strncmp(name, RECORD_DIRECTORY_PREFIX, strlen(RECORD_DIRECTORY_PREFIX)) != 0)
        return false;
    *uid = (uid_t)strtoul(name + strlen(RECORD_DIRECTORY_PREFIX), NULL, 10);
    struct text spelling = TEXT_ON_STACK(NAME_MAX);
    text_format(&spelling, RECORD_DIRECTORY_PREFIX "%u", *uid);
    return strcmp(name, spelling.data) == 0;
}

int ps_print(const char *state)
{
    state = *state ? state : RECORD_DEFAULT_STATE;
    DIR *directory = opendir(state);
    if (!directory) {
        fprintf(stderr, "cannot read %s: %s. Set CUHEADROOM_STATE as the jobs have it.\n", state,
                strerror(errno));
        return 1;
    }

    struct listing listing = {0};
    fputs("{\"processes\": [", stdout);
    struct dirent *entry = NULL;
    while ((entry = readdir(directory))) {
        uid_t uid = 0;
        if (is_users_directory(entry->d_name, &uid) && (geteuid() == 0 || geteuid() == uid))
            list_user(&listing, dirfd(directory), entry->d_name, uid);
    }
    closedir(directory);

    fputs("], \"problems\": [", stdout);
    for (size_t i = 0; i < listing.problem_count; i++) {
        printf("%s\n{\"uid\": %u", i ? "," : "", listing.problems[i].uid);
        json_print_text("message", ledger_strerror(listing.problems[i].error));
        fputs("}", stdout);
    }
    puts("]}");
    return 0;
}
