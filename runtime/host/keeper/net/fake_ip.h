/*
 * Fake IPs: the addresses that names resolve to inside. Handing one out asks nobody, so DNS carries
 * nothing out, and a connection to one tells the keeper which name was meant.
 */
#pragma once

#include "policy/host.h"

enum { STAND_INS_MAX = 16384 }; /* past this, the name that came first gives up its address */

struct stand_ins *stand_ins_new(const struct range *range) never_null;
void stand_ins_free(struct stand_ins *table);

struct address stand_ins_assign(struct stand_ins *table, const struct host *name);

/* The name that `address` stands for, or else the address itself. */
struct host stand_ins_host(const struct stand_ins *table, struct address address);
