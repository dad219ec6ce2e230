/* Puts the template inside the command, which then has no file to find wherever it is installed. */
    .section .rodata
    .globl wrap_template, wrap_template_end
    .hidden wrap_template, wrap_template_end
wrap_template:
    .incbin TEMPLATE
wrap_template_end:

    .section .note.GNU-stack, "", %progbits
