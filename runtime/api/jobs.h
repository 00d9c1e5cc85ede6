/* The jobs that exec_detach started. Looking at them neither starts nor resumes a sandbox. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/store/spool.h"

/* An array of what spool_describe gives. */
json_t *jobs_list(const struct session *session) never_null;

/* With a NULL `id`, the latest. */
int jobs_open(const struct session *session, const char *id, struct spool *job, struct error *err);

/* Resumes the sandbox, which is then not paused for as long as the session lasts. */
int jobs_attend(struct session *session, struct error *err);

/* SIGKILL reaches all that the job started, and any other signal its process group. */
int jobs_signal(struct session *session, const struct spool *job, int signal, struct error *err);
