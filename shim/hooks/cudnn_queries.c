/* Hooks on cuDNN's workspace queries, where bad descriptors are first noticed, and where a
 * framework learns the size that it will ask for next. */
#include "shim/hooks/cudnn_describe.h"
#include "shim/hooks/kinds.h"

typedef int query_function(void *, void *, void *, void *, void *, int, size_t *);

/* Where the input, the filter and the output are among the four descriptors of a query. The
 * convolution is always the third. */
struct order {
    int input, filter, output;
};

static void note_workspace(size_t size)
{
    this_thread.probes.workspace = max(this_thread.probes.workspace, size);
}

static int query(query_function *real, const struct call *call, struct order order, void *handle,
                 void *const given[4], int algorithm, size_t *size)
{
    struct origin origin = origin_of_library_call(call);
    library_call_begin(&origin);
    int status = real(handle, given[0], given[1], given[2], given[3], algorithm, size);
    if (status == 0) {
        explain_query_succeeded();
        note_workspace(size ? *size : 0);
    } else if (explain_is_bad_param(status)) {
        struct convolution descriptors = cudnn_describe(
            call->real, given[order.input], given[order.filter], given[2], given[order.output]);
        failure_of_query(&origin, status, &descriptors);
    } else {
        failure_of_query(&origin, status, NULL);
    }
    library_call_end();
    return status;
}

#define QUERY(name, input, filter, output)                                                  \
    int name(query_function *real, const struct call *call, void *handle, void *a, void *b, \
             void *c, void *d, int algorithm, size_t *size)                                 \
    {                                                                                       \
        return query(real, call, (struct order){input, filter, output}, handle,             \
                     (void *[]){a, b, c, d}, algorithm, size);                              \
    }

QUERY(on_forward_query, 0, 1, 3)
QUERY(on_backward_data_query, 3, 0, 1)
QUERY(on_backward_filter_query, 0, 3, 1)

int on_backend_attribute(int (*real)(void *, int, int, int64_t, int64_t *, void *),
                         const struct call *call, void *descriptor, int name, int type,
                         int64_t room, int64_t *count, void *values)
{
    (void)call;
    enum { ATTR_EXECUTION_PLAN_WORKSPACE_SIZE = 402, TYPE_INT64 = 3 };
    int status = real(descriptor, name, type, room, count, values);
    if (status == 0 && name == ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && type == TYPE_INT64 &&
        room > 0 && values)
        note_workspace((size_t) * (const int64_t *)values);
    return status;
}
