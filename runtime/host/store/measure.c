#include "runtime/host/store/measure.h"

#include "runtime/host/store/sandbox.h"
#include "runtime/lib/files/walk.h"

/* An empty file is not free: a filesystem also runs out of inodes. */
static int add_entry(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	uint64_t *bytes = walk->context,
		 own = 512 * (uint64_t)(status->st_blocks ? status->st_blocks : 1);

	*bytes += S_ISDIR(status->st_mode) || status->st_nlink == 0 ? own : own / status->st_nlink;
	return S_ISDIR(status->st_mode) ? walk_enter(walk, parent, name) : 0;
}

struct measuring {
	int folder;
	const char *const *parts;
};

static int measure(const struct measuring *measuring, uint64_t *bytes, struct error *err)
{
	auto_walk struct walk walk = { add_entry, bytes, err };

	for (const char *const *part = measuring->parts; *part; part++)
		if (walk_enter(&walk, measuring->folder, *part) < 0)
			return -1;
	return 0;
}

static int answer_with_bytes(void *measuring, struct message *answer, struct error *err)
{
	uint64_t bytes = 0;
	int result = measure(measuring, &bytes, err);

	message_put_number(answer, bytes);
	return result;
}

int measure_task(void *folder, struct message *answer, struct error *err)
{
	return answer_with_bytes(&(struct measuring){ *(int *)folder, sandbox_parts }, answer, err);
}

int measure_as_owner(int folder, const char *const *parts, uint64_t *ret_bytes, struct error *err)
{
	struct measuring measuring = { folder, parts };
	auto_message struct message answer = { 0 };

	*ret_bytes = 0;
	if (measure(&measuring, ret_bytes, err) == 0)
		return 0;
	if (owner_run(answer_with_bytes, &measuring, &answer, err) < 0)
		return -1;
	*ret_bytes = message_get_number(&answer, UINT64_MAX);
	return 0;
}
