#include "runtime/host/store/sandbox.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/document.h"
#include "runtime/host/store/journal.h"

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/base/remove.h"

void sandbox_close(struct sandbox *sandbox)
{
	close_fd(&sandbox->folder);
	close_fd(&sandbox->claim);
}

static int parent_of(const struct store *store, const struct sandbox *sandbox)
{
	return sandbox->throwaway ? store->scratch : store->sandboxes;
}

bool sandbox_has_image(const struct sandbox *sandbox)
{
	return faccessat(sandbox->folder, "layer", F_OK, 0) == 0;
}

char *sandbox_path(const struct sandbox *sandbox, const char *state_folder)
{
	return xformat("%s/%s/%s", state_folder, sandbox->throwaway ? "scratch" : "sandboxes",
		       sandbox->name);
}

int sandbox_open(const struct store *store, const char *name, struct sandbox *sandbox,
		 struct error *err)
{
	if (sandbox_check_name(name, err) < 0)
		return -1;
	sandbox_close(sandbox);
	snprintf(sandbox->name, sizeof(sandbox->name), "%s", name);
	for (int throwaway = 0; throwaway <= 1; throwaway++) {
		sandbox->throwaway = throwaway;
		sandbox->folder =
			openat(parent_of(store, sandbox), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (sandbox->folder < 0 && errno != ENOENT)
			return fail(err, errno, "cannot open the sandbox '%s' in '%s'", name,
				    store->path);
		/* A throwaway that is not running is half made, half gone or abandoned. */
		int state = sandbox->folder < 0 ? SANDBOX_STOPPED :
			    throwaway           ? sandbox_state(sandbox, err) :
						  SANDBOX_RUNNING;
		if (state != SANDBOX_STOPPED)
			return state < 0 ? -1 : 0;
	}
	sandbox_close(sandbox);
	error_set(err, ERR_NOT_FOUND, "there is no sandbox '%s'", name);
	err->code = ENOENT;
	return -1;
}

static int write_json(int folder, const char *name, const json_t *value, bool durably)
{
	auto_buffer struct buffer text = { 0 };

	json_write(&text, value, JSON_COMPACT);
	return (durably ? file_replace : file_create)(folder, name, 0600, buffer_span(&text));
}

static void put_labels(json_t *record, const struct strings *labels)
{
	for (size_t i = 0; labels && i < labels->count; i++) {
		struct span name, value;

		span_split(span_of(labels->items[i]), '=', &name, &value);

		auto_free char *key = span_dup(name);
		json_object_set_new(json_member_object(record, "labels"), key,
				    json_from_span(value));
	}
}

static int fill(int folder, const struct sandbox_spec *spec)
{
	static const char *const writable[] = { "workspace", "home", "layer", "layer/upper",
						"layer/work" };
	json_auto_t *record = must(json_object());

	json_put_text(record, "name", spec->name);
	json_put_text(record, "profile", spec->profile);
	json_put_text(record, "agent", spec->agent);
	json_put_text(record, "created", clock_stamp(0).text);
	json_object_set_new(record, "variables", json_from_strings(&spec->variables));
	put_labels(record, spec->labels);
	json_put_text(record, "image", spec->image);
	json_put_text(record, "project", spec->project);
	json_put_text(record, "inspection", spec->inspection);
	for (size_t i = 0; i < (spec->image ? COUNT(writable) : 2); i++) {
		if (mkdirat(folder, writable[i], 0755) < 0)
			return -1;
		if (spec->owner != geteuid() &&
		    fchownat(folder, writable[i], spec->owner, spec->group, 0) < 0)
			return -1;
	}
	if ((spec->discards && file_create(folder, "discard", 0600, span_of("")) < 0) ||
	    (spec->terms.length > 0 && file_create(folder, "kept", 0600, spec->terms) < 0) ||
	    write_json(folder, "sandbox.json", record, !spec->throwaway) < 0)
		return -1;
	return write_json(folder, "policy.json", spec->policy->document, !spec->throwaway);
}

static int name_taken(const char *name, struct error *err)
{
	error_set(err, ERR_EXISTS,
		  "the sandbox '%s' already exists; choose another name, or run 'cordon "
		  "delete %s'",
		  name, name);
	err->code = EEXIST;
	return -1;
}

void sandbox_log(const struct sandbox *sandbox, json_t *record)
{
	auto_policy struct policy *policy = NULL;
	struct journal journal;
	struct error ignored; /* a damaged policy names no audit */

	sandbox_read_policy(sandbox, &policy, &ignored);
	journal_open(&journal, sandbox->folder, sandbox->name, policy);
	journal_append(&journal, JOURNAL_ACTIONS, record);
	journal_close(&journal);
}

static int publish(const struct store *store, const char *temporary, struct sandbox *sandbox)
{
	sandbox_log(sandbox, journal_record("lifecycle", "created"));
	/* A sandbox's folder is never empty, so this cannot replace one. */
	if (renameat(store->scratch, temporary, store->sandboxes, sandbox->name) < 0)
		return -1;
	return flock(sandbox->folder, LOCK_UN);
}

static int claim(struct sandbox *sandbox)
{
	sandbox->claim =
		openat(sandbox->folder, "unfinished", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	return sandbox->claim < 0 ? -1 : flock(sandbox->claim, LOCK_EX);
}

void sandbox_finish(struct sandbox *sandbox)
{
	if (sandbox->claim >= 0)
		unlinkat(sandbox->folder, "unfinished", 0);
	close_fd(&sandbox->claim);
}

bool sandbox_is_unfinished(const struct sandbox *sandbox)
{
	return faccessat(sandbox->folder, "unfinished", F_OK, 0) == 0;
}

int sandbox_is_abandoned(const struct sandbox *sandbox, struct error *err)
{
	auto_fd int file = openat(sandbox->folder, "unfinished", O_RDONLY | O_CLOEXEC);

	if (file < 0 && is_shortage(errno))
		return fail(err, errno, "cannot open the sandbox '%s'", sandbox->name);
	/* It may have been finished since the file was opened. */
	return file >= 0 && flock(file, LOCK_SH | LOCK_NB) == 0 && sandbox_is_unfinished(sandbox);
}

static int complete(const struct store *store, const char *temporary,
		    const struct sandbox_spec *spec, struct sandbox *sandbox, struct error *err)
{
	bool filled =
		fill(sandbox->folder, spec) == 0 && (!spec->is_unfinished || claim(sandbox) == 0);

	if (filled && spec->fill && spec->fill(spec->context, sandbox->folder, err) < 0)
		return -1;
	if (filled && (spec->throwaway || publish(store, temporary, sandbox) == 0))
		return 0;
	if (errno == EEXIST || errno == ENOTEMPTY)
		return name_taken(spec->name, err);
	return fail(err, errno, "cannot make the sandbox '%s' in '%s'", spec->name, store->path);
}

int sandbox_make(const struct store *store, const struct sandbox_spec *spec,
		 struct sandbox *sandbox, struct error *err)
{
	auto_free char *temporary =
		spec->throwaway ? xstrdup(spec->name) : store_random_name(".new-");
	struct error ignored;

	store_sweep(store);
	if (sandbox_open(store, spec->name, sandbox, err) == 0)
		return name_taken(spec->name, err);
	if (err->code != ENOENT)
		return -1;
	sandbox->throwaway = spec->throwaway;
	if (store_make_scratch(store, temporary, &sandbox->folder, err) < 0)
		return err->code == EEXIST ? name_taken(spec->name, err) : -1;
	if (complete(store, temporary, spec, sandbox, err) == 0)
		return 0;
	remove_tree(store->scratch, temporary, &ignored);
	sandbox_close(sandbox);
	return -1;
}

bool sandbox_exists(const struct store *store, const struct sandbox *sandbox)
{
	struct stat held, named;

	return fstat(sandbox->folder, &held) == 0 &&
	       fstatat(parent_of(store, sandbox), sandbox->name, &named, 0) == 0 &&
	       held.st_ino == named.st_ino;
}

int store_list(const struct store *store, struct strings *names, struct error *err)
{
	const int parents[] = { store->sandboxes, store->scratch };

	for (size_t i = 0; i < COUNT(parents); i++) {
		auto_dir DIR *dir = dir_open(parents[i], ".");

		if (!dir)
			return fail(err, errno, "cannot list the sandboxes in '%s'", store->path);
		for (const struct dirent *entry; (entry = dir_next(dir));)
			if (sandbox_name_is_valid(entry->d_name))
				strings_add(names, entry->d_name);
	}
	return 0;
}

/* Gives a failure to read one of the sandbox's files its place and, if that is damage, a remedy. */
static int explain_unread(const struct sandbox *sandbox, bool is_policy, struct error *err)
{
	const char *name = sandbox->name;

	error_place(err, "sandbox '%s'", name);
	if (is_shortage(err->code))
		return -1;
	if (is_policy)
		error_advise(err,
			     "give it a new policy with 'cordon policy set %s --profile coder'",
			     name);
	error_advise(err, "'cordon download %s /workspace' gets its files", name);
	/* One that is being deleted has lost its files too, and is simply not there. */
	if (err->code != ENOENT || faccessat(sandbox->folder, "workspace", F_OK, 0) == 0) {
		err->kind = ERR_INTERNAL;
		err->code = SANDBOX_DAMAGED;
	}
	return -1;
}

static int read_record_json(const struct sandbox *sandbox, json_t **ret_record, struct error *err)
{
	if (json_read_file(sandbox->folder, "sandbox.json", ret_record, err) < 0)
		return explain_unread(sandbox, false, err);
	return 0;
}

int sandbox_record_read(const struct sandbox *sandbox, struct sandbox_record *record,
			struct error *err)
{
	static const struct member members[] = {
		MEMBER(struct sandbox_record, TEXT, profile),
		MEMBER(struct sandbox_record, TEXT, agent),
		MEMBER(struct sandbox_record, TEXT, created),
		MEMBER(struct sandbox_record, TEXTS, variables),
		MEMBER(struct sandbox_record, TEXT, image),
		MEMBER(struct sandbox_record, TEXT, project),
		MEMBER(struct sandbox_record, TEXT, inspection),
		{ 0 },
	};
	json_auto_t *object = NULL;
	const char *key;
	json_t *value;
	int result = sandbox->folder < 0 ? 0 : read_record_json(sandbox, &object, err);

	record_read(members, object, record, &record->arena);
	json_object_foreach(json_object_get(object, "labels"), key, value)
		if (json_is_string(value))
			strings_adopt(&record->labels,
				      xformat("%s=%s", key, json_string_value(value)));
	return result;
}

void sandbox_record_free(struct sandbox_record *record)
{
	strings_free(&record->labels);
	arena_free(&record->arena);
}

int sandbox_write_terms(const struct sandbox *sandbox, struct span terms, struct error *err)
{
	if (file_replace(sandbox->folder, "kept", 0600, terms) < 0)
		return fail(err, errno, "cannot write the terms of '%s'", sandbox->name);
	return 0;
}

int sandbox_read_terms(const struct sandbox *sandbox, struct buffer *terms, struct error *err)
{
	enum { TERMS_MAX = 64 << 20 };

	if (file_read(sandbox->folder, "kept", TERMS_MAX, terms) < 0)
		return fail(err, errno, "cannot read the terms of '%s'", sandbox->name);
	return 0;
}

int sandbox_read_policy(const struct sandbox *sandbox, struct policy **ret_policy,
			struct error *err)
{
	json_auto_t *document = NULL;

	if (json_read_file(sandbox->folder, "policy.json", &document, err) == 0 &&
	    policy_from_stored(document, ret_policy, err) == 0)
		return 0;
	if (json_number(document, "version") > DOCUMENT_VERSION)
		return fail_within(err, "sandbox '%s'", sandbox->name);
	return explain_unread(sandbox, true, err);
}

int sandbox_check(const struct sandbox *sandbox, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	json_auto_t *record = NULL;

	return sandbox_read_policy(sandbox, &policy, err) < 0 ?
		       -1 :
		       read_record_json(sandbox, &record, err);
}

static struct short_text revision_file(uint64_t revision)
{
	struct short_text name;

	snprintf(name.text, sizeof(name.text), "policy.%u.json", (unsigned)revision);
	return name;
}

int sandbox_read_revision(const struct sandbox *sandbox, uint64_t revision, json_t **ret_document,
			  struct error *err)
{
	json_auto_t *newest = NULL;

	if (json_read_file(sandbox->folder, "policy.json", &newest, err) < 0)
		return explain_unread(sandbox, true, err);
	if (json_number(newest, "revision") == 0)
		json_put_number(newest, "revision", 1);
	if (revision == 0 || revision == json_number(newest, "revision")) {
		*ret_document = take_pointer(&newest);
		return 0;
	}
	if (json_read_file(sandbox->folder, revision_file(revision).text, ret_document, err) == 0)
		return 0;
	if (err->code != ENOENT)
		return fail_within(err, "sandbox '%s'", sandbox->name);
	return fail(err, ERR_NOT_FOUND, "'%s' has no revision %u; see 'cordon policy list %s'",
		    sandbox->name, (unsigned)revision, sandbox->name);
}

/* The highest revision that has a file of its own, or 0. */
static uint64_t last_old_revision(DIR *dir)
{
	uint64_t last = 0, number;

	for (const struct dirent *entry; (entry = dir_next(dir));) {
		struct span rest = span_after(span_of(entry->d_name), strlen("policy."));

		if (span_to_number(span_first(rest, span_until(rest, ".")), INT32_MAX, &number) &&
		    strcmp(entry->d_name, revision_file(number).text) == 0 && number > last)
			last = number;
	}
	return last;
}

/* A damaged policy is replaced, and not kept as a revision. */
int sandbox_write_policy(const struct sandbox *sandbox, json_t *document, const char *change,
			 struct error *err)
{
	json_auto_t *old = NULL;

	if (sandbox_read_revision(sandbox, 0, &old, err) < 0 && err->code != SANDBOX_DAMAGED)
		return -1;

	auto_dir DIR *dir = old ? NULL : dir_open(sandbox->folder, ".");
	if (!old && !dir)
		return fail(err, errno, "cannot store the policy of '%s'", sandbox->name);

	uint64_t revision = old ? json_number(old, "revision") : last_old_revision(dir);
	json_put_number(document, "revision", revision + 1);
	json_put_text(document, "time", clock_stamp(0).text);
	json_put_text(document, "change", change);
	if ((old && write_json(sandbox->folder, revision_file(revision).text, old, true) < 0) ||
	    write_json(sandbox->folder, "policy.json", document, true) < 0)
		return fail(err, errno, "cannot store the policy of '%s'", sandbox->name);
	if (revision >= REVISIONS_KEPT)
		unlinkat(sandbox->folder, revision_file(revision + 1 - REVISIONS_KEPT).text, 0);
	return 0;
}

int sandbox_set_profile(const struct sandbox *sandbox, const char *profile, struct error *err)
{
	json_auto_t *record = NULL;

	if (read_record_json(sandbox, &record, err) < 0)
		return -1;
	json_put_text(record, "profile", profile);
	if (write_json(sandbox->folder, "sandbox.json", record, true) < 0)
		return fail(err, errno, "cannot store the record of '%s'", sandbox->name);
	return 0;
}

static struct flock lock_region(enum sandbox_lock lock)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = lock, .l_len = 1 };
}

