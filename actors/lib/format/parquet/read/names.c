// format/parquet/read/names.c: what parquet.thrift calls its numbers.
#include "format/parquet/read/names.h"

#include <stdio.h>

static spec_name_t look_up(const char *const *names, size_t count, int number)
{
    spec_name_t name;
    if ((size_t)number < count && names[number])
        snprintf(name.text, sizeof name.text, "%s", names[number]);
    else
        snprintf(name.text, sizeof name.text, "number %d", number);
    return name;
}

spec_name_t name_of_encoding(parquet_encoding_t encoding)
{
    static const char *const names[] = {"PLAIN",
                                        NULL,
                                        "PLAIN_DICTIONARY",
                                        "RLE",
                                        "BIT_PACKED",
                                        "DELTA_BINARY_PACKED",
                                        "DELTA_LENGTH_BYTE_ARRAY",
                                        "DELTA_BYTE_ARRAY",
                                        "RLE_DICTIONARY",
                                        "BYTE_STREAM_SPLIT"};
    return look_up(names, COUNT_OF(names), (int)encoding);
}

spec_name_t name_of_codec(parquet_codec_t codec)
{
    static const char *const names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
                                        "BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};
    return look_up(names, COUNT_OF(names), (int)codec);
}

spec_name_t name_of_physical(int32_t physical)
{
    static const char *const names[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                        "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"};
    return look_up(names, COUNT_OF(names), physical);
}

spec_name_t name_of_annotation(const metadata_element_t *element)
{
    static const char *const logical[] = {NULL,      "STRING",  "MAP",      "LIST",      "ENUM",
                                          "DECIMAL", "DATE",    "TIME",     "TIMESTAMP", NULL,
                                          "INTEGER", "UNKNOWN", "JSON",     "BSON",      "UUID",
                                          "FLOAT16", "VARIANT", "GEOMETRY", "GEOGRAPHY"};
    static const char *const converted[] = {[PARQUET_CONVERTED_INTERVAL] = "INTERVAL"};
    return element->logical != PARQUET_LOGICAL_NONE
               ? look_up(logical, COUNT_OF(logical), (int)element->logical)
               : look_up(converted, COUNT_OF(converted), element->converted);
}
