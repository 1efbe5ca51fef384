// expr/node.h: the inside of a bound expression, shared by the binder and the evaluator.
#pragma once
#include "expr/function.h"

enum {
    EXPR_DEPTH_MAX = 4 * AST_DEPTH_MAX, // casts and rewrites add levels
    EXPR_NODES_MAX = 250000,
};

// Its address tells the parameters of one lambda from those of another.
struct lambda {
    uint32_t arity;
};

typedef enum {
    EXPR_COLUMN, // of the rows, or a lambda's parameter
    EXPR_CONSTANT,
    EXPR_CALL,
    EXPR_UNBOUND, // a lambda that waits for binding_lambda
} expr_kind_t;

struct expr {
    expr_kind_t kind;
    const type_t *type;
    uint32_t depth, node_count;
    bool is_literal;  // written as one, which gives an integer the least precision as a decimal
    bool is_foldable; // the same for all rows
    bool is_cheap;    // FUNCTION_CHEAP throughout

    const lambda_t *lambda; // NULL for a column of the rows
    uint32_t index;
    column_t value;
    const ast_t *unbound;

    const char *name;
    kernel_t *kernel;
    unsigned flags;
    int variant;
    const void *state;
    const zone_t *zone;
    const expr_t **arguments;
    const lambda_t **lambdas; // for each argument, the lambda whose body it is; may be all NULL
    uint32_t count;
};

// Names that hide columns: a lambda's parameters, or the arguments in a rewrite.
struct expr_names {
    const struct expr_names *outer;
    const char *const *names;
    const expr_t *const *values;
    uint32_t count;
};

// The rows that an expression runs on: all of them, or some of the parent's.
typedef struct frame frame_t;
struct frame {
    const frame_t *parent;
    const uint32_t *rows; // where each is in the parent; NULL if they are the same
    uint32_t length;
    const lambda_t *lambda;
    const column_t *columns; // the lambda's parameters, or with no parent the rows' columns
    bool is_careful;         // an attempt on rows that were not wanted has failed already
};

const expr_t *expr_parameter(arena_t *arena, const lambda_t *lambda, uint32_t index,
                             const type_t *type);

// Makes the call that `binding` describes, or its value if that is known already.
MUST_USE const expr_t *expr_from_binding(const binding_t *binding, err_t *err);

// Binds a call of a function by name. `node` may be NULL, and `flags` are added to the function's.
MUST_USE const expr_t *expr_bind_call(const expr_scope_t *scope, const char *name,
                                      const ast_t *node, const expr_t *const *arguments,
                                      uint32_t count, unsigned flags, err_t *err);

// `self.name`, for a struct, an array of structs or a map.
MUST_USE const expr_t *expr_field(const expr_scope_t *scope, const expr_t *self, const char *name,
                                  err_t *err);

// Whether it is the field of a struct. Such a call has the field's name for its own.
bool expr_is_field(const expr_t *self);

// CAST, or with FUNCTION_TRY in `flags`, TRY_CAST.
MUST_USE const expr_t *expr_bind_cast(const expr_scope_t *scope, const expr_t *self,
                                      const type_t *type, unsigned flags, err_t *err);

// Casts operands for a binary operator: to their common type, or if that is a decimal, each to a
// decimal of its own.
MUST_USE bool binding_operands(binding_t *self, err_t *err);
