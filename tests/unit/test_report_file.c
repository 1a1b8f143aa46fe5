#include "shim/report/file.h"

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

static char directory[] = "/tmp/cuheadroom-file-XXXXXX";
static bool no_links;

int __real_link(const char *from, const char *to);
int __wrap_link(const char *from, const char *to)
{
    errno = EPERM;
    return no_links ? -1 : __real_link(from, to);
}

/* Every writer is the first process of its own container. */
pid_t __wrap_getpid(void)
{
    return 1;
}

static size_t count_files(bool and_remove)
{
    glob_t found = {0};
    glob("{*,.cu*}", GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; and_remove && i < count; i++)
        remove(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void enter_directory(void)
{
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
}

static void remove_directory(void)
{
    count_files(true);
    rmdir(directory);
}

__attribute__((constructor)) static void add_fixture(void)
{
    tcase_add_checked_fixture(unit_case(), enter_directory, remove_directory);
}

static void put(const char *path, const char *content)
{
    FILE *stream = fopen(path, "w");
    ck_assert(stream && fputs(content, stream) >= 0 && fclose(stream) == 0);
}

static void assert_holds(const char *path, const char *content)
{
    char word[64] = "";
    FILE *stream = fopen(path, "r");
    ck_assert(stream && fscanf(stream, "%63s", word) == 1 && fclose(stream) == 0);
    ck_assert_str_eq(word, content);
}

static int save(struct file *file, const char *path)
{
    if (!*file->id)
        file_start(file);
    return file_replace(file, path, file->id, strlen(file->id));
}

static void *save_often(void *file)
{
    int error = 0;
    for (int i = 0; i < 10; i++)
        error |= save(file, "r.json");
    return error ? file : NULL;
}

TEST_LOOP(writers_with_one_process_id_race_and_each_gets_a_file, 4)
{
    enum { WRITERS = 12 };
    static struct file files[WRITERS];
    pthread_t threads[WRITERS];
    no_links = _i & 1;
    if (_i & 2)
        put("r.json", ""); /* as mktemp leaves it */

    for (int i = 0; i < WRITERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, save_often, &files[i]), 0);
    int plain = 0;
    for (int i = 0; i < WRITERS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        ck_assert_ptr_null(failed);
        plain += strcmp(files[i].path, "r.json") == 0;
    }
    for (int i = 0; i < WRITERS; i++)
        assert_holds(files[i].path, files[i].id);
    ck_assert_int_eq(plain, 1);
    ck_assert_uint_eq(count_files(false), WRITERS);
}

TEST(a_file_or_a_link_that_was_there_is_left_alone)
{
    struct file first = {0}, second = {0};
    put("r.json", "precious");
    put("target", "");
    ck_assert_int_eq(symlink("target", "link"), 0);

    ck_assert_int_eq(save(&first, "r.json") | save(&second, "link"), 0);
    ck_assert_str_eq(first.path, "r.1.json");
    ck_assert_str_eq(second.path, "link.1");
    assert_holds("r.json", "precious");
}

TEST(a_name_lost_to_another_writer_is_not_taken_back)
{
    struct file first = {0}, second = {0};
    ck_assert_int_eq(save(&first, "r.json"), 0);
    ck_assert_int_eq(remove("r.json"), 0);
    ck_assert_int_eq(save(&second, "r.json"), 0);
    ck_assert_int_eq(save(&first, "r.json"), 0);
    assert_holds("r.json", second.id);
    assert_holds("r.1.json", first.id);
}

TEST(what_is_not_a_file_is_refused_without_waiting_and_nothing_is_left)
{
    struct file file = {0};
    ck_assert_int_eq(mkfifo("pipe", 0600) | mkdir("directory", 0700), 0);
    ck_assert_int_eq(save(&file, "pipe"), ESPIPE);
    ck_assert_int_eq(save(&file, "directory"), EISDIR);
    ck_assert_int_eq(save(&file, "missing/r.json"), ENOENT);
    ck_assert_uint_eq(count_files(false), 2);
}

TEST(a_file_size_limit_raises_no_signal_and_keeps_the_last_report)
{
    struct file file = {0};
    struct rlimit before;
    ck_assert_int_eq(save(&file, "r.json") | getrlimit(RLIMIT_FSIZE, &before), 0);

    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    int error = save(&file, "r.json");
    setrlimit(RLIMIT_FSIZE, &before); /* check writes to a file too */
    ck_assert_int_eq(error, EFBIG);
    assert_holds("r.json", file.id);
}
