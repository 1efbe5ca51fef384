// expr/families.h: the tables of functions, each with its heading in docs/functions.md.
//
// The file that includes this defines FAMILY, so there is no guard.
FAMILY(functions_predicate, "Predicates")
FAMILY(functions_time_values, "Making dates and timestamps")
FAMILY(functions_time_text, "Dates and timestamps as text")
FAMILY(functions_time_fields, "Fields of dates and timestamps")
FAMILY(functions_time_steps, "Steps and distances in time")
FAMILY(functions_interval, "Intervals")
FAMILY(functions_math, "Mathematics")
FAMILY(functions_rounding, "Rounding")
FAMILY(functions_digits, "Bits and bases")
