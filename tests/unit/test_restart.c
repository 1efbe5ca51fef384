// tests/unit/test_restart.c: the restart policy.
#include "unit.h"

#include "supervisor/restart.h"

static restart_t started(uint32_t max_restarts)
{
    restart_t policy = {
        .max_restarts = max_restarts, .heartbeat_timeout_ms = 2000, .stall_timeout_ms = 600000};
    restart_on_start(&policy, 0);
    return policy;
}

static void delays_double_to_a_ceiling_until_the_budget_is_spent(void **state)
{
    (void)state;
    restart_t policy = started(100);
    const int64_t first[] = {0, 25, 50, 100, 200, 400, 800, 1600, 3200};
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(restart_on_death(&policy), i < COUNT_OF(first) ? first[i] : 5000);
    assert_int_equal(restart_on_death(&policy), RESTART_GIVE_UP);
    policy = started(0);
    assert_int_equal(restart_on_death(&policy), RESTART_GIVE_UP);
}

static void a_batch_renews_the_budget_and_a_bare_heartbeat_does_not(void **state)
{
    (void)state;
    restart_t policy = started(1);
    assert_int_equal(restart_on_death(&policy), 0);
    restart_on_start(&policy, 10);
    restart_on_heartbeat(&policy, 20, 1, 0);
    assert_int_equal(restart_on_death(&policy), 0);
    restart_on_start(&policy, 30);
    restart_on_heartbeat(&policy, 30 + RESTART_HEALTHY_MS - 1, 0, 0);
    assert_int_equal(restart_on_death(&policy), RESTART_GIVE_UP);
}

static void a_healthy_minute_renews_the_budget_and_a_stalled_one_does_not(void **state)
{
    (void)state;
    restart_t policy = started(1);
    assert_int_equal(restart_on_death(&policy), 0);
    restart_on_start(&policy, 0);
    restart_on_heartbeat(&policy, RESTART_HEALTHY_MS, 0, 0);
    assert_int_equal(restart_on_death(&policy), 0);
    restart_on_start(&policy, 0);
    for (int64_t now_ms = 1000; now_ms <= 601000; now_ms += 1000) {
        assert_int_equal(restart_health(&policy, now_ms), HEALTH_FINE);
        restart_on_heartbeat(&policy, now_ms, 0, now_ms - 1000);
    }
    assert_int_equal(restart_health(&policy, 601000), HEALTH_STALLED);
    assert_int_equal(restart_on_death(&policy), RESTART_GIVE_UP);
}

static void silence_counts_from_the_last_heartbeat(void **state)
{
    (void)state;
    restart_t policy = started(1);
    assert_int_equal(restart_health(&policy, 2000), HEALTH_SILENT);
    restart_on_heartbeat(&policy, 1500, 0, 0);
    assert_int_equal(restart_health(&policy, 3499), HEALTH_FINE);
    assert_int_equal(restart_health(&policy, 3500), HEALTH_SILENT);
}

// The actor beats once in each second that it runs, and may take a pause for a stall.
static void no_pause_of_the_machine_makes_a_healthy_actor_look_hung(void **state)
{
    (void)state;
    uint64_t random = unit_seed();
    restart_t policy = started(1);
    awake_clock_t clock = {0};
    int64_t steady_ms = 0;
    for (int beat = 0; beat < 10000; beat++) {
        int64_t pause_ms = unit_below(&random, 4) == 0 ? unit_below(&random, 86400000) : 0;
        const int64_t steps_ms[] = {pause_ms, RESTART_TICK_MS, RESTART_TICK_MS};
        for (size_t i = 0; i < COUNT_OF(steps_ms); i++) {
            awake_clock_advance(&clock, steady_ms += steps_ms[i]);
            assert_int_equal(restart_health(&policy, clock.now_ms), HEALTH_FINE);
        }
        restart_on_heartbeat(&policy, clock.now_ms, 0, pause_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delays_double_to_a_ceiling_until_the_budget_is_spent),
        cmocka_unit_test(a_batch_renews_the_budget_and_a_bare_heartbeat_does_not),
        cmocka_unit_test(a_healthy_minute_renews_the_budget_and_a_stalled_one_does_not),
        cmocka_unit_test(silence_counts_from_the_last_heartbeat),
        cmocka_unit_test(no_pause_of_the_machine_makes_a_healthy_actor_look_hung),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
