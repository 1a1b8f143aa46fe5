#pragma once

/* Prints the cards that CUDA would show a job in this environment, in CUDA's order. It makes no
 * context. Returns the exit status. */
int cards_print(void);
