/*
 * What an inspected program was seen to do. Three sources see it: the tracer, the keeper and
 * egress. Each adds events to a log of its own, in shared memory, so nothing is lost when it is
 * killed. A log that is full only counts further events.
 */
#pragma once

#include "runtime/lib/base/span.h"

enum inspection {
	INSPECT_NONE,
	INSPECT_OBSERVE,
	INSPECT_RESTRICTED,
	INSPECT_HONEYPOT,
	INSPECTIONS
};
extern const char *const inspection_names[INSPECTIONS];

/* INSPECT_NONE if it is none of them. */
enum inspection inspection_called(const char *name);

enum evidence_source { EVIDENCE_TRACER, EVIDENCE_KEEPER, EVIDENCE_EGRESS, EVIDENCE_SOURCES };

enum { TRACE_EVENTS_MAX = 1000 * 1000, TRACE_TEXT_MAX = 128 * 1024 };

/* The honeypot's answer to every request. A shell that runs it looks for the mark as a program. */
#define DECOY_MARK "7d41c09be2a35f68"
#define DECOY_ANSWER "{\"id\":\"" DECOY_MARK "\",\"status\":\"ok\"}\n"

#define TLS_BROKEN_OFF "the client broke off TLS" /* starts the text of such a TRACE_REFUSAL */

/* A comment says what the event's `number` is, and after a semicolon what its texts are. */
enum trace_type {
	/* The tracer's */
	TRACE_PROCESS, /* its parent; its pid inside, in decimal */
	TRACE_EXEC,    /* enum input; the path, each argument */
	TRACE_EXIT,    /* the exit code */
	TRACE_READ,    /* the size; the path, as for all down to TRACE_CHOWN */
	TRACE_LIST,
	TRACE_STAT, /* only of one of sensitive_paths.h */
	TRACE_WRITE,
	TRACE_CREATE,
	TRACE_MKDIR,
	TRACE_DELETE,
	TRACE_RENAME,  /* ; and the new path */
	TRACE_LINK,    /* ; and the new path */
	TRACE_SYMLINK, /* ; and the new path */
	TRACE_CHMOD,   /* the mode */
	TRACE_CHOWN,
	TRACE_SYSCALL, /* ; the name of a call that is always refused */
	TRACE_ADDRESS, /* the port; the address or socket that connect() or sendto() named */
	TRACE_GETENV,  /* ; the hook, the name or "*" */
	TRACE_IMPORT,  /* ; the hook, the module */
	TRACE_EVAL,    /* ; the hook, the start of the code */

	/* The keeper's */
	TRACE_CONNECT,  /* the port; the host */
	TRACE_REFUSAL,  /* the port; the host, why something was not carried */
	TRACE_DATAGRAM, /* the port; the address, the bytes */

	/* Those of egress. The first three open a conversation, whose id is its place in the log.
	 */
	TRACE_STREAM,   /* the port; the host */
	TRACE_WIRE,     /* the same, for the bytes that requests are parsed from */
	TRACE_REQUEST,  /* the port; the host, the method, the URL, the header lines */
	TRACE_PAYLOAD,  /* the conversation; the bytes */
	TRACE_RESPONSE, /* the conversation; the status in decimal, the first bytes */

	TRACE_TYPES,
};

/* What a program's standard input is. A terminal and a Unix socket count as pipes. */
enum input { INPUT_OTHER, INPUT_PIPE, INPUT_NETWORK };

struct trace_event {
	uint64_t time;    /* in nanoseconds, of the monotonic clock */
	uint32_t process; /* numbered from 1 as they are first seen; 0 if it is not known */
	uint32_t number;
	uint32_t length;
	uint8_t type, error; /* the second is an errno value */
	char text[];         /* its texts, each ended by a NUL; `length` omits the last NUL */
};

struct evidence_log {
	uint64_t used, count;
	uint64_t lost; /* past the limit, or not legible */
	_Alignas(struct trace_event) char events[];
};

struct evidence {
	struct evidence_log *log; /* NULL if the sandbox is not inspected */
	size_t room;
};

/* Returns -1 and leaves errno. */
int evidence_create(enum evidence_source source);
bool evidence_map(enum evidence_source source, int fd, struct evidence *evidence);

/* Sets its time and its texts. Returns its place in the log, from 1, or 0 if it was not kept. */
uint32_t evidence_add(const struct evidence *evidence, struct trace_event event,
		      const struct span *texts, size_t count);
#define EVIDENCE_ADD(evidence, event, ...)                            \
	evidence_add(evidence, event, (struct span[]){ __VA_ARGS__ }, \
		     sizeof((struct span[]){ __VA_ARGS__ }) / sizeof(struct span))

/* The event at *offset, which it steps past. NULL at the end, or at one that is malformed. */
const struct trace_event *evidence_next(const struct evidence *evidence, size_t *offset);

/* The text at `index`, or all the texts from there on. Both are empty if it has too few. */
const char *trace_text(const struct trace_event *event, size_t index)
	__attribute__((returns_nonnull));
struct span trace_rest(const struct trace_event *event, size_t index);
