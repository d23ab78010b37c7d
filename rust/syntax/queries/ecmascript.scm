; What JavaScript and TypeScript share.

; An import is no definition, however it is written.
((variable_declarator
  value: [
    (call_expression function: (_) @_callee)
    (member_expression object: (call_expression function: (_) @_callee))
    (await_expression (call_expression function: (_) @_callee))
  ]) @ignore
  (#any-of? @_callee "require" "import"))

(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(class_declaration name: (_) @name body: (_) @body) @class
(method_definition
  name: [(property_identifier) @name (private_property_identifier) @name (string (string_fragment) @name) (computed_property_name) @name]
  body: (_) @body) @method

(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @class
; `const save = useCallback(() => {})`
((variable_declarator
  name: (identifier) @name
  value: (call_expression function: (_) @_callee arguments: (arguments . (arrow_function body: (_) @body)))) @function
  (#match? @_callee "^(React[.])?(useCallback|memo|forwardRef)$"))
(variable_declarator name: (identifier) @name) @variable
(variable_declarator
  name: [
    (array_pattern [(identifier) @name (_ . (identifier) @name) (_ (shorthand_property_identifier_pattern) @name)])
    (object_pattern [
      (shorthand_property_identifier_pattern) @name
      (object_assignment_pattern left: (shorthand_property_identifier_pattern) @name)
      (rest_pattern (identifier) @name)
      (pair_pattern value: [
        (identifier) @name
        (assignment_pattern left: (identifier) @name)
        (array_pattern (identifier) @name)
        (object_pattern (shorthand_property_identifier_pattern) @name)
      ])
    ])
  ]) @variable

(pair
  key: [(property_identifier) @name (string (string_fragment) @name)]
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @method

; `Cart.prototype.total = function () {}`
((assignment_expression
  left: (member_expression
    object: (member_expression object: (_) @container property: (_) @_prototype)
    property: (_) @name)
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @method
  (#eq? @_prototype "prototype"))
((assignment_expression
  left: (member_expression object: (identifier) @container property: (_) @name)
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @method
  (#not-any-of? @container "exports" "module" "window" "globalThis"))
((assignment_expression
  left: [(identifier) @name (member_expression property: (_) @name)]
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
  (#not-eq? @name "exports"))
((assignment_expression left: (member_expression property: (_) @name) right: (class body: (_) @body)) @class
  (#not-eq? @name "exports"))
; `exports.limit = 5`, but not `exports.save = save`, which is defined elsewhere.
((assignment_expression left: (member_expression object: (_) @_object property: (_) @name) right: (_) @_value) @variable
  (#any-of? @_object "exports" "module.exports")
  (#not-eq? @_value @name)
  (#not-match? @_value "^(exports[.]|void 0|require[(])"))

(function_expression name: (_) @name body: (_) @body) @function
(generator_function name: (_) @name body: (_) @body) @function
(class name: (_) @name body: (_) @body) @class

[(arrow_function) (function_expression) (generator_function) (class_static_block)
 (for_statement) (for_in_statement) (switch_body)] @local
(if_statement consequence: (_) @local)
(else_clause) @local
(try_statement) @local
(while_statement) @local
(program (statement_block) @local)

(decorator) @decorator
(comment) @comment
