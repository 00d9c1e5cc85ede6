#pragma once

#define amend_needs_restart policy_needs_restart
