/*
 * Graphs: captured work, replayed in the order of its capture. Memory that is both allocated and
 * freed in a capture is taken then, and kept until the graph and all its instances are gone.
 */
#include "tests/sim/driver/capture.h"

#include <stdlib.h>
#include <utlist.h>

struct CUgraphNode_st {
    struct work work;
    CUgraphNode prev, next;
};

struct body {
    CUgraphNode nodes;
    unsigned references;
};

/* An instance is the same struct with another type. */
struct CUgraph_st {
    struct object object;
    struct body *body;
};

static void end_graph(void *object)
{
    struct body *body = ((CUgraph)object)->body;
    if (--body->references)
        return;
    CUgraphNode node, next;
    DL_FOREACH_SAFE(body->nodes, node, next) {
        if (node->work.kind == WORK_FREE)
            work_run(NULL, &node->work);
        free(node);
    }
    free(body);
}

static CUgraph attach(CUgraph graph, struct body *body)
{
    graph->object.end = end_graph;
    graph->body = body;
    body->references++;
    return graph;
}

CUgraph graph_new(void)
{
    CUgraph graph = object_new(OBJECT_GRAPH, sizeof *graph, NULL, 0);
    return attach(graph, sim_alloc(sizeof(struct body)));
}

void graph_append(CUgraph graph, const struct work *work)
{
    CUgraphNode node = sim_alloc(sizeof *node);
    node->work = *work;
    DL_APPEND(graph->body->nodes, node);
}

static CUresult check(const void *handle, enum object_type type)
{
    return object_check(handle, type) == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER(cuGraphCreate, NEEDS_LOCK);
    REQUIRE(graph && !flags);
    *graph = graph_new();
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(cuGraphDestroy, NEEDS_LOCK);
    TRY(check(graph, OBJECT_GRAPH));
    object_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER(cuGraphGetNodes, NEEDS_LOCK);
    TRY(check(graph, OBJECT_GRAPH));
    REQUIRE(count);
    size_t found = 0;
    for (CUgraphNode node = graph->body->nodes; node && (!nodes || found < *count); found++) {
        if (nodes)
            nodes[found] = node;
        node = node->next;
    }
    *count = found;
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUcontext context, CUgraphExec *result, CUgraph graph)
{
    TRY(check(graph, OBJECT_GRAPH));
    REQUIRE(result);
    CUgraph instance = object_new(OBJECT_GRAPH_EXEC, sizeof *instance, context, config.graph);
    if (!instance)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *result = (CUgraphExec)attach(instance, graph->body);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *instance, CUgraph graph, CUgraphNode *culprit,
                               char *log, size_t log_size)
{
    ENTER(cuGraphInstantiate_v2, NEEDS_CONTEXT);
    if (culprit)
        *culprit = NULL;
    if (log && log_size)
        *log = '\0';
    return instantiate(call.context, instance, graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph graph, unsigned long long flags)
{
    ENTER(cuGraphInstantiateWithFlags, NEEDS_CONTEXT);
    REQUIRE(flags < 2ULL * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    return instantiate(call.context, instance, graph);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *instance, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    ENTER(cuGraphInstantiateWithParams, NEEDS_CONTEXT);
    REQUIRE(parameters);
    CUresult status = instantiate(call.context, instance, graph);
    parameters->hErrNode_out = NULL;
    parameters->result_out = status ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return status;
}

CUresult cuGraphExecDestroy(CUgraphExec instance)
{
    ENTER(cuGraphExecDestroy, NEEDS_LOCK);
    TRY(check(instance, OBJECT_GRAPH_EXEC));
    object_destroy(instance);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec instance, CUstream stream)
{
    ENTER(cuGraphUpload, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    return check(instance, OBJECT_GRAPH_EXEC);
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream)
{
    ENTER(cuGraphLaunch, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    TRY(check(instance, OBJECT_GRAPH_EXEC));
    for (CUgraphNode node = ((CUgraph)instance)->body->nodes; node; node = node->next)
        if (node->work.kind != WORK_FREE)
            work_submit(stream, &node->work);
    return CUDA_SUCCESS;
}
