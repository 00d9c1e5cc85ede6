/*
 * The logs of evidence, merged in order of time. Each event becomes a step, which also says
 * which process and program it belongs to, and in which section of the report it is shown.
 */
#pragma once

#include "runtime/confined/verdict/sections.h"
#include "runtime/lib/plan/plan.h"

/* Steps are numbered from 1, so that 0 is none. */
struct step {
	const struct trace_event *event;
	uint32_t program; /* the step of the last exec by its process, or by one that forked that */
	uint32_t process : 24;
	uint32_t section : 8;
};

struct process {
	uint32_t parent, pid;
	uint32_t program, exit, failed_exec; /* steps */
};

/* A request or a connection: the body or stream that was sent, and the start of the answer */
struct conversation {
	uint32_t id, step;
	struct buffer sent;
	const struct trace_event *response;
};

struct timeline {
	const struct inspection_facts *facts;
	const struct plan *plan;
	struct step *steps;
	uint32_t count, setup_count; /* the steps of the set-up come first */
	struct process *processes;   /* the first stands for one that is not known */
	uint32_t process_count;
	LIST(struct conversation) conversations;
	uint64_t lost, seen[SECTIONS];
	struct arena arena;
};

/* `logs` has EVIDENCE_SOURCES for each sandbox. The last is that of the code itself. */
void timeline_read(struct timeline *timeline, const struct evidence *logs, size_t phases);
void timeline_free(struct timeline *timeline);

/* The one that a step opens, or NULL. */
const struct conversation *timeline_conversation(const struct timeline *timeline, uint32_t step);

/* The last component of the name that a step's program goes by, or "". */
const char *timeline_program(const struct timeline *timeline, uint32_t step) never_null;

/* Adds the name that a DNS query asks for, as it is spelled there. False if the event is none. */
bool trace_dns_name(const struct trace_event *event, struct buffer *name);
