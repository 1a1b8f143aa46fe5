/* Prints all that a preloaded library could have changed in a process, at the start and again
 * after the look-ups, fork and dlclose that any program may make. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int entries(const char *path)
{
    int count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return -1;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static void print_signals(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            printf("signal %d: %s\n", number, action.sa_handler == SIG_IGN ? "ignored" : "handled");
        if (sigismember(&blocked, number) == 1)
            printf("signal %d: blocked\n", number);
    }
}

static void print_state(void)
{
    printf("threads: %d\n", entries("/proc/self/task"));
    printf("descriptors: %d\n", entries("/proc/self/fd"));
    mode_t mask = umask(0);
    umask(mask);
    printf("umask: %o\n", mask);
    printf("locale: %s\n", setlocale(LC_ALL, NULL));
    printf("driver loaded: %d\n", dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);
    print_signals();
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            puts(*variable);
    fflush(stdout);
}

int main(void)
{
    printf("errno: %d\n", errno);
    print_state();

    /* MPI and profilers probe for CUDA like this in every process. */
    void *library = dlopen("libm.so.6", RTLD_NOW);
    if (!library || dlsym(library, "cuMemAlloc_v2") || dlsym(RTLD_DEFAULT, "cudaMalloc"))
        return 1;
    dlclose(library);
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    print_state();
    return child < 0;
}
