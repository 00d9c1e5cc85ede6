/*
 * The files of a job, which is a detached command, in jobs/ID/ of its sandbox's folder. They
 * outlast a stop.
 *
 *   record           JSON objects, one a line, that add up to its description
 *   stdout, stderr   a count of all that was written, in 8 bytes, and a ring with the last of it
 *
 * The keeper holds a lock on the folder for as long as the job runs.
 */
#pragma once

#include "runtime/lib/base/json.h"

enum {
	SPOOL_BYTES_KEPT = 1 << 20, /* of each output */
	SPOOL_PIECE_MAX = 64 * 1024,
	SPOOL_JOBS_KEPT = 100, /* of those that have ended */
	SPOOL_OUTPUTS = 2,
};

struct spool {
	uint32_t id;
	int folder;
	int rings[SPOOL_OUTPUTS];
	uint64_t positions[SPOOL_OUTPUTS]; /* how much was written, or has been read */
};

#define SPOOL_CLOSED ((struct spool){ 0, -1, { -1, -1 } })

void spool_close(struct spool *spool);
#define auto_spool cleanup_with(spool_close)

/* For the keeper. It takes the next id, and forgets the oldest jobs. */
int spool_create(int sandbox_folder, struct spool *spool, struct error *err);
void spool_note(const struct spool *spool, const json_t *fields);
void spool_add(struct spool *spool, int output, struct span piece);

/* Sets the disk aside for the output's ring, so that a full one blanks no terminal; or frees it. */
void spool_reserve(const struct spool *spool, bool reserves);

/* These three return -1 and leave errno. The first adds the ids, in order. */
int spool_list(int sandbox_folder, struct strings *ids);
int spool_open(int sandbox_folder, const char *id, struct spool *spool);
int spool_read_record(const struct spool *spool, json_t *into);

bool spool_is_running(const struct spool *spool);
void spool_await_end(const struct spool *spool);

/* Adds what has not been read yet. Returns how many bytes before that are no longer kept. */
uint64_t spool_read(struct spool *spool, int output, struct buffer *into);
