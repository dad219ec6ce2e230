/* A segment of its own at the end of the template, where `tenon wrap` is free to let it grow. */
SECTIONS
{
    . = ALIGN(CONSTANT(MAXPAGESIZE)) + CONSTANT(MAXPAGESIZE);
    .tenon_cargo : {
        HIDDEN(wrap_manifest = .);
        QUAD(0)
    }
}
INSERT AFTER .bss;
