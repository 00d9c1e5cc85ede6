#include "runtime/mcp/offer.h"

#include <errno.h>
#include <string.h>

#include "runtime/base/path.h"

int offer_add_policy(struct offer *offer, const char *name, struct policy *policy,
		     struct error *err)
{
	bool is_taken = offer_find_policy(offer, name, err);

	*list_append(&offer->arena, &offer->policies) =
		(struct offered_policy){ arena_copy_text(&offer->arena, name), policy };
	return is_taken ? fail(err, 0, "two policies are offered as '%s'; rename or leave out one",
			       name) :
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
				err, 0,
				"--folder '%s' can be written through %s; offer it in only one way",
				folder, grant->origin);
	}
	return 0;
}

int offer_add_folder(struct offer *offer, const char *path, struct error *err)
{
	auto_free char *as_folder = xformat("%s/.", path),
		       *real = *path ? realpath(as_folder, NULL) : NULL;

	if (!real)
		return fail(err, *path ? errno : ENOENT, "--folder: cannot use '%s'", path);
	for (size_t i = 0; i < offer->policies.count; i++)
		if (check_unwritable(offer->policies.items[i].policy, real, err) < 0)
			return -1;
	strings_add(&offer->folders, real);
	return 0;
}

void offer_free(struct offer *offer)
{
	for (size_t i = 0; i < offer->policies.count; i++)
		policy_free(&offer->policies.items[i].policy);
	strings_free(&offer->folders);
	arena_free(&offer->arena);
}

static void refuse(const struct offer *offer, const char *what, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	offer_describe(offer, &text);
	error_set(err, 0, "'%.200s' is not on offer. %s", what, buffer_text(&text));
}

const struct offered_policy *offer_find_policy(const struct offer *offer, const char *name,
					       struct error *err)
{
	for (size_t i = 0; i < offer->policies.count; i++)
		if (!name || strcmp(offer->policies.items[i].name, name) == 0)
			return &offer->policies.items[i];
	refuse(offer, name ? name : "", err);
	return NULL;
}

char *offer_find_path(const struct offer *offer, const char *path, struct error *err)
{
	auto_free char *clean =
		offer->folders.count ? path_clean(offer->folders.items[0], path) : NULL;
	auto_free char *real = clean ? realpath(clean, NULL) : NULL;
	bool is_named = false, is_reached = false;

	for (size_t i = 0; real && i < offer->folders.count; i++) {
		is_named |= path_within(clean, offer->folders.items[i]);
		is_reached |= path_within(real, offer->folders.items[i]);
	}
	if (is_named && is_reached)
		return take_pointer(&real);
	refuse(offer, path, err);
	return NULL;
}

void offer_describe(const struct offer *offer, struct buffer *text)
{
	buffer_add_text(text, "Profiles:");
	for (size_t i = 0; i < offer->policies.count; i++)
		buffer_printf(text, "%s %s%s", i ? "," : "", offer->policies.items[i].name,
			      i ? "" : " (the default)");
	buffer_printf(text, ". Host folders:%s", offer->folders.count ? "" : " none");
	for (size_t i = 0; i < offer->folders.count; i++)
		buffer_printf(text, "%s %s", i ? "," : "", offer->folders.items[i]);
	buffer_add_text(text, ". Only the user can offer more.");
}
