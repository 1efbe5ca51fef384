// format/parquet/write/page.c: frames v1 pages, and compresses those that repay it.
#include "format/parquet/write/page.h"
#include "format/parquet/write/thrift.h"

enum {
    COMPRESSED_BYTES_MIN = 64, // Snappy finds next to nothing in fewer
    RETEST_BYTES = 2 * MIB,
};

// Above the first share, Snappy is not worth its time here or in readers. Below the second it runs
// fast, and saves more in writing than it costs.
static const double USELESS_SHARE = 0.92, BARGAIN_SHARE = 0.2;

page_writer_t page_writer_make(parquet_compression_t compression)
{
    if (compression == PARQUET_UNCOMPRESSED)
        return (page_writer_t){.codec = PARQUET_CODEC_UNCOMPRESSED};
    bool is_zstd = compression == PARQUET_ZSTD;
    return (page_writer_t){.codec = is_zstd ? PARQUET_CODEC_ZSTD : PARQUET_CODEC_SNAPPY,
                           .compressor = compressor_new(is_zstd ? CODEC_ZSTD : CODEC_SNAPPY)};
}

void page_writer_free(page_writer_t *self)
{
    compressor_destroy(&self->compressor);
    buffer_free(&self->body);
    buffer_free(&self->compressed);
}

void page_writer_forget(page_writer_t *self)
{
    self->bytes_to_retest = 0;
}

static void run_snappy(page_writer_t *self, span_t bytes)
{
    self->compressed.size = 0;
    compressor_run(self->compressor, bytes, &self->compressed);
    self->share = (double)self->compressed.size / (double)bytes.size;
    self->bytes_to_retest = RETEST_BYTES;
}

size_t page_writer_try_snappy(page_writer_t *self)
{
    run_snappy(self, buffer_span(&self->body));
    self->body.size = 0;
    return self->compressed.size;
}

static bool needs_snappy(page_writer_t *self, span_t body)
{
    if (body.size < COMPRESSED_BYTES_MIN)
        return false;
    if (self->bytes_to_retest > body.size)
        self->bytes_to_retest -= body.size;
    else if (body.size <= PAGE_SAMPLE_BYTES)
        return true;
    else
        run_snappy(self,
                   (span_t){body.data + (body.size - PAGE_SAMPLE_BYTES) / 2, PAGE_SAMPLE_BYTES});

    if (self->share > USELESS_SHARE)
        return false;
    double saving = (1 - self->share) * (double)body.size;
    if (self->share < BARGAIN_SHARE || saving > self->credit_bytes)
        return true;
    self->credit_bytes -= saving;
    return false;
}

// What makes a Snappy block of the bytes that follow it: their size, and the tag of one literal.
static void put_literal_head(buffer_t *out, size_t size_bytes)
{
    enum { INLINE_SIZE_MAX = 60, FOUR_BYTE_SIZE = 63 };
    put_varint(out, size_bytes);
    uint32_t last = (uint32_t)size_bytes - 1;
    if (size_bytes > INLINE_SIZE_MAX) {
        buffer_append_byte(out, (char)(FOUR_BYTE_SIZE << 2));
        buffer_append(out, &last, sizeof last);
    } else if (size_bytes > 0) {
        buffer_append_byte(out, (char)(last << 2));
    }
}

// The page is stored as `compressed` and then the bytes that this returns.
static span_t compress(page_writer_t *self, span_t body)
{
    if (self->codec == PARQUET_CODEC_SNAPPY && needs_snappy(self, body)) {
        run_snappy(self, body);
        return (span_t){0};
    }
    self->compressed.size = 0;
    if (self->codec == PARQUET_CODEC_ZSTD) {
        compressor_run(self->compressor, body, &self->compressed);
        return (span_t){0};
    }
    if (self->codec == PARQUET_CODEC_SNAPPY)
        put_literal_head(&self->compressed, body.size);
    return body;
}

size_t page_writer_flush(page_writer_t *self, parquet_page_type_t type, parquet_encoding_t encoding,
                         size_t entry_count, buffer_t *out)
{
    span_t body = buffer_span(&self->body), verbatim = compress(self, body);
    size_t start = out->size;
    thrift_out_t header = {.out = out};
    thrift_put_i32(&header, 1, type);
    thrift_put_i32(&header, 2, (int64_t)body.size);
    thrift_put_i32(&header, 3, (int64_t)(self->compressed.size + verbatim.size));
    thrift_out_t details = thrift_put_struct(&header, type == PARQUET_PAGE_DATA ? 5 : 7);
    thrift_put_i32(&details, 1, (int64_t)entry_count);
    thrift_put_i32(&details, 2, encoding);
    if (type == PARQUET_PAGE_DATA) {
        thrift_put_i32(&details, 3, PARQUET_ENCODING_RLE); // of the definition levels
        thrift_put_i32(&details, 4, PARQUET_ENCODING_RLE); // of the repetition levels
    }
    thrift_put_stop(&details);
    thrift_put_stop(&header);
    size_t header_bytes = out->size - start;

    buffer_append(out, self->compressed.data, self->compressed.size);
    buffer_append(out, verbatim.data, verbatim.size);
    self->body.size = 0;
    return header_bytes + body.size;
}
