/*
 * A job is a command that exec_detach started. Its record and the end of its output are stored, so
 * looking at one neither starts nor resumes its sandbox. Waiting for one resumes the sandbox, which
 * is then not paused for as long as the session's connection lasts.
 */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/journal_record.h"

enum job_status { JOB_RUNNING, JOB_EXITED, JOB_LOST /* its keeper was killed */ };

struct job {
	uint32_t id;
	enum job_status status;
	struct strings argv;

	/* Once it has exited */
	int exit_code;
	bool timed_out;
	const char *error, *limit_detail; /* why it never ran, and the limit that it met; or "" */
	const char *hint;                 /* see struct exec_result */
	struct journal_records denials;

	json_t *object;      /* all of that as front ends print it, which owns the texts */
	struct spool *files; /* the API's own */
};

void job_free(struct job *job);
#define auto_job cleanup_with(job_free)

/* With a NULL `id`, the latest. */
int job_find(const struct session *session, const char *id, struct job *job, struct error *err);

/* Oldest first. The job is valid only during the call. */
int jobs_each(const struct session *session, void (*take)(const struct job *job, void *context),
	      void *context, struct error *err);

struct job_watch {
	bool waits;          /* for the job's end, or else only takes what there is */
	uint64_t timeout_ms; /* 0 for none */
	int client;          /* the wait also ends if this descriptor hangs up; may be -1 */

	/* Gets the output (0) and errors (1), and how many bytes before are gone. May be NULL. */
	int (*take)(void *context, int output, struct span bytes, uint64_t dropped,
		    struct error *err);
	void *context;
};

/* Passes the job's output on, and then brings *job up to date. */
int job_watch(struct session *session, struct job *job, const struct job_watch *watch,
	      struct error *err);

/* Fails if the job was lost. It is still running afterwards if the time ran out. */
int job_wait(struct session *session, struct job *job, uint64_t timeout_ms, struct error *err);

/* The job's object, with the output that job_watch has not passed on. */
json_t *job_json_with_output(const struct job *job) never_null;

/* SIGKILL reaches all that the job started, and any other signal its process group. */
int job_signal(struct session *session, const struct job *job, int signal, struct error *err);
