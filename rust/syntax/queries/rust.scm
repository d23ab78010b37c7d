((const_item name: (_) @ignore) (#eq? @ignore "_"))

(function_item name: (_) @name body: (_) @body) @function
(function_signature_item name: (_) @name) @function @prototype
(struct_item name: (_) @name body: (field_declaration_list)? @body) @struct
(union_item name: (_) @name body: (_) @body) @struct
(enum_item name: (_) @name body: (_) @body) @enum
(enum_variant name: (_) @name) @constant
(trait_item name: (_) @name body: (_) @body) @interface
(type_item name: (_) @name) @type
(associated_type name: (_) @name) @type @prototype
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(mod_item name: (_) @name body: (_)? @body) @module
(macro_definition name: (_) @name) @macro

; The type, never the trait, contains the methods.
(impl_item
  type: [
    (type_identifier) @name
    (scoped_type_identifier name: (_) @name)
    (generic_type type: [(type_identifier) @name (scoped_type_identifier name: (_) @name)])
    (reference_type
      type: [
        (type_identifier) @name
        (scoped_type_identifier name: (_) @name)
        (generic_type type: [(type_identifier) @name (scoped_type_identifier name: (_) @name)])
      ])
    (dynamic_type trait: (type_identifier) @name)
  ]
  body: (_) @body) @impl
(impl_item type: (_) @name body: (_) @body) @impl

(attribute_item) @decorator
[(line_comment !inner) (block_comment !inner)] @comment
