#pragma once

#include "runtime/api/approvals.h"
#include "runtime/api/forwards.h"

#define live_decide approvals_answer
#define live_forward forwards_start
