// supervisor/supervisor.c: the loop that carries signals and messages to the children.
#include "supervisor/supervisor.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/log.h"
#include "runtime/control.h"
#include "supervisor/progress.h"
#include "supervisor/spawn.h"

#include <sys/signalfd.h>

// timeout(1) and some launchers send one signal twice: to the process, then to its group.
enum { SAME_SIGNAL_MS = 100 };

typedef struct {
    const plan_t *plan;
    bool fail_fast;
    child_t *children;
    zframe_t **routes; // to each child's process, once it has been heard
    sockets_t *sockets;
    zsock_t *control;
    int signals;
    awake_clock_t clock;
    progress_t progress;
    bool is_draining, was_killed;
    int64_t signalled_ms; // CLOCK_NEVER until the first signal
} supervisor_t;

// Before any thread starts, so that all inherit the mask.
static int catch_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN) // nohup
        sigaddset(&caught, SIGHUP);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static json_t *compose_orders(const supervisor_t *self, bool may_exit)
{
    json_t *gone = json_object();
    for (size_t i = 0; i < self->plan->actor_count; i++) {
        const child_t *child = &self->children[i];
        if (child_has_ended(child))
            document_set_text(gone, child->actor->name, child_state(child));
    }
    return json_pack("{sb so sb}", "stop", self->is_draining, "gone", gone, "exit", may_exit);
}

static void broadcast_orders(const supervisor_t *self)
{
    json_t *orders = compose_orders(self, false);
    for (size_t i = 0; i < self->plan->actor_count; i++)
        if (self->routes[i])
            control_send(self->control, self->routes[i], orders);
    json_decref(orders);
}

static void drain(supervisor_t *self, const char *cause)
{
    if (self->is_draining)
        return;
    log_info("stopping after the batches under way (%s)", cause);
    self->is_draining = true;
    for (size_t i = 0; i < self->plan->actor_count; i++)
        child_stop(&self->children[i], false);
    broadcast_orders(self);
}

static void on_stop_signal(supervisor_t *self)
{
    if (self->signalled_ms == CLOCK_NEVER) {
        self->signalled_ms = self->clock.now_ms;
        drain(self, "a second signal stops at once");
    } else if (self->clock.now_ms - self->signalled_ms >= SAME_SIGNAL_MS) {
        log_warn("stopping at once; the next run will redo the batches under way");
        self->was_killed = true;
        for (size_t i = 0; i < self->plan->actor_count; i++)
            child_stop(&self->children[i], true);
    }
}

// NULL for a process that has been buried, or was never ours.
static child_t *find_child(const supervisor_t *self, int64_t pid)
{
    for (size_t i = 0; i < self->plan->actor_count; i++)
        if (self->children[i].phase == CHILD_ALIVE && self->children[i].pid == pid)
            return &self->children[i];
    return NULL;
}

static json_t *answer_heartbeat(supervisor_t *self, const json_t *message, zframe_t *route)
{
    child_t *child =
        find_child(self, document_integer(json_object_get(message, "heartbeat"), "pid"));
    if (child) {
        child_on_heartbeat(child, message, self->clock.now_ms);
        zframe_t **known = &self->routes[child - self->children];
        zframe_destroy(known);
        *known = zframe_dup(route);
    }
    return compose_orders(self, document_flag(message, "final"));
}

static json_t *answer_question(supervisor_t *self, const char *question)
{
    if (strcmp(question, "stop") == 0)
        drain(self, "asked by 'weir stop'");
    json_t *actors = json_object();
    for (size_t i = 0; i < self->plan->actor_count; i++)
        json_object_set_new(actors, self->plan->actors[i].name, child_describe(&self->children[i]));
    return json_pack("{so}", "actors", actors);
}

static void take_messages(supervisor_t *self)
{
    zframe_t *route;
    for (json_t *message; (message = control_receive(self->control, &route));) {
        const char *question = document_text(message, "ask");
        json_t *answer =
            question ? answer_question(self, question) : answer_heartbeat(self, message, route);
        control_send(self->control, route, answer);
        json_decref(answer);
        json_decref(message);
        zframe_destroy(&route);
    }
}

