/*
 * The limit on a sandbox's own files. No quota is to be had without root, so the keeper follows the
 * filesystem's free space, which is cheap, and has a child measure the files whenever enough has
 * gone for the limit to have been passed. Past it every process is killed, and commands then start
 * with RLIMIT_FSIZE at 0, so that they can remove files but not grow any.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct keeper;

struct disk {
	bool is_over;
	uint64_t used, free_then; /* at the last measuring */
	uint64_t began, due;      /* that, and the next even if no space seems to have gone */
	struct event *answer;     /* while a child is measuring */
	pid_t child;
	bool again;
};

/* Measures the files before the first command. */
void disk_open(struct keeper *keeper);

/* Measures the files if there is cause. */
void disk_review(struct keeper *keeper);

/*
 * The same after a command. True if command_finish_ended will be called once the outcome is known.
 */
bool disk_settle(struct keeper *keeper);
