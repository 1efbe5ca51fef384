// expr/syntax/tree_merge.c: checks the parts of a MERGE statement for the grammar.
#include "expr/syntax/tree.h"

#include <strings.h>

void tree_expect(syntax_t *self, token_t name, const char *word)
{
    if (!token_is(name, word))
        SYNTAX_ERROR(self, name.text.data, "%s must come here", word);
}

const char *tree_merge_side(syntax_t *self, token_t name, ast_query_t alias, const char *word)
{
    if (strcasecmp(name.value.data, word) != 0 || alias.items.count > 0)
        SYNTAX_ERROR(self, name.text.data,
                     "write `%s` here, with an alias if you like: the sink's table is `target`, "
                     "and the rows that come are `batch`",
                     word);
    return alias.name ? alias.name : word;
}

const ast_when_t *tree_when(syntax_t *self, token_t keyword, ast_when_t when,
                            const ast_when_t *next)
{
    const char *at = keyword.text.data;
    if ((when.kind == AST_WHEN_NOT_MATCHED) != (when.action == AST_INSERT))
        SYNTAX_ERROR(self, at, "WHEN NOT MATCHED takes INSERT, and the others UPDATE or DELETE");
    if (when.kind == AST_WHEN_NOT_MATCHED_BY_SOURCE && when.is_star)
        SYNTAX_ERROR(self, at, "there is no row of the batch for `*` here; name the columns");
    if (when.columns.count != when.values.count)
        SYNTAX_ERROR(self, at, "INSERT needs as many values as columns");
    for (const ast_when_t *later = next; later && !when.condition; later = later->next) {
        if (later->kind == when.kind)
            SYNTAX_ERROR(self, at, "only the last clause of its kind may have no condition");
    }
    when.next = next;
    return arena_copy(self->arena, &when, sizeof when);
}
