#include "runtime/frontends/serve/templates.h"

#include "policy/decide.h"
#include "policy/document.h"
#include "runtime/api/images.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/path.h"

#define ORIGIN "cordon serve"

enum { HOSTS_MAX = 1000, HOST_BYTES_MAX = 255 };

static void set(json_t *document, const char *heading, const char *key, const char *value)
{
	json_t *section = document_section(document, heading, ORIGIN);

	section_clear(section, key);
	section_add(section, key, span_of(value), ORIGIN);
}

static int compile(json_t *document, struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	*ret_policy = policy_compile(document, &problems);
	return *ret_policy ? 0 : fail(err, ERR_INVALID, "%s", problems.items[0]);
}

/* The server keeps the time itself, and the operator's own model is not for every key. */
static int adapt(const struct policy *given, const char *memory, struct policy **ret_policy,
		 struct error *err)
{
	json_auto_t *document = must(json_deep_copy(given->document));

	if (given->blocking.blocked.count + given->blocking.spared.count > 0)
		return fail(err, ERR_INVALID,
			    "'block' and 'unblock' are for requests to set; allow less instead");
	set(document, "limits", "lifetime", "0");
	set(document, "limits", "on_timeout", "pause");
	if (given->limits.memory == 0)
		set(document, "limits", "memory", memory);
	if (!given->user.origin)
		set(document, "process", "user", "user");
	if (!given->inference_off.origin)
		set(document, "network", "inference", "no");
	if (compile(document, ret_policy, err) < 0)
		return -1;
	return (*ret_policy)->limits.memory ? 0 :
					      fail(err, ERR_INVALID,
						   "every served sandbox needs a limit on its "
						   "memory; give --memory a size");
}

int templates_add(struct templates *templates, struct session *session, struct policy_choice choice,
		  const char *image, struct error *err)
{
	auto_free char *name = path_leaf(image       ? image :
					 choice.file ? choice.file :
						       choice.profile);
	auto_policy struct policy *given = NULL;
	struct image_description added;

	name[strlen(name) - (span_ends(span_of(name), ".ini") ? strlen(".ini") : 0)] = '\0';

	const struct template *namesake = templates_find(templates, name, err);
	if (namesake && (!image || namesake->image))
		return fail(err, ERR_INVALID,
			    "two templates are offered as '%s'; rename or leave out one", name);
	if (session_load_policy(session, choice, &given, NULL, err) < 0 ||
	    (image &&
	     images_add(session, image, &(struct image_options){ .most = IMAGE_BYTES_DEFAULT },
			&added, &templates->arena, err) < 0))
		return -1;
	if (namesake) {
		templates->list.items[namesake - templates->list.items].image = added.record.id;
		return 0;
	}

	struct template *template = list_append(&templates->arena, &templates->list);
	*template = (struct template){ arena_copy_text(&templates->arena, name),
				       image ? added.record.id : NULL };
	return adapt(given, templates->memory, &template->policy, err) < 0 ?
		       fail_within(err, "the template '%s'", name) :
		       0;
}

/* A name may come to lead anywhere that its section admits. */
static bool may_dial(const struct egress_section *section, struct address address)
{
	struct host host = host_from_address(address);
	bool has_name = section->hosts.count == 0;

	for (size_t i = 0; i < section->hosts.count; i++)
		has_name |= section->hosts.items[i].kind != HOST_RANGE;
	return (has_name || host_patterns_match(&section->hosts, &host) ||
		section->addresses.count > 0) &&
	       policy_admits_address(section, &host, address, true);
}

