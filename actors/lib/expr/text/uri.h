// expr/text/uri.h: splits a URI as java.net.URI does: by RFC 2396, with IPv6 and with any script.
#pragma once
#include "base/base.h"

// Parts of the text, not decoded. One that is absent has no `data`.
typedef struct {
    span_t scheme, authority, user, host, path, query, fragment;
} uri_parts_t;

// False if `text` is malformed.
MUST_USE bool uri_split(span_t text, uri_parts_t *parts);
