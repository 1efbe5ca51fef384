// tests/tools/function_reference.c: prints the tables that end docs/functions.md.
#include "expr/registry.h"

#include <stdio.h>

static void put_cell(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        printf("%s%c", text[i] == '|' ? "\\" : "", text[i]);
}

static void put_function(const function_t *function)
{
    printf("| ");
    for (const char *name = function->names; *name;) {
        size_t size = strcspn(name, " ");
        printf("%s`", name == function->names ? "" : ", ");
        put_cell(name, size);
        printf("`");
        name += size + (name[size] == ' ');
    }
    const char *arrow = strstr(function->signature, "->");
    size_t size = (size_t)(arrow - function->signature);
    printf(" | `(");
    put_cell(function->signature, size - (size > 0));
    printf(")` | `");
    put_cell(arrow + strlen("-> "), strlen(arrow) - strlen("-> "));
    printf("` | ");
    put_cell(function->help, strlen(function->help));
    printf(" |\n");
}

int main(void)
{
    for (const registry_family_t *family = registry_families; family->functions; family++) {
        if (family->heading)
            printf("\n## %s\n\n| Name | Arguments | Result | Meaning |\n|---|---|---|---|\n",
                   family->heading);
        for (const function_t *function = family->functions; function->names; function++) {
            if (function->help)
                put_function(function);
        }
    }
    return 0;
}
