// expr/families.h: the tables of functions, each with its heading in docs/functions.md.
//
// The file that includes this defines FAMILY, so there is no guard.
FAMILY(functions_predicate, "Predicates")