static void take_signals(supervisor_t *self)
{
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD)
            on_stop_signal(self);
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        child_t *child = find_child(self, pid);
        if (!child)
            continue;
        zframe_destroy(&self->routes[child - self->children]);
        child_on_exit(child, wait_status, self->is_draining, self->clock.now_ms);
    }
}

// Gives how long the loop may sleep.
static int64_t tend_children(supervisor_t *self)
{
    int64_t now_ms = self->clock.now_ms, sleep_ms = RESTART_TICK_MS;
    for (size_t i = 0; i < self->plan->actor_count; i++) {
        child_t *child = &self->children[i];
        child_tend(child, self->plan, now_ms);
        if (child->phase == CHILD_WAITING)
            sleep_ms = MIN_OF(sleep_ms, child->due_ms - now_ms);
        if (child->phase == CHILD_FAILED && self->fail_fast)
            drain(self, "--fail-fast");
    }
    return sleep_ms;
}

static size_t count_ended(const supervisor_t *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->plan->actor_count; i++)
        count += child_has_ended(&self->children[i]);
    return count;
}

static void loop(supervisor_t *self)
{
    zmq_pollitem_t items[] = {{.socket = zsock_resolve(self->control), .events = ZMQ_POLLIN},
                              {.fd = self->signals, .events = ZMQ_POLLIN}};
    for (size_t announced = 0;;) {
        int64_t sleep_ms = tend_children(self);
        size_t ended = count_ended(self);
        if (ended == self->plan->actor_count)
            return;
        if (ended > announced)
            broadcast_orders(self);
        announced = ended;
        progress_update(&self->progress, self->clock.steady_ms);
        zmq_poll(items, COUNT_OF(items), sleep_ms);
        awake_clock_advance(&self->clock, clock_steady_ms());
        take_messages(self);
        take_signals(self);
    }
}

static exit_status_t conclude(const supervisor_t *self)
{
    bool has_failed = false, was_stopped = false, was_cut_short = false;
    for (size_t i = 0; i < self->plan->actor_count; i++) {
        has_failed |= self->children[i].phase == CHILD_FAILED;
        was_stopped |= self->children[i].phase == CHILD_STOPPED;
        was_cut_short |= self->children[i].was_cut_short;
    }
    bool has_skipped = progress_total(&self->progress, PLAN_SOURCE, "skippedFiles") > 0;
    const char *outcome = has_failed      ? "Failed"
                          : was_cut_short ? "Stopped before the end"
                          : was_stopped   ? "Stopped"
                          : has_skipped   ? "Finished, with files skipped"
                                          : "Finished";
    progress_finish(&self->progress, outcome, clock_steady_ms());
    if (has_failed || has_skipped || (self->was_killed && !was_cut_short))
        return STATUS_FAILED;
    return was_cut_short ? STATUS_CUT_SHORT : STATUS_DONE;
}

static bool open_doors(supervisor_t *self, err_t *err)
{
    self->signals = catch_signals();
    if (self->signals < 0)
        return err_system(err, errno, "cannot catch signals");
    if (!spawn_prepare(self->plan, id_new().text, err))
        return false;
    self->sockets = sockets_open(self->plan->checkpoint, true, err);
    if (self->sockets)
        self->control = sockets_bind(self->sockets, CONTROL_SUPERVISOR, SOCKET_CONTROL, err);
    return self->control != NULL;
}

exit_status_t supervisor_run(const plan_t *plan, bool fail_fast)
{
    supervisor_t self = {
        .plan = plan,
        .fail_fast = fail_fast,
        .children = NEW(child_t, plan->actor_count),
        .routes = NEW(zframe_t *, plan->actor_count),
        .clock = {.steady_ms = clock_steady_ms()},
        .signalled_ms = CLOCK_NEVER,
    };
    for (size_t i = 0; i < plan->actor_count; i++)
        child_init(&self.children[i], &plan->actors[i]);
    self.progress = progress_start(self.children, plan->actor_count, self.clock.steady_ms);

    err_t err;
    bool is_open = open_doors(&self, &err);
    if (is_open)
        loop(&self);
    exit_status_t status = is_open ? conclude(&self) : command_fail(&err);

    zsock_destroy(&self.control);
    sockets_destroy(&self.sockets);
    for (size_t i = 0; i < plan->actor_count; i++)
        child_free(&self.children[i]);
    free(self.children);
    free((void *)self.routes);
    close(self.signals);
    return status;
}
