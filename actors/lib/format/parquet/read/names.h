// format/parquet/read/names.h: what parquet.thrift calls its numbers, for error messages.
#pragma once
#include "format/parquet/read/metadata.h"

// A number that has no name reads "number 12".
typedef struct {
    char text[32];
} spec_name_t;

spec_name_t name_of_encoding(parquet_encoding_t encoding);
spec_name_t name_of_codec(parquet_codec_t codec);
spec_name_t name_of_physical(int32_t physical);
spec_name_t name_of_annotation(const metadata_element_t *element);
