/*
 * Errors that carry their context. A function records what went wrong and returns -1 in one
 * statement; only a program's top level prints. The text may quote a sandbox's output, so
 * whoever prints it escapes it.
 */
#pragma once

#define printf_like(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

struct error {
	int code; /* an errno value, or 0 */
	char text[2048];
};

/* Records the message, followed by the meaning of `code` unless that is 0. */
void error_set(struct error *err, int code, const char *format, ...) printf_like(3, 4);

/* Appends a remedy to a recorded error. */
void error_advise(struct error *err, const char *format, ...) printf_like(2, 3);

/* Puts the place in front of a recorded error. */
void error_place(struct error *err, const char *format, ...) printf_like(2, 3);

#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_advising(...) (error_advise(__VA_ARGS__), -1)
#define fail_within(...) (error_place(__VA_ARGS__), -1)
