/*
 * Hosts and the patterns that match them. Every name from a sandbox becomes a `struct host`
 * first, so all later code compares, logs and dials one validated spelling.
 */
#pragma once

#include "policy/address.h"

enum { HOST_NAME_LENGTH_MAX = 253, HOST_LABEL_MAX = 63 };

struct host {
	char text[HOST_NAME_LENGTH_MAX + 1]; /* lower case, without a final dot or brackets */
	bool literal;                        /* an address, not a name */
	struct address address;
};

struct host_pattern {
	enum { HOST_EXACT, HOST_ONE_LABEL, HOST_ANY_LABELS, HOST_RANGE } kind;
	const char *name; /* for a wildcard, what follows its dot */
	struct range range;
};

LIST_TYPE(host_patterns, struct host_pattern);

/* HOST:PORT, with brackets where the host needs them. */
struct authority_text {
	char text[HOST_NAME_LENGTH_MAX + sizeof("[]:65535")];
};

bool host_parse(struct span text, struct host *host);
struct host host_from_address(struct address address);

bool host_is_loopback(const struct host *host);

/* Reads HOST or HOST:PORT; *port is left alone if there is none. */
bool authority_parse(struct span text, struct host *host, uint16_t *port);

/* An http or https URL. The spans point into its text. */
struct url {
	bool secure;
	struct span credentials; /* USER:PASSWORD, still encoded */
	struct host host;
	uint16_t port;
	struct span rest; /* the path and query, either of which may be missing */
};

bool url_parse(struct span text, struct url *url);

/* A port of 0 is left out. */
struct authority_text authority_text(const struct host *host, uint16_t port);

int host_pattern_parse(struct arena *arena, const char *text, struct host_pattern *pattern,
		       struct error *err);
bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host);
bool host_patterns_match(const struct host_patterns *patterns, const struct host *host);

/* Whether `outer` matches every host that `inner` does. */
bool host_pattern_includes(const struct host_pattern *outer, const struct host_pattern *inner);