int sandbox_lock(const struct sandbox *sandbox, enum sandbox_lock lock, int *ret_held,
		 struct error *err)
{
	auto_fd int file = openat(sandbox->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct flock region = lock_region(lock);

	if (file < 0 || TEMP_FAILURE_RETRY(fcntl(file, F_OFD_SETLKW, &region)) < 0)
		return fail(err, errno, "cannot lock the sandbox '%s'", sandbox->name);
	*ret_held = take_fd(&file);
	return 0;
}

int sandbox_state(const struct sandbox *sandbox, struct error *err)
{
	auto_fd int file = openat(sandbox->folder, "lock", O_RDONLY | O_CLOEXEC);
	struct flock alive = lock_region(LOCK_ALIVE), paused = lock_region(LOCK_PAUSED);

	if (file < 0 && is_shortage(errno))
		return fail(err, errno, "cannot tell whether '%s' is running", sandbox->name);
	if (file < 0 || fcntl(file, F_OFD_GETLK, &alive) < 0 || alive.l_type == F_UNLCK)
		return SANDBOX_STOPPED;
	return fcntl(file, F_OFD_GETLK, &paused) == 0 && paused.l_type != F_UNLCK ? SANDBOX_PAUSED :
										    SANDBOX_RUNNING;
}

void sandbox_show_paused(int alive, bool paused)
{
	struct flock region = lock_region(LOCK_PAUSED);

	region.l_type = paused ? F_WRLCK : F_UNLCK;
	fcntl(alive, F_OFD_SETLK, &region);
}

struct sockaddr_un sandbox_control_address(const struct sandbox *sandbox)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/control",
		 fd_path(sandbox->folder).text);
	return address;
}
