/* `isolate COMMAND...`: runs it on a machine that has only loopback, and may make more machines. */
#include <stdio.h>
#include <unistd.h>

#include "tests/networks/machines.h"

int main(int argc, char **argv)
{
    machines_begin();
    if (argc > 1)
        execvp(argv[1], argv + 1);
    perror("isolate");
    return 1;
}
