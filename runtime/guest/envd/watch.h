/* Watching a folder: as a stream, or by a watcher that keeps the events until they are fetched. */
#pragma once

#include "runtime/guest/envd/call.h"

call_handler watch_stream, watch_keep, watch_pass_on;
