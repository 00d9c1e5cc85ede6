/*
 * What a worker does. The API blocks and forks, so the server's loop has it called here. An order
 * is:
 *
 *   {"do": "create", "id", "terms", "variables"}, with "from" for a copy of another sandbox
 *   {"do": "change", "id", "terms", "then": "pause", "stop", "resume", "narrow" or nothing}
 *   {"do": "delete", "id"}
 *   {"do": "measure", "id"}                 gives "cpu_ms", "memory" and "disk"
 *   {"do": "call", "id", "argv", "runs", "timeout_ms"}   gives FD_STDIN and FD_STDOUT
 *   {"do": "visit", "id", "port"}           gives FD_CALLER
 *   {"do": "dial", "host", "port"}          the same, to a peer
 *
 * With "log", those words go into the sandbox's journal.
 */
#pragma once

#include "runtime/frontends/serve/templates.h"

/* Carries out the orders that come on the socket, until it closes. */
_Noreturn void tasks_serve(int socket, const struct templates *templates);
