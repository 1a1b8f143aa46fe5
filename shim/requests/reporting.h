/* Gathering every card's figures for the report. Call these with no lock held. */
#pragma once

#include <stdbool.h>

/* Writes the report, if one is wanted, from the figures last measured. */
void reporting_write(void);
void reporting_write_if_changed(void); /* for one thread only */

/* The report as a string from malloc(), from the figures last measured; NULL without memory. */
char *reporting_text(void);

/* Explains what is left to explain, and writes the report for the last time. False if a card
 * stayed locked, and so no report was written. */
bool reporting_exit(int status);

/* Explains the failures that the job has not recovered from in time. */
void reporting_review(void);

/* The same, for a job whose time to recover is over. */
void reporting_give_up(void);
