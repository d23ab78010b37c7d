; Follows ecmascript.scm, for TypeScript and TSX.

(abstract_class_declaration name: (_) @name body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name body: (_) @body) @enum
(enum_body [name: (property_identifier) @name @constant (enum_assignment name: (property_identifier) @name) @constant])
(internal_module name: (_) @name body: (_) @body) @module
(module name: [(identifier) @name (string (string_fragment) @name)] body: (_) @body) @module

(public_field_definition
  name: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @method
(public_field_definition "static" name: (_) @name value: (_)) @variable

(function_signature name: (_) @name) @function @prototype
(method_signature name: (property_identifier) @name) @method @prototype
(abstract_method_signature name: (_) @name) @method @prototype
(interface_body
  (property_signature name: (property_identifier) @name type: (type_annotation (function_type))) @method @prototype)
