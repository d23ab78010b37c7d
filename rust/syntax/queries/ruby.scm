(method name: (_) @name parameters: (_)? @head) @function
(singleton_method object: (constant) @container name: (_) @name parameters: (_)? @head) @method
(singleton_method name: (_) @name parameters: (_)? @head) @method
(class name: [(constant) @name (scope_resolution scope: (_)? @container name: (_) @name)]) @class
(module name: [(constant) @name (scope_resolution scope: (_)? @container name: (_) @name)]) @module

(assignment left: [
  (constant) @name
  (scope_resolution scope: (_)? @container name: (_) @name)
  (left_assignment_list (constant) @name)
]) @constant
(operator_assignment left: (constant) @name) @constant

(alias name: (_) @name) @method
((call !receiver method: (identifier) @_call arguments: (argument_list (simple_symbol) @name)) @method
  (#any-of? @_call "attr_reader" "attr_writer" "attr_accessor"))
((call !receiver method: (identifier) @_call arguments: (argument_list . (simple_symbol) @name)) @method
  (#any-of? @_call "define_method" "alias_method"))

(comment) @comment
