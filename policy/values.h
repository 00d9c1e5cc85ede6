/* The parsers that the rows of schema.c name. Each stores into a field of the type beside it. */
#pragma once

#include "policy/schema.h"

typedef int value_parser(const struct parsing *parsing, struct error *err);

value_parser value_ignored;       /* none: the loader has acted on it */
value_parser value_choice;        /* struct choice; a list's values are ORed */
value_parser value_entry;         /* struct entries */
value_parser value_variable;      /* struct entries */
value_parser value_assignment;    /* struct entries */
value_parser value_duration;      /* uint64_t, in milliseconds */
value_parser value_size;          /* uint64_t, in bytes */
value_parser value_count;         /* uint64_t */
value_parser value_cores;         /* uint64_t, in thousandths */
value_parser value_mount;         /* struct policy: its `read` or its `write` */
value_parser value_tool;          /* struct policy: see tool_compile */
value_parser value_home_path;     /* struct entries */
value_parser value_fake_ip_range; /* struct range */
value_parser value_host;          /* struct host_patterns */
value_parser value_port;          /* struct port_ranges */
value_parser value_rule;          /* struct rules */
value_parser value_address;       /* struct addresses */
value_parser value_private;       /* struct ranges */
value_parser value_call;          /* struct call_rules */
value_parser value_source;        /* struct entries */
value_parser value_shape;         /* struct entries */
value_parser value_proxy;         /* struct proxy */

/* Whether `text` is NAME=VALUE with a name that a shell would take. */
bool is_assignment(struct span text);

/* Refuses what is not ~/PATH, beneath the sandbox's home. */
int check_home_path(const char *path, struct error *err);
