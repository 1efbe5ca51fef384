# Generates the SQL lexer with re2c and the parser with lemon, as part of the layer `expr`.
find_program(RE2C re2c REQUIRED)
find_program(LEMON lemon REQUIRED)

block()
  set(from ${PROJECT_SOURCE_DIR}/actors/lib/expr/syntax)
  set(to ${PROJECT_BINARY_DIR}/generated/expr/syntax)
  file(MAKE_DIRECTORY ${to})
  add_custom_command(OUTPUT ${to}/lexer.c DEPENDS ${from}/lexer.re
    COMMAND ${RE2C} --no-generation-date --output ${to}/lexer.c ${from}/lexer.re)
  add_custom_command(OUTPUT ${to}/grammar.c ${to}/grammar.h DEPENDS ${from}/grammar.y
    COMMAND ${LEMON} -c -q -d${to} ${from}/grammar.y)
  add_custom_target(sql_syntax DEPENDS ${to}/lexer.c ${to}/grammar.c)
  add_dependencies(weir_expr sql_syntax)
  target_sources(weir_expr PRIVATE ${to}/lexer.c ${to}/grammar.c)
  target_include_directories(weir_expr PRIVATE ${PROJECT_BINARY_DIR}/generated)
endblock()
