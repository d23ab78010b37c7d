(function_definition name: (_) @name body: (_) @body) @function
(class_definition name: (_) @name body: (_) @body) @class
(type_alias_statement
  left: (type [(identifier) @name (generic_type (identifier) @name)])) @type

(assignment left: (identifier) @name right: (lambda body: (_) @body)) @function
(assignment left: (identifier) @name) @variable
(assignment
  left: [
    (pattern_list [(identifier) @name (tuple_pattern (identifier) @name) (list_splat_pattern (identifier) @name)])
    (tuple_pattern (identifier) @name)
    (list_pattern (identifier) @name)
  ]) @variable

(decorator) @decorator
(comment) @comment
