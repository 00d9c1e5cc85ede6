/*
 * An SDK's processes. The call that starts one stays as its parent, and so ends with its exit code.
 * It holds the process's input and output, and takes the later calls about it.
 */
#pragma once

#include "runtime/guest/envd/call.h"

call_handler process_start, process_list, process_pass_on;
