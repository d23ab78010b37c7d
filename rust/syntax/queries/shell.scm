(function_definition name: (_) @name body: (_) @body) @function

; `LANG=C sort` sets nothing beyond its command.
(command (variable_assignment) @ignore)
(variable_assignment name: (variable_name) @name) @variable

[(do_group) (subshell) (command_substitution)] @local
(comment) @comment
