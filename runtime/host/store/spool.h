/*
 * The detached jobs of a sandbox, in jobs/ID/ of its folder. They outlast a stop.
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

#define SPOOL_CLOSED           \
	{                      \
		0, -1,         \
		{              \
			-1, -1 \
		}              \
	}

void spool_close(struct spool *spool);
#define auto_spool cleanup_with(spool_close)

/* For the keeper. It takes the next id, and forgets the oldest jobs. */
int spool_create(int sandbox_folder, struct spool *spool, struct error *err);
void spool_note(const struct spool *spool, const json_t *fields);
void spool_add(struct spool *spool, int output, struct span piece);

/* The ids, in order. */
void spool_list(int sandbox_folder, struct strings *ids);

/* Returns -1 and leaves errno. */
int spool_open(int sandbox_folder, const char *id, struct spool *spool);
bool spool_is_running(const struct spool *spool);

/* With "id", and "status": running, exited, or lost if its keeper was killed. */
json_t *spool_describe(const struct spool *spool) never_null;

/* Adds what has not been read yet. Returns how many bytes before that are no longer kept. */
uint64_t spool_read(struct spool *spool, int output, struct buffer *into);
