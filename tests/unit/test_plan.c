// tests/unit/test_plan.c: the values in a plan. tests/e2e/test_pipeline_file.py has the errors.
#include "unit.h"

#include "base/cpu.h"
#include "plan/plan.h"

#include <unistd.h>

static char folder[] = "/tmp/weir-plan-XXXXXX";
static char *pipeline_path, *note_path;

static const option_t options[] = {
    {"path", OPTION_PATH, .required = true, .help = "Where."},
    {"note", OPTION_TEXT, .alias = "remark"},
    {"tags", OPTION_NAMES, .fallback = "a, b"},
    {"extras", OPTION_MAP, .required = false},
    {0},
};

static bool resolve(const plan_t *plan, plan_actor_t *actor, arena_t *arena, const char **option,
                    err_t *err)
{
    (void)plan, (void)option, (void)err;
    actor->location = document_text(actor->options, "path");
    if (actor->kind->role == PLAN_SOURCE)
        actor->schema = type_struct(arena, &(field_t){"a", type_simple(TYPE_INT), true}, 1);
    return true;
}

static const plan_kind_t source_kind = {PLAN_SOURCE, "In", "json", options, .resolve = resolve};
static const plan_kind_t sink_kind = {PLAN_SINK, "Out", "delta", options, .resolve = resolve};
static const plan_kind_t *const kinds[] = {&source_kind, &sink_kind, NULL};

#define SOURCE(more) "sources: {in: {format: json, path: in, schema: a INT, " more "}}\n"
#define SINK(more) "sinks: {out: {from: in, path: out, " more "}}\n"

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static plan_t *try_load(const char *text, bool available_now, err_t *err)
{
    write_file(pipeline_path, text);
    return plan_load(&(plan_request_t){pipeline_path, kinds, .available_now = available_now}, err);
}

static plan_t *load(const char *text, bool available_now)
{
    err_t err;
    plan_t *plan = try_load(text, available_now, &err);
    if (!plan)
        fail_msg("%s", err.text);
    return plan;
}

static void assert_in_folder(const char *path, const char *rest)
{
    size_t size = (size_t)(strrchr(pipeline_path, '/') - pipeline_path);
    assert_memory_equal(path, pipeline_path, size);
    assert_string_equal(path + size, rest);
}

