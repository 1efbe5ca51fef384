// expr/text/java_regex.h: rewrites a regular expression of Java 17 as one of PCRE2.
#pragma once
#include "base/buffer.h"

enum { JAVA_REGEX_DEPTH_MAX = 100 }; // of groups and of classes

// Appends a pattern for PCRE2_UTF that matches the same text and has the same groups. Returns NULL,
// or what is wrong; some faults are left for PCRE2 to find.
MUST_USE const char *java_regex_translate(span_t pattern, buffer_t *out);

// What goes between PCRE2's brackets to match \p{name}. False if Java or PCRE2 has no such class;
// unknown scripts and properties are left for PCRE2 to find.
MUST_USE bool java_regex_property(span_t name, bool is_unicode, bool ignores_case, buffer_t *out);
