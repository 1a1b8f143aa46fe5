/* A card and a convolution to tell about. Each test changes what it is about. */
#pragma once

#include <string.h>

#include "shim/base/size.h"
#include "shim/report/convolution.h"
#include "shim/report/failure.h"

/* cuDNN 9's statuses. */
enum { BAD_PARAM = 2000, NOT_SUPPORTED = 3000, INTERNAL_ERROR = 4000 };

/* Of 16 GiB: a context of 300 MiB, cuBLAS with 100 MiB, 48 MiB free, and the job with the rest.
 * The job has asked how much memory there is. */
struct snapshot figures_full_card(void);

/* cudnnCreate has failed on that card, after an allocation of 80 MiB did. */
struct failure figures_failure(void);

/* The job has 10 GiB of that card and is refused `bytes`, for the last time. 5.5 GiB is free, of
 * which the reserve keeps 1 GiB. */
struct failure figures_refusal(uint64_t bytes);

/* A valid one that a real job reported as rejected: (32,300,882,1) by (300,300,3,1). */
struct convolution figures_convolution(void);

#define assert_says(text, words) \
    ck_assert_msg(strstr(text, words), "no \"%s\" in:\n%s", words, text)
#define assert_omits(text, words) ck_assert_msg(!strstr(text, words), "\"%s\" in:\n%s", words, text)
