/*
 * What an inspected program was seen to do. Each witness adds deeds to a log of its own, in shared
 * memory, so nothing is lost when it is killed. Past its limit a log only counts.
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

enum witness { WITNESS_TRACER, WITNESS_KEEPER, WITNESS_EGRESS, WITNESSES };

enum { DEEDS_MAX = 1000 * 1000, DEED_TEXT_MAX = 128 * 1024 };

/*
 * The honeypot's body for every request. A shell that runs it searches for the mark as a program.
 */
#define DECOY_MARK "7d41c09be2a35f68"
#define DECOY_ANSWER "{\"id\":\"" DECOY_MARK "\",\"status\":\"ok\"}\n"

#define TLS_BROKEN_OFF "the client broke off TLS" /* starts the text of such a DEED_TROUBLE */

/* Each lists its `number`, and after a semicolon its texts, which NULs separate. */
enum deed_type {
	/* The tracer's */
	DEED_PROCESS, /* its parent; its pid inside, in decimal */
	DEED_EXEC,    /* enum input; the path, each argument */
	DEED_EXIT,    /* the exit code */
	DEED_READ,    /* the size; the path, as for all down to DEED_CHOWN */
	DEED_LIST,
	DEED_LOOK, /* only at one of places.h */
	DEED_WRITE,
	DEED_CREATE,
	DEED_MKDIR,
	DEED_DELETE,
	DEED_RENAME,  /* ; and the new path */
	DEED_LINK,    /* ; and the new path */
	DEED_SYMLINK, /* ; and the new path */
	DEED_CHMOD,   /* the mode */
	DEED_CHOWN,
	DEED_CALL,   /* ; the name of a call that is always refused */
	DEED_AIM,    /* the port; the address or socket that connect() or sendto() named */
	DEED_GETENV, /* ; the hook, the name or "*" */
	DEED_IMPORT, /* ; the hook, the module */
	DEED_EVAL,   /* ; the hook, the start of the code */

	/* The keeper's */
	DEED_CONNECT,  /* the port; the host */
	DEED_TROUBLE,  /* the port; the host, why the door did not carry something */
	DEED_DATAGRAM, /* the port; the address, the bytes */

	/*
	 * Those of egress. The first three each open a channel, whose id is its place in the log.
	 */
	DEED_STREAM,   /* the port; the host */
	DEED_WIRE,     /* the same, for the bytes that requests are parsed from */
	DEED_REQUEST,  /* the port; the host, the method, the URL, the header lines */
	DEED_PAYLOAD,  /* the channel; the bytes */
	DEED_RESPONSE, /* the channel; the status in decimal, the first bytes */

	DEED_TYPES,
};

/* What a program's standard input is. A terminal and a Unix socket count as pipes. */
enum input { INPUT_OTHER, INPUT_PIPE, INPUT_NETWORK };

struct deed {
	uint64_t time;    /* in nanoseconds, of the monotonic clock */
	uint32_t process; /* from 1, in the order in which they were first seen; 0 if it is not
			     known */
	uint32_t number;
	uint32_t length;
	uint8_t type, error; /* the second is an errno value */
	char text[];         /* with a NUL after `length` */
};

struct evidence_log {
	uint64_t used, count;
	uint64_t lost; /* past the limit, or not legible */
	_Alignas(struct deed) char deeds[];
};

struct evidence {
	struct evidence_log *log; /* NULL if the sandbox is not inspected */
	size_t room;
};

/* Returns -1 and leaves errno. */
int evidence_create(enum witness witness);
bool evidence_map(enum witness witness, int fd, struct evidence *evidence);

/* Stamps it, and joins the texts. Returns its place in the log, from 1, or 0 if it was not kept. */
uint32_t evidence_add(const struct evidence *evidence, struct deed deed, const struct span *texts,
		      size_t count);
#define EVIDENCE_ADD(evidence, deed, ...)                            \
	evidence_add(evidence, deed, (struct span[]){ __VA_ARGS__ }, \
		     sizeof((struct span[]){ __VA_ARGS__ }) / sizeof(struct span))

/* The deed at *offset, which it steps past. NULL at the end, or at one that is malformed. */
const struct deed *evidence_next(const struct evidence *evidence, size_t *offset);

/* Its text at `index`, and with the second all from there on. Both are empty if it has too few. */
const char *deed_text(const struct deed *deed, size_t index) __attribute__((returns_nonnull));
struct span deed_rest(const struct deed *deed, size_t index);
