/* Using NVIDIA's libraries as a framework does. A failure stops the job, naming call and status.
 * Handles and plans are kept for the life of the process. */
#pragma once

#include "tests/jobs/common/job.h"
#include "tests/sim/libs/api.h"

cudnnHandle_t libraries_cudnn(void);
cublasHandle_t libraries_cublas(void);

/* A handle of "cudnn", "cublas", "cublaslt", "cusolver", "cusparse" or "curand". */
void *libraries_handle(const char *library);

/* Small computations, waited for. `scratch` has this many bytes that the card can reach. */
#define LIBRARIES_SCRATCH (64 * KIB)
void libraries_convolve(cudnnHandle_t handle, void *scratch);
void libraries_multiply(cublasHandle_t handle, void *scratch);

/* Has cuDNN try its algorithms, for which it allocates tensors and a workspace by itself. */
void libraries_find_algorithm(cudnnHandle_t handle);

/* A cuFFT plan over `size` bytes of data, which takes a work area of about that size. */
void libraries_plan_fft(size_t size);

/* An NCCL communicator of one rank, on the current card. */
ncclComm_t libraries_nccl(void);

/* Queues an all-reduce of `size` bytes. */
void libraries_all_reduce(ncclComm_t communicator, const void *from, void *to, size_t size,
                          CUstream stream);
