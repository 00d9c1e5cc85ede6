/*
 * The code interpreter. A context is a file that names its language and folder, and a kernel:
 * kernel.py or kernel.cjs, started at the first need with a listening socket as descriptor 3.
 *
 * A kernel takes one connection at a time. It reads a line with the request, and writes a NUL when
 * it begins, the lines of the reply, and a NUL when it has done. SIGINT interrupts the code.
 */
#pragma once

#include "runtime/guest/envd/call.h"

call_handler contexts_execute, contexts_create, contexts_list, contexts_end;
