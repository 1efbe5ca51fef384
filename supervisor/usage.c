// supervisor/usage.c: reads the command line, and prints help.
#include "supervisor/usage.h"
#include "base/suggest.h"

#include <stdio.h>

static const command_t commands[] = {
    {"run", command_run, ACTOR_NEVER, FLAG_AVAILABLE_NOW | FLAG_FAIL_FAST,
     .summary = "Run a pipeline in the foreground",
     .details =
         "Starts a process for each actor, and restarts one that dies or hangs. Each goes on\n"
         "from its checkpoint. Ctrl-C or SIGTERM finishes the batches under way and stops;\n"
         "a second one stops at once. Neither loses or repeats a row.\n"},
    {"check", command_check, ACTOR_NEVER, 0, .summary = "Check a pipeline file, and describe it",
     .details = "Prints the actors with their links, columns, folders and checkpoints. Writes\n"
                "nothing.\n"},
    {"status", command_status, ACTOR_OPTIONAL, FLAG_JSON,
     .summary = "Show what each actor is doing",
     .details = "Asks the actors that are running, and reads the checkpoints of the others.\n"},
    {"stop", command_stop, ACTOR_NEVER, 0, .bears_bad_actors = true,
     .summary = "Finish the batches under way and stop",
     .details = "Returns when the pipeline has ended, or at once if it is not running.\n"},
    {"actor", command_actor, ACTOR_REQUIRED, FLAG_AVAILABLE_NOW,
     .summary = "Run one actor, with no supervisor",
     .details = "For a container or a service manager, which then does the restarting. Start each\n"
                "actor of the pipeline, in any order.\n"},
};

static const struct {
    const char *name;
    flag_t flag;
    const char *help;
} flags[] = {
    {"--available-now", FLAG_AVAILABLE_NOW,
     "Take what is there and end, whatever the triggers say"},
    {"--fail-fast", FLAG_FAIL_FAST, "Stop all actors when one fails for good"},
    {"--json", FLAG_JSON, "Print JSON, in the shape of Spark's StreamingQuery"},
};

static const char *operands(const command_t *command)
{
    static const char *const texts[] = {"PIPELINE", "PIPELINE [ACTOR]", "PIPELINE ACTOR"};
    return texts[command->actor];
}

static void print_help(void)
{
    printf("weir streams files into Delta tables, exactly once.\n\n"
           "Usage: weir COMMAND PIPELINE [OPTION]...\n\nCommands:\n");
    for (const command_t *command = commands; command < commands + COUNT_OF(commands); command++)
        printf("  %-7s%-18s%s\n", command->name, operands(command), command->summary);
    printf("\nPIPELINE is a YAML file such as this one; docs/pipeline.md has every option.\n\n"
           "  sources:\n"
           "    landing:\n"
           "      format: json\n"
           "      path: landing/orders\n"
           "      schema: order_id BIGINT, amount DOUBLE\n"
           "  sinks:\n"
           "    bronze:\n"
           "      from: landing\n"
           "      table: orders\n\n"
           "'weir COMMAND --help' says more, and 'weir --version' gives the version.\n\n"
           "Exit status: 0 done, 1 something failed, 2 a wrong command line or pipeline file,\n"
           "3 already running, 4 an availableNow run that was stopped before its end.\n");
}

static void print_command_help(const command_t *command)
{
    printf("Usage: weir %s %s", command->name, operands(command));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (command->flags & flags[i].flag)
            printf(" [%s]", flags[i].name);
    printf("\n\n%s.\n%s%s", command->summary, command->details, command->flags ? "\n" : "");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (command->flags & flags[i].flag)
            printf("  %-18s%s\n", flags[i].name, flags[i].help);
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool find_command(const char *word, const command_t **found, err_t *err)
{
    suggest_t nearest = {.word = word};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        *found = &commands[i];
        if (strcmp(commands[i].name, word) == 0)
            return true;
        suggest_offer(&nearest, commands[i].name);
    }
    suggest_offer(&nearest, "--help");
    suggest_offer(&nearest, "--version");
    err_write(err, ERR_CONFIG, "this version has no command '%.200s'", word);
    if (nearest.best)
        return err_hint(err, "did you mean '%s'?", nearest.best);
    if (strcasestr(word, ".yaml") || strcasestr(word, ".yml"))
        return err_hint(err, "did you mean 'weir run %s'?", word);
    return err_hint(err, "'weir --help' lists the commands");
}

static bool read_flag(usage_t *self, const char *word, err_t *err)
{
    suggest_t nearest = {.word = word};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!(self->command->flags & flags[i].flag))
            continue;
        if (strcmp(flags[i].name, word) == 0) {
            self->flags |= flags[i].flag;
            return true;
        }
        suggest_offer(&nearest, flags[i].name);
    }
    err_write(err, ERR_CONFIG, "'weir %s' has no option '%.200s'", self->command->name, word);
    if (nearest.best)
        return err_hint(err, "did you mean '%s'?", nearest.best);
    return err_hint(err, "see 'weir %s --help'", self->command->name);
}

static bool fail_operands(const command_t *command, err_t *err)
{
    return err_hint(err, "write 'weir %s %s'", command->name, operands(command));
}

static bool read_operand(usage_t *self, const char *word, err_t *err)
{
    if (!self->pipeline)
        self->pipeline = word;
    else if (!self->actor && self->command->actor != ACTOR_NEVER)
        self->actor = word;
    else
        return err_set(err, ERR_CONFIG, "'%.200s' is one argument too many", word) ||
               fail_operands(self->command, err);
    return true;
}

static bool read_arguments(usage_t *self, char **words, err_t *err)
{
    for (bool flags_ended = false; *words; words++) {
        if (flags_ended || **words != '-') {
            if (!read_operand(self, *words, err))
                return false;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (is_help(*words)) {
            print_command_help(self->command);
            self->command = NULL;
            return true;
        } else if (!read_flag(self, *words, err)) {
            return false;
        }
    }
    if (self->pipeline && (self->actor || self->command->actor != ACTOR_REQUIRED))
        return true;
    err_write(err, ERR_CONFIG, "no %s was named", self->pipeline ? "actor" : "pipeline file");
    return fail_operands(self->command, err);
}

bool usage_parse(char **arguments, usage_t *usage, err_t *err)
{
    *usage = (usage_t){0};
    const char *first = arguments[0];
    const command_t *topic;
    if (!first) {
        print_help();
        return err_set(err, ERR_CONFIG, "no command was given");
    }
    if (strcmp(first, "--version") == 0)
        printf("weir %s\n", WEIR_VERSION);
    else if (!is_help(first) && strcmp(first, "help") != 0)
        return find_command(first, &usage->command, err) &&
               read_arguments(usage, arguments + 1, err);
    else if (!arguments[1])
        print_help();
    else if (find_command(arguments[1], &topic, err))
        print_command_help(topic);
    else
        return false;
    return true;
}
