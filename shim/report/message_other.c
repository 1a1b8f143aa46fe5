#include "shim/report/message_other.h"

/* CUDA numbers its versions as 1000 * major + 10 * minor. */
static void add_cuda_version(struct text *text, size_t version)
{
    text_format(text, "CUDA %zu.%zu", version / 1000, version % 1000 / 10);
}

/* cuDNN's major version counted thousands until version 9, and ten thousands since. */
static void add_cudnn_version(struct text *text, size_t version)
{
    size_t major = version < 10000 ? 1000 : 10000;
    text_format(text, " %zu.%zu.%zu", version / major, version % major / 100, version % 100);
}

static void add_versions(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct failure *failure = &draft->facts->failure;
    const struct evidence *evidence = &draft->facts->evidence;
    const char *separator = LINE;
    if (*evidence->path && failure->library != LIBRARY_NONE) {
        text_format(text, LINE "%s", library_name(failure->library));
        if (evidence->cudnn_version)
            add_cudnn_version(text, evidence->cudnn_version);
        if (evidence->cudnn_cuda_version) {
            text_add(text, " for ");
            add_cuda_version(text, evidence->cudnn_cuda_version);
        }
        text_add(text, " is ");
        text_add_printable(text, evidence->path);
        text_add(text, ".");
        separator = " ";
    }
    if (failure->driver_version > 0) {
        text_format(text, "%sThe driver supports ", separator);
        add_cuda_version(text, (size_t)failure->driver_version);
        text_add(text, ".");
    }
}

static void add_room(const struct draft *draft)
{
    const struct diagnosis *diagnosis = draft->diagnosis;
    text_add(draft->text, LINE "No allocation failed");
    if (diagnosis->total) {
        text_add(draft->text, ", and ");
        draft_card(draft);
        text_format(draft->text, " had %s of %s free", SIZE(diagnosis->room),
                    SIZE(diagnosis->total));
    }
    text_add(draft->text, ".");
}

static void add_descriptors(const struct draft *draft)
{
    struct text *text = draft->text;
    struct text why = TEXT_ON_STACK(256);
    enum convolution_rule rule = convolution_check(&draft->facts->descriptors, &why);

    text_add(text, "cuDNN rejected these descriptors:");
    convolution_format(&draft->facts->descriptors, text);
    if (rule != RULE_NONE && rule != RULE_UNKNOWN) {
        text_format(text,
                    LINE "They break the rule on %s" LINE "Fix the layer that has these shapes.",
                    why.data);
        return;
    }
    if (rule == RULE_NONE)
        text_add(text, LINE "No rule is broken: data types, channels and groups, output shape, "
                            "rank and strides all agree.");
    else
        text_format(text, LINE "The rules could not be checked: %s", why.data);
    add_versions(draft);
    text_add(text,
             LINE "Check that the framework was built for this cuDNN, or try another release.");
}

static void add_compute_mode(const struct draft *draft)
{
    struct text *text = draft->text;
    draft_card(draft);
    if (draft->diagnosis->reason == REASON_PROHIBITED) {
        text_add(text, " is in prohibited mode, in which no process may use it." LINE
                       "Ask an administrator to run `nvidia-smi -c DEFAULT`, or ");
    } else {
        text_add(text, " is in exclusive mode, and another process has it.");
        draft_neighbours(draft);
        text_add(text, LINE "Wait for that process to end, or ");
    }
    draft_other_card(draft);
    if (!draft->diagnosis->other_card)
        text_add(text, ".");
}

static void add_fault(const struct draft *draft)
{
    int sticky = draft->facts->failure.sticky_status;
    struct status status = sticky ? status_of_driver(sticky) : draft->diagnosis->status;
    text_format(draft->text,
                "An earlier kernel failed with %s, a sticky error that fails every later call." LINE
                "Run with CUDA_LAUNCH_BLOCKING=1 to find that kernel.",
                status.name);
}

