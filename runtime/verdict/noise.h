/* Where in a report a deed belongs, if anywhere. The rules see every deed, whatever this says. */
#pragma once

#include "runtime/verdict/story.h"

enum section noise_section(const struct deed *deed);
