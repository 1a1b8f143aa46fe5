/*
 * competitor SEED: makes its context and waits for a line. Then it takes and frees large blocks at
 * random. It answers each further line with "alive", and at the end of its input prints how many
 * blocks it was granted and refused.
 */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/process.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_GRANULES = 1024, LONGEST_HOLD_MS = 100 };

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    unsigned seed = (unsigned)strtoul(argv[1], NULL, 10);
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    card_use(0);
    card_shown();
    process_pause();

    unsigned granted = 0;
    unsigned refused = 0;
    struct pollfd input = {.fd = fileno(stdin), .events = POLLIN};
    for (bool ended = false; !ended;) {
        void *block = memory_try((size_t)(1 + rand_r(&seed) % MOST_GRANULES) * MEMORY_GRANULE);
        ++*(block ? &granted : &refused);
        bool spoken_to = poll(&input, 1, rand_r(&seed) % LONGEST_HOLD_MS) > 0;
        RUNTIME(cudaFree, block);
        if (spoken_to) {
            ended = getchar() == EOF;
            puts("alive");
        }
    }
    printf("granted=%u refused=%u\n", granted, refused);
    return 0;
}
