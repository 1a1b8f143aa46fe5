#include "tests/frameworks/stack/extra.h"

cusparseStatus_t cusparseGetProperty(libraryPropertyType type, int *value)
{
    *value = version_part(type, CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH);
    return CUSPARSE_STATUS_SUCCESS;
}
