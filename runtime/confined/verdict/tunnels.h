/* Connections that carry another one. What was sent on them is hostile. */
#pragma once

#include "runtime/confined/verdict/timeline.h"

/* The host behind a tunnel that the honeypot has opened, and so has seen into, or an empty span. */
struct span tunnel_opened_to(const struct timeline *timeline, const struct conversation *talk);

/* The kind of tunnel that it asks for or starts, if what that would carry was not seen, or NULL. */
const char *tunnel_unseen(const struct timeline *timeline, const struct conversation *talk);
