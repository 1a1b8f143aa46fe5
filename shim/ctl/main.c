/* cuheadroom-ctl gives the cuheadroom command what only the library knows, as JSON on stdout.
 * The two are installed together, so this is no public interface.
 * A copy of it is also the command's front door: see launch.h. */
#include "shim/base/settings.h"
#include "shim/ctl/cards.h"
#include "shim/ctl/census.h"
#include "shim/ctl/claimant.h"
#include "shim/ctl/describe.h"
#include "shim/ctl/launch.h"
#include "shim/ctl/notices.h"
#include "shim/ctl/ps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    launch_if_command(argv);

    const char *request = argc >= 2 ? argv[1] : "";
    int status = 0;
    if (strcmp(request, "settings") == 0) {
        describe_settings(environ, NULL);
    } else if (argc == 4 && strcmp(argv[1], "card-settings") == 0) {
        describe_settings(environ, &(struct card_identity){argv[2], strtoull(argv[3], NULL, 10)});
    } else if (strcmp(request, "ps") == 0) {
        status = ps_print(settings()->state);
    } else if (strcmp(request, "notices") == 0) {
        status = notices_print(settings()->state);
    } else if (strcmp(request, "census") == 0) {
        status = census_print(argc - 2, argv + 2);
    } else if (strcmp(request, "cards") == 0) {
        status = cards_print();
    } else if (strcmp(request, "claim") == 0 && argc > 3) {
        status = claimant_start(argc - 2, argv + 2);
    } else {
        fputs("cuheadroom-ctl is part of the cuheadroom command: see `cuheadroom --help`\n",
              stderr);
        return 2;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("cuheadroom-ctl: cannot write");
        return 1;
    }
    return status;
}
