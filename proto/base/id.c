// base/id.c: unique ids.
#include "base/id.h"

#include <uuid.h>

id_text_t id_new(void)
{
    uuid_t bytes;
    uuid_generate_random(bytes);
    id_text_t id;
    uuid_unparse_lower(bytes, id.text);
    return id;
}
