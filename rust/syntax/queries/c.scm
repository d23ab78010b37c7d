; This runs on a skeleton (src/c_family), in which every declarator is a plain name. Macros and
; comments are found while the skeleton is made.

(function_definition declarator: (function_declarator declarator: (_) @name) body: (_) @body) @function
(declaration declarator: (function_declarator declarator: (_) @name)) @function @prototype
(field_declaration declarator: (function_declarator declarator: (_) @name)) @function @prototype

(struct_specifier name: (_) @name body: (_) @body) @struct
(union_specifier name: (_) @name body: (_) @body) @struct
(enum_specifier name: (_) @name body: (_) @body) @enum
(enumerator name: (_) @name) @constant
(type_definition type: (_ body: (_) @body) declarator: (_) @name) @type
(type_definition declarator: (_) @name) @type

(declaration (storage_class_specifier) declarator: (identifier) @name) @variable @prototype
(declaration declarator: (identifier) @name) @variable
(field_declaration declarator: (field_identifier) @name) @variable
