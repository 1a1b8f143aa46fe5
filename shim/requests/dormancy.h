/* CUHEADROOM_IDLE: a process that has launched nothing for a while gives back what it only keeps.
 */
#pragma once

/* For the background thread, once in each round. */
void dormancy_look(void);