static void add_mismatch(const struct draft *draft)
{
    const char *part = draft->facts->evidence.foreign_part;
    if (*part) {
        text_add(draft->text, "Its sub-library ");
        text_add_printable(draft->text, part);
        text_add(draft->text, " is from another installation.");
    } else {
        text_add(draft->text, "The code does not match the driver, the card or its own parts.");
    }
    add_versions(draft);
    text_add(draft->text, *part ? LINE "Take one of the two out of LD_LIBRARY_PATH."
                                : LINE
                              "Run `cuheadroom doctor`, which names the files that clash.");
}

static void add_kernel_cache(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct evidence *evidence = &draft->facts->evidence;
    if (evidence->cache_fault)
        text_format(text, "The driver's kernel cache %s.", evidence->cache_fault);
    else
        text_add(text, "Nothing points to a cause, but a damaged kernel cache can do this unseen.");
    add_room(draft);
    add_versions(draft);
    text_add(text, evidence->cache_fault ? LINE "To start a new cache, "
                                         : LINE "Check the libraries with `cuheadroom doctor`, and "
                                                "start a new cache: ");
    text_add(text, evidence->cache_is_chosen
                       ? "set CUDA_CACHE_PATH to an empty directory in place of "
                       : "delete ");
    text_add_printable(text, evidence->cache);
}

static void add_unexplained(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct failure *failure = &draft->facts->failure;
    text_add(text, "Nothing points to a cause.");
    add_room(draft);
    add_versions(draft);
    if (draft->diagnosis->remedy.count) {
        text_add(text, LINE "That much room is usually plenty. To be sure, set ");
        draft_settings(draft);
    } else {
        text_add(text, LINE "Check the libraries with `cuheadroom doctor`");
        if (failure->library == LIBRARY_CUDNN)
            text_format(text, ", and read cuDNN's own log with CUDNN_LOGDEST_DBG=stderr and %s",
                        failure->status < 1000 && !failure->driver_call ? "CUDNN_LOGERR_DBG=1"
                                                                        : "CUDNN_LOGLEVEL_DBG=2");
    }
    text_add(text, ".");
}

static const char *verdict(const struct diagnosis *diagnosis)
{
    if (diagnosis->cause == CAUSE_UNKNOWN)
        return "the card could not be measured, so see whether nvidia-smi shows it full. ";
    bool doubtful = diagnosis->reason == REASON_UNEXPLAINED && diagnosis->remedy.count;
    return doubtful ? "this is probably not memory. " : "this is not memory. ";
}

void message_other(const struct draft *draft)
{
    struct text *text = draft->text;
    text_add(text, verdict(draft->diagnosis));
    switch (draft->diagnosis->reason) {
    case REASON_DESCRIPTORS:
        add_descriptors(draft);
        break;
    case REASON_EXCLUSIVE:
    case REASON_PROHIBITED:
        add_compute_mode(draft);
        break;
    case REASON_CAPTURE:
        text_add(text, "A graph was being captured, and a library cannot set itself up during a "
                       "capture." LINE "Run one step before capturing, on the same thread.");
        break;
    case REASON_FORK:
        text_add(text, "CUDA was used before this process was forked, and cannot work in it." LINE
                       "Start workers with the 'spawn' method, or fork before using CUDA.");
        break;
    case REASON_FAULT:
        add_fault(draft);
        break;
    case REASON_NO_DRIVER:
        text_add(text, "No CUDA driver is loaded." LINE
                       "Check that nvidia-smi works, and that a container was given the GPU.");
        break;
    case REASON_OLD_DRIVER:
        text_add(text, "The driver is too old for this cuDNN.");
        add_versions(draft);
        text_add(text, LINE "Update the driver, or install a cuDNN that was built for its CUDA.");
        break;
    case REASON_MISMATCH:
        add_mismatch(draft);
        break;
    case REASON_HOST_MEMORY:
        text_add(text, "It was the host's RAM that ran out, not the card's." LINE
                       "Raise the job's limits: ulimit -v, and the scheduler's.");
        break;
    case REASON_KERNEL_CACHE:
        add_kernel_cache(draft);
        break;
    default:
        add_unexplained(draft);
    }
}