int templates_check_reach(const struct templates *templates, struct address address, uint16_t port,
			  struct error *err)
{
	for (size_t i = 0; i < templates->list.count; i++) {
		const struct policy *policy = templates->list.items[i].policy;

		for (size_t j = 0; j <= policy->egress.count; j++) {
			const struct egress_section *section = j < policy->egress.count ?
								       &policy->egress.items[j] :
								       &policy->anywhere;
			bool has_port = j < policy->egress.count ?
						ports_contain(&section->ports, port) :
						policy->otherwise.value != OTHERWISE_DENY;

			if (has_port && may_dial(section, address))
				return fail(err, ERR_DENIED,
					    "[%s] of the template '%s' could reach this server, at "
					    "%s port %u; narrow that, or listen elsewhere",
					    section->heading, templates->list.items[i].name,
					    address_text(address).text, port);
		}
	}
	return 0;
}

const struct template *templates_find(const struct templates *templates, const char *name,
				      struct error *err)
{
	auto_buffer struct buffer names = { 0 };

	for (size_t i = 0; i < templates->list.count; i++) {
		if (strcmp(templates->list.items[i].name, name) == 0)
			return &templates->list.items[i];
		buffer_printf(&names, "%s%s", i ? ", " : "", templates->list.items[i].name);
	}
	error_set(err, ERR_NOT_FOUND,
		  "the template '%.100s' is not on offer; use one of your snapshots, or of: %s",
		  name, buffer_text(&names));
	return NULL;
}

static int add_hosts(json_t *section, const char *key, const json_t *network, const char *member,
		     struct error *err)
{
	const json_t *hosts = json_object_get(network, member), *host;
	size_t index;

	if ((hosts && !json_is_null(hosts) && !json_is_array(hosts)) ||
	    json_array_size(hosts) > HOSTS_MAX)
		return fail(err, ERR_INVALID,
			    "%s is no list, or has over %d hosts; give a shorter one", member,
			    HOSTS_MAX);
	json_array_foreach(hosts, index, host) {
		const char *text = json_is_string(host) ? json_string_value(host) : "";

		if (!*text || strlen(text) > HOST_BYTES_MAX)
			return fail(err, ERR_INVALID,
				    "item %zu of %s is no host; give a name, an address or a range",
				    index + 1, member);
		section_add(section, key, span_of(text), member);
	}
	return 0;
}

/* To E2B it is a grant, so one that could not take effect is refused. */
static int check_spared(const struct template *template, const struct policy *narrowed,
			struct error *err)
{
	for (size_t i = 0; i < narrowed->blocking.spared.count; i++) {
		const struct host_pattern *wanted = &narrowed->blocking.spared.items[i];
		bool overlaps = template->policy->otherwise.value != OTHERWISE_DENY;

		for (size_t j = 0; j < narrowed->egress.count; j++)
			for (size_t k = 0; k < narrowed->egress.items[j].hosts.count; k++)
				overlaps |=
					host_pattern_includes(
						wanted,
						&narrowed->egress.items[j].hosts.items[k]) ||
					host_pattern_includes(
						&narrowed->egress.items[j].hosts.items[k], wanted);
		if (!overlaps)
			return fail(err, ERR_DENIED,
				    "the template '%s' does not allow %s, and allowOut can only "
				    "narrow it; ask the operator for one that does",
				    template->name,
				    wanted->kind == HOST_RANGE ?
					    address_text(wanted->range.first).text :
					    wanted->name);
	}
	return 0;
}

int template_narrow(const struct template *template, const json_t *network,
		    struct policy **ret_policy, struct error *err)
{
	json_auto_t *document = must(json_deep_copy(template->policy->document));
	json_t *section = document_section(document, "network", ORIGIN);

	if (json_is_false(json_object_get(network, "allow_internet_access")))
		section_add(section, "block", span_of("0.0.0.0/0"), "allow_internet_access");
	if (add_hosts(section, "block", network, "denyOut", err) < 0 ||
	    add_hosts(section, "unblock", network, "allowOut", err) < 0)
		return -1;
	if (section_entries(section, "block"))
		set(document, "network", "inference", "no");
	return compile(document, ret_policy, err) < 0 ? -1 :
							check_spared(template, *ret_policy, err);
}
