/*
 * Errors that carry their context. A function records what went wrong and returns -1 in one
 * statement; only a program's top level prints. Code tells errors apart by their kind, and never by
 * their text. The text may quote a sandbox's output, so whoever prints it escapes it.
 */
#pragma once

#include <stddef.h>

#define printf_like(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Negative, so that one argument can be either a kind or an errno value. */
enum error_kind {
	ERR_INTERNAL = 0, /* a fault of Cordon's, or of a stored file */
	ERR_NOT_FOUND = -1,
	ERR_EXISTS = -2,      /* or it conflicts with what exists */
	ERR_DENIED = -3,      /* a policy, a permission or one of Cordon's safeguards forbids it */
	ERR_INVALID = -4,     /* the request makes no sense */
	ERR_LIMIT = -5,       /* too much was asked, or the host has run out of something */
	ERR_UNAVAILABLE = -6, /* what it needs is not installed, not running, or has gone */
	ERR_LAST = ERR_UNAVAILABLE,
};

struct error {
	enum error_kind kind;
	int code;         /* an errno value, or 0 */
	size_t remedy_at; /* where in `text` the remedy starts, or 0 if there is none */
	char text[2048];  /* the message, and then "; " and the remedy */
};

/*
 * `cause` is a kind, or an errno value, which implies the kind and whose meaning is added to the
 * message. What follows the first "; " of `format` is the remedy.
 */
void error_set(struct error *err, int cause, const char *format, ...) printf_like(3, 4);

/* Appends a remedy to a recorded error. */
void error_advise(struct error *err, const char *format, ...) printf_like(2, 3);

/* Leaves only the message. Returns the remedy, or "", which lasts until `err` next changes. */
const char *error_take_remedy(struct error *err);

/* Puts the place in front of a recorded error. */
void error_place(struct error *err, const char *format, ...) printf_like(2, 3);

#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_advising(...) (error_advise(__VA_ARGS__), -1)
#define fail_within(...) (error_place(__VA_ARGS__), -1)
