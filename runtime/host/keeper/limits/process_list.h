/* What the sandbox's own /proc says of its processes. All of it may change while it is read. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "runtime/lib/base/memory.h"

struct process {
	pid_t pid;
	char state; /* '?' if it could not be read */
	uint64_t threads, began;
	uint64_t resident_bytes; /* counts a shared page in each who has it */
};

/* All but init and the dead, the youngest first. */
struct process_list {
	struct process *items;
	size_t count;
	size_t listed; /* with init and the dead */
	uint64_t threads, resident_bytes;
	uint64_t cpu_ms; /* of these, of init, and of all that they have reaped */
	bool is_partial; /* /proc could not be listed */
	struct arena arena;
};

struct process_list process_list_take(int proc);
void process_list_free(struct process_list *processes);
#define auto_process_list cleanup_with(process_list_free)

/* Whether none of its threads can run. */
bool process_is_still(int proc, const struct process *process);

/* Whether it is stopped, or has been told to stop. */
bool process_is_stopping(int proc, const struct process *process);

/* Its share of the memory that only swap could take: what is private, and what is shared. */
void process_memory(int proc, const struct process *process, uint64_t *private, uint64_t *shared);

void process_kill(int proc, const struct process *process);

/* The space taken by open files that have no name, on the filesystem that `sample` is on. */
uint64_t process_list_unnamed_bytes(int proc, const struct process_list *processes, int sample);
