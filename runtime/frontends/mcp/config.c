#include "runtime/frontends/mcp/config.h"

#include <errno.h>
#include <string.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/worktree.h"

int mcp_config_add_policy(struct mcp_config *config, const char *name, struct policy *policy,
			  struct error *err)
{
	bool is_taken = mcp_config_find_policy(config, name, err);

	*list_append(&config->arena, &config->policies) =
		(struct offered_policy){ arena_copy_text(&config->arena, name), policy };
	return is_taken ? fail(err, ERR_INVALID,
			       "two policies are offered as '%s'; rename or leave out one", name) :
			  0;
}

/* An agent that can write there could swap a link in, between the check of a path and its use. */
static int check_unwritable(const struct policy *policy, const char *folder, struct error *err)
{
	for (size_t i = 0; i < policy->write.count; i++) {
		const struct entry *grant = &policy->write.items[i];

		if (grant->resolved &&
		    (path_within(grant->resolved, folder) || path_within(folder, grant->resolved)))
			return fail(
				err, ERR_INVALID,
				"--folder '%s' can be written through %s; offer it in only one way",
				folder, grant->origin);
	}
	return 0;
}

int mcp_config_add_folder(struct mcp_config *config, const char *path, struct error *err)
{
	auto_free char *as_folder = xformat("%s/.", path),
		       *real = *path ? realpath(as_folder, NULL) : NULL;

	if (!real)
		return fail(err, *path ? errno : ENOENT, "--folder: cannot use '%s'", path);
	for (size_t i = 0; i < config->policies.count; i++)
		if (check_unwritable(config->policies.items[i].policy, real, err) < 0)
			return -1;
	strings_add(&config->folders, real);
	return 0;
}

void mcp_config_free(struct mcp_config *config)
{
	for (size_t i = 0; i < config->policies.count; i++)
		policy_free(&config->policies.items[i].policy);
	strings_free(&config->folders);
	free(config->state);
	arena_free(&config->arena);
}

static void refuse(const struct mcp_config *config, const char *what, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	mcp_config_describe(config, &text);
	error_set(err, ERR_DENIED, "'%.200s' is not on offer. %s", what, buffer_text(&text));
}

const struct offered_policy *mcp_config_find_policy(const struct mcp_config *config,
						    const char *name, struct error *err)
{
	for (size_t i = 0; i < config->policies.count; i++)
		if (!name || strcmp(config->policies.items[i].name, name) == 0)
			return &config->policies.items[i];
	refuse(config, name ? name : "", err);
	return NULL;
}

/*
 * A pattern with a slash counts from the top of a copy, so a copy from further down would evade
 * it.
 */
static bool could_evade(const char *pattern, const char *start)
{
	struct span text = span_after(span_of(pattern), *pattern == '/');
	struct span fixed = span_first(text, span_until(text, "*?[\\"));
	struct span inner =
		span_after(span_of(pattern), span_starts(span_of(pattern), "**/") ? 3 : 0);

	return span_until(inner, "/") + 1 < inner.length &&
	       strncmp(start, fixed.data, smaller(strlen(start), fixed.length)) == 0;
}

/* `start` is what a copy is to start at, relative to an offered folder. */
static bool is_excluded(const struct policy *policy, const char *start)
{
	auto_strings struct strings patterns = { 0 };
	bool excluded = false;

	entries_values(&policy->exclude, &patterns);
	for (struct span rest = span_of(start), part; span_next(&rest, "/", &part);) {
		auto_free char *name = span_dup(part);

		excluded |= exclude_matches(&patterns, "", name, true);
	}
	for (size_t i = 0; *start && i < patterns.count; i++)
		excluded |= could_evade(patterns.items[i], start);
	return excluded;
}

char *mcp_config_find_path(const struct mcp_config *config, const struct policy *policy,
			   const char *path, struct error *err)
{
	auto_free char *clean =
		config->folders.count ? path_clean(config->folders.items[0], path) : NULL;
	auto_free char *real = clean ? realpath(clean, NULL) : NULL;
	bool is_named = false, is_reached = false;

	for (size_t i = 0; real && !path_within(real, config->state) && i < config->folders.count;
	     i++) {
		const char *folder = config->folders.items[i];

		is_named |= path_within(clean, folder);
		if (path_within(real, folder))
			is_reached |= !is_excluded(policy, real + strlen(folder) +
								   (real[strlen(folder)] == '/'));
	}
	if (is_named && is_reached && !entries_covering(&policy->hide, real))
		return take_pointer(&real);
	refuse(config, path, err);
	return NULL;
}

bool mcp_config_has_repository(const struct mcp_config *config, const struct policy *policy,
			       const char *folder)
{
	auto_worktree struct worktree worktree = { 0 };
	struct error refusal;

	if (worktree_find(folder, &worktree, &refusal) < 0)
		return false;
	if (!worktree.is_linked)
		return true;

	auto_free char *own = mcp_config_find_path(config, policy, worktree.own, &refusal),
		       *common = mcp_config_find_path(config, policy, worktree.common, &refusal);
	return own && common;
}

void mcp_config_write_terms(const struct mcp_config *config, const struct policy *policy,
			    struct buffer *terms)
{
	json_auto_t *both =
		must(json_pack("[Oo]", policy->document, json_from_strings(&config->folders)));

	json_write(terms, both, JSON_COMPACT | JSON_SORT_KEYS);
}

void mcp_config_describe(const struct mcp_config *config, struct buffer *text)
{
	buffer_add_text(text, "Profiles:");
	for (size_t i = 0; i < config->policies.count; i++)
		buffer_printf(text, "%s %s%s", i ? "," : "", config->policies.items[i].name,
			      i ? "" : " (the default)");
	buffer_printf(text, ". Host folders:%s", config->folders.count ? "" : " none");
	for (size_t i = 0; i < config->folders.count; i++)
		buffer_printf(text, "%s %s", i ? "," : "", config->folders.items[i]);
	buffer_add_text(text, ". Only the user can offer more.");
}
