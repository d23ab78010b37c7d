(function_declaration name: (_) @name body: (_) @body) @function
(function_declaration name: (_) @name !body) @function @prototype
(method_declaration
  receiver: (parameter_list (parameter_declaration type: [
    (type_identifier) @container
    (generic_type type: (_) @container)
    (pointer_type [(type_identifier) @container (generic_type type: (_) @container)])
  ]))
  name: (_) @name
  body: (_)? @body) @method
(type_spec type: (interface_type (method_elem name: (_) @name) @method @prototype))

(type_spec name: (_) @name type: (struct_type (field_declaration_list) @body)) @struct
(type_spec name: (_) @name type: (interface_type "{" @body)) @interface
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type

(var_spec . name: (identifier) @name value: (expression_list . (func_literal body: (_) @body) .)) @function
(short_var_declaration
  left: (expression_list . (identifier) @name .)
  right: (expression_list . (func_literal body: (_) @body) .)) @function
((const_spec (identifier) @name) @constant (#not-eq? @name "_"))
((var_spec (identifier) @name) @variable (#not-eq? @name "_"))

(func_literal) @local
(comment) @comment
