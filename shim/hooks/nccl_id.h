/* ncclUniqueId. It is passed by value, so no pointer can stand for it in the table of hooks. */
#pragma once

struct nccl_id {
    char bytes[128];
};
