#pragma once

#include "runtime/api/internal/project_source.h"
