/* forker LIBRARY NAME: forks again and again while other threads look NAME up in LIBRARY. Each
 * child uses the loader too, and so hangs on any lock that was held at the fork. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 3,
    FORKS = 30,
    HUNG_SECONDS = 60, /* far more than a busy machine needs */
};

static void *library;
static const char *name;
static atomic_bool finished;
static atomic_int looking;

static bool look_up(void)
{
    return dlsym(library, name) && dlsym(RTLD_DEFAULT, "puts");
}

static void *keep_looking(void *unused)
{
    look_up();
    looking++;
    while (!finished)
        look_up();
    return unused;
}

static bool child_succeeds(void)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(HUNG_SECONDS);
        /* Loading a library takes the loader's second lock, which a look-up does not. */
        _exit(look_up() && dlopen("libresolv.so.2", RTLD_LAZY) ? 0 : 1);
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        fprintf(stderr, "a child %s\n", WIFSIGNALED(status) ? "hung or crashed" : "failed");
    return status == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !(library = dlopen(argv[1], RTLD_NOW)))
        return 2;
    name = argv[2];

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, keep_looking, NULL) != 0)
            return 2;
    while (looking < THREADS)
        usleep(1000);
    int forks = 0;
    while (forks < FORKS && child_succeeds())
        forks++;
    finished = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return forks != FORKS;
}
