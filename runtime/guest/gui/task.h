/* Waiting on behalf of an order, which ends at its deadline or with its caller. */
#pragma once

#include "runtime/guest/gui/gui.h"

/* Milliseconds, as poll wants them. */
int order_time_left(const struct order *order);

/* Fails with the code ETIMEDOUT or ECANCELED once the order is over. `awaited` is for the error. */
int order_check(const struct order *order, const char *awaited, struct error *err);

/* The same order, with a deadline no further off than this. */
struct order order_within(const struct order *order, uint64_t milliseconds);

/* Adds text and ends its line. What is over PILOT_TEXT_MAX is left out. */
void order_yield(const struct order *order, struct span text);
