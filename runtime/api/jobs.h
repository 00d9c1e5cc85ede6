/*
 * A job is a command that exec_detach started. Its record and the end of its output are stored, so
 * looking at one neither starts nor resumes its sandbox. Waiting for one resumes the sandbox, which
 * is then not paused for as long as the session's connection lasts.
 */
#pragma once

#include "runtime/api/exec.h"

enum job_status { JOB_RUNNING, JOB_EXITED, JOB_LOST /* its keeper was killed */ };

struct job {
	uint32_t id;
	enum job_status status;
	struct strings argv;
	bool has_terminal;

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

/* The same for one with a terminal. With a NULL `id`, one that runs comes before any that has
 * ended. */
int job_find_terminal(const struct session *session, const char *id, struct job *job,
		      struct error *err);

/* Brings *job up to date. Fails if it was lost. */
int job_refresh(const struct session *session, struct job *job, struct error *err);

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

/* A hold on a job's terminal. Any number of sessions may have one. */
struct attachment {
	int terminal;        /* its master, for keys and its size but not for reading; or -1 */
	int news;            /* readable when there is more for job_read; -1 if the job has ended */
	uint64_t live_from;  /* the output before this is scrollback */
	struct buffer modes; /* switches a terminal to the job's modes, if the scrollback is cut */
};

#define ATTACHMENT_NONE ((struct attachment){ -1, -1, UINT64_MAX })

void attachment_close(struct attachment *attachment);
#define auto_attachment cleanup_with(attachment_close)

/* Resumes the sandbox, if the job still runs. */
int job_attach(struct session *session, const struct job *job, struct attachment *attachment,
	       struct error *err);

/* Starts a job on a terminal, and is attached before the job has written anything. */
int job_start_attached(struct session *session, const struct exec_request *request, struct job *job,
		       struct attachment *attachment, struct error *err);

/* Call when `news` is readable. Returns false once the job has ended. */
bool job_take_news(const struct job *job, const struct attachment *attachment);

/* Adds the output that has not been read yet. Returns how many bytes before that are gone. */
uint64_t job_read(struct job *job, struct buffer *into);

/* The job's object, with the output that job_watch has not passed on. */
json_t *job_json_with_output(const struct job *job) never_null;

/* SIGKILL reaches all that the job started, and any other signal its process group. */
int job_signal(struct session *session, const struct job *job, int signal, struct error *err);
