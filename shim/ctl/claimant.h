#pragma once

/* Queues and claims for the process that started this one, which is about to become the job:
 *
 *     cuheadroom-ctl claim COMMAND UUID=BYTES...
 *
 * It returns at once, and leaves a process of its own to do that, since the job must find no child
 * that it did not make. That process prints a line of JSON at each try: {"ahead": N} while it
 * queues, and last {"card": INDEX, "claim": HEX}, {"card": null, "behind": N} or {"problem": TEXT}.
 * The end of its input says that the job has started. It then keeps the claim until the job has
 * taken the room or ended.
 */
int claimant_start(int argc, char **argv);
