/*
 * Fake IPs: the addresses that names resolve to inside. Handing one out asks nobody, so DNS carries
 * nothing out, and a connection to one tells the keeper which name was meant.
 */
#pragma once

#include "policy/host.h"

enum { FAKE_IPS_MAX = 16384 }; /* past this, the name that came first gives up its address */

struct fake_ips *fake_ips_new(const struct range *range) never_null;
void fake_ips_free(struct fake_ips *table);

struct address fake_ips_assign(struct fake_ips *table, const struct host *name);

/* The name that `address` stands for, or else the address itself. */
struct host fake_ips_host(const struct fake_ips *table, struct address address);
