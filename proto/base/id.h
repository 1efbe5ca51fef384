// base/id.h: unique ids.
#pragma once

typedef struct {
    char text[37];
} id_text_t;

// A random UUID, in lower case.
id_text_t id_new(void);
