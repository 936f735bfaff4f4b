// Runs the scenario `ordinary` of each library that it is given, as Python runs its extensions: the
// loader that a library is linked to is in no global scope.
#include "harness.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int at = 1; at < argc; at++) {
        int (*run)(int, char **) = MADE(dlsym(MADE(dlopen(argv[at], RTLD_NOW)), "main"));
        OK(run(2, (char *[]){argv[at], "ordinary", NULL}));
    }
}
