/* What init does once it is confined: it spawns, signals and reaps, and waits for nothing else. */
#pragma once

/* Ends, and the sandbox with it, when the keeper's socket does. */
_Noreturn void serve_keeper(int keeper);
