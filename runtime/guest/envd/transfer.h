/* /files: a file's bytes, in either direction and in flat memory. */
#pragma once

#include "runtime/guest/envd/call.h"

call_handler transfer_download, transfer_upload;
