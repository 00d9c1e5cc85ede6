/*
 * The witnesses' logs as one account in order of time: who did each thing, and whether it is worth
 * telling.
 */
#pragma once

#include "runtime/confined/verdict/sections.h"
#include "runtime/lib/base/json.h"

/* Steps are numbered from 1, so that 0 is none. */
struct step {
	const struct deed *deed;
	uint32_t program; /* the step at which its process, or the one that forked that, became what
			     it is */
	uint32_t process : 24;
	uint32_t section : 8;
};

struct actor {
	uint32_t parent, pid;
	uint32_t program, exit; /* steps */
	uint32_t failed_exec;
};

/* What was sent in a request's body or over a connection */
struct channel {
	uint32_t id, step;
	struct buffer sent;
	const struct deed *response;
};

struct story {
	const json_t *facts; /* see MSG_JUDGE, and client/inspection.c */
	struct step *steps;
	uint32_t count;
	struct actor *actors; /* by process; the first is nobody */
	uint32_t actor_count;
	LIST(struct channel) channels;
	uint64_t lost, seen[SECTIONS];
	struct arena arena;
};

void story_read(struct story *story, const struct evidence logs[WITNESSES]);
void story_free(struct story *story);

/* The one that a step opens, or NULL. */
const struct channel *story_channel(const struct story *story, uint32_t step);

/* The last component of the name that a step's program goes by, or "". */
const char *story_program(const struct story *story, uint32_t step) never_null;

/* Adds the name that a DNS query asks for, as it is spelled there. False if the deed is none. */
bool deed_dns_name(const struct deed *deed, struct buffer *name);