static void assert_option(const plan_actor_t *actor, const char *name, const char *expected)
{
    char *text = json_dumps(json_object_get(actor->options, name), JSON_ENCODE_ANY | JSON_COMPACT);
    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

static void a_short_file_gets_the_defaults_with_sources_first(void **state)
{
    (void)state;
    plan_t *plan = load(SINK("") SOURCE(""), false);
    assert_string_equal(plan->name, "orders.v2");
    assert_in_folder(plan->warehouse, "/tables");
    const plan_actor_t *source = &plan->actors[0], *sink = plan_find_actor(plan, "out");
    assert_in_folder(source->checkpoint, "/checkpoints/orders.v2/in");
    assert_ptr_equal(sink->inputs[0], source);
    assert_ptr_equal(source->consumers[0], sink);
    assert_string_equal(sink->format, "delta");
    assert_int_equal(sink->threads, cpu_count());
    assert_int_equal(sink->memory_bytes, 256 * MIB);
    assert_int_equal(sink->restart.max_restarts, 10);
    assert_int_equal(sink->restart.heartbeat_timeout_ms, 30000);
    assert_int_equal(sink->restart.stall_timeout_ms, 600000);
    assert_option(sink, "tags", "[\"a\",\"b\"]");
    plan_destroy(&plan);
}

static void options_arrive_under_their_own_names(void **state)
{
    (void)state;
    plan_t *plan =
        load("TIMEZONE: '+05:30'\n"
             "x-first: &first {cloudfiles.REMARK: 007, threads: 3, memory: 1g}\n"
             "x-second: &second {threads: 4, restart: {maxrestarts: 0}}\n"
             "sources:\n"
             "  in:\n"
             "    <<: [*first, *second]\n"
             "    Memory: 32m\n"
             "    format: cloudFiles\n"
             "    path: file:///a/./b//../c/\n"
             "    options: {cloudFiles.format: JSON, schema: a INT, tags: [null]}\n" SINK(
                 "extras: {Key: true}"),
             false);
    const plan_actor_t *source = &plan->actors[0];
    assert_string_equal(source->format, "json");
    assert_string_equal(source->location, "/a/c");
    assert_option(source, "note", "\"007\"");
    assert_option(source, "tags", "[\"null\"]");
    assert_option(source, "timeZone", "\"+05:30\"");
    assert_option(&plan->actors[1], "extras", "{\"Key\":\"true\"}");
    assert_int_equal(source->threads, 3);
    assert_int_equal(source->memory_bytes, 32 * MIB);
    assert_int_equal(source->restart.max_restarts, 0);
    plan_destroy(&plan);
}

static void the_nearest_trigger_wins_but_for_the_flag(void **state)
{
    (void)state;
    enum { NOW = -1 };
    const struct {
        const char *text;
        bool flag;
        int64_t expected_ms[2];
    } cases[] = {
        {SOURCE("") SINK(""), false, {0, 0}},
        {"trigger: 2s\n" SOURCE("") SINK(""), false, {2000, 2000}},
        {"trigger: 2s\n" SOURCE("trigger: 0 seconds") SINK(""), false, {0, 0}},
        {"trigger: 2s\n" SOURCE("") SINK("trigger: {availableNow: True}"), false, {NOW, NOW}},
        {SOURCE("trigger: once") SINK("trigger: {processingTime: 1m}"), false, {NOW, 60000}},
        {SOURCE("trigger: 1s") SINK("trigger: 5s"), true, {NOW, NOW}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        plan_t *plan = load(cases[i].text, cases[i].flag);
        for (size_t j = 0; j < 2; j++) {
            int64_t expected_ms = cases[i].expected_ms[j];
            assert_int_equal(plan->actors[j].trigger.kind, expected_ms == NOW
                                                               ? TRIGGER_AVAILABLE_NOW
                                                           : expected_ms ? TRIGGER_INTERVAL
                                                                         : TRIGGER_ON_ARRIVAL);
            assert_int_equal(plan->actors[j].trigger.interval_ms, MAX_OF(expected_ms, 0));
        }
        assert_int_equal(plan->available_now, cases[i].expected_ms[0] == NOW);
        plan_destroy(&plan);
    }
}

static void what_is_filled_in_is_not_read_as_yaml_or_filled_again(void **state)
{
    (void)state;
    setenv("WEIR_TEST_SET", "a: ${env:HOME} #", 1);
    setenv("WEIR_TEST_EMPTY", "", 1);
    plan_t *plan = load(
        SOURCE("note: "
               "'${env:WEIR_TEST_SET}|${env:WEIR_TEST_EMPTY}|${env:WEIR_TEST_EMPTY:-b:-c}|$${x}$'")
            SINK(""),
        false);
    assert_option(&plan->actors[0], "note", "\"a: ${env:HOME} #||b:-c|${x}$\"");
    plan_destroy(&plan);
}

static void a_frozen_plan_outlives_its_files(void **state)
{
    (void)state;
    write_file(note_path, "\xEF\xBB\xBF"
                          "first\r\n");
    plan_t *plan = load(SOURCE("note: '${file:note.txt}'") SINK(""), true);
    buffer_t frozen = {0};
    plan_freeze(plan, &frozen);
    plan_destroy(&plan);
    write_file(note_path, "second");
    unlink(pipeline_path);

    err_t err;
    plan = plan_thaw(buffer_span(&frozen), kinds, &err);
    buffer_free(&frozen);
    assert_non_null(plan);
    assert_true(plan->available_now);
    assert_in_folder(plan->actors[0].location, "/in");
    assert_option(&plan->actors[0], "note", "\"first\"");
    plan_destroy(&plan);
}

static void any_damaged_file_gives_a_plan_or_a_line(void **state)
{
    (void)state;
    static const char whole[] =
        "name: x\ntrigger: {processingTime: 1s}\nx-a: &a {threads: 2}\n"
        "sources:\n  in:\n    <<: *a\n    format: json\n    path: in\n"
        "    schema: ${env:WEIR_TEST_UNSET:-a INT}\n    options: {tags: [b]}\n"
        "sinks:\n  out:\n    from: [in]\n    path: out\n"
        "    restart: {maxRestarts: 1}\n    extras:\n      k: \"v\"\n";
    static const char symbols[] = "\n\n  \t:-,{}[]&*!|>'\"#$?\\a0\xff";
    uint64_t random = unit_seed();
    size_t loaded = 0;
    for (int round = 0; round < 3000; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        for (uint32_t edits = 1 + unit_below(&random, 3); edits > 0; edits--) {
            char *at = text + unit_below(&random, (uint32_t)strlen(text));
            size_t cut = MIN_OF(strlen(at), 8);
            if (unit_below(&random, 2))
                *at = symbols[unit_below(&random, sizeof symbols - 1)];
            else
                memmove(at, at + cut, strlen(at + cut) + 1);
        }
        err_t err;
        plan_t *plan = try_load(text, false, &err);
        loaded += plan != NULL;
        size_t size = strlen(pipeline_path);
        if (!plan && (err.kind != ERR_CONFIG || strncmp(err.text, pipeline_path, size) != 0 ||
                      strtol(err.text + size + 1, NULL, 10) < 1))
            fail_msg("%s\n%s", err.text, text);
        plan_destroy(&plan);
    }
    assert_in_range(loaded, 1, 1500);
}

static int make_folder(void **state)
{
    (void)state;
    char *real = mkdtemp(folder) ? realpath(folder, NULL) : NULL;
    if (!real)
        return -1;
    pipeline_path = memory_printf("%s/orders.v2.yaml", real);
    note_path = memory_printf("%s/note.txt", real);
    free(real);
    return 0;
}

static int remove_folder(void **state)
{
    (void)state;
    unlink(pipeline_path);
    unlink(note_path);
    free(pipeline_path);
    free(note_path);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_file_gets_the_defaults_with_sources_first),
        cmocka_unit_test(options_arrive_under_their_own_names),
        cmocka_unit_test(the_nearest_trigger_wins_but_for_the_flag),
        cmocka_unit_test(what_is_filled_in_is_not_read_as_yaml_or_filled_again),
        cmocka_unit_test(a_frozen_plan_outlives_its_files),
        cmocka_unit_test(any_damaged_file_gives_a_plan_or_a_line),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
