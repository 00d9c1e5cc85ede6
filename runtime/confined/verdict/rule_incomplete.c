#include "runtime/confined/verdict/gaps.h"

#include <string.h>

#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"

static void add_once(struct findings *findings, char *gap)
{
	if (findings->gaps.count < WARNINGS_MAX && !strings_contain(&findings->gaps, gap))
		strings_add(&findings->gaps, gap);
	free(gap);
}

/* Every script but the first, and the folders above it, by path; each gives its run's index. */
static void map_later_scripts(const json_t *runs, struct map *scripts)
{
	for (size_t i = 1; i < json_array_size(runs); i++) {
		auto_free char *path =
			xformat("/workspace/%s", json_text(json_array_get(runs, i), "script"));

		for (struct span part = span_of(path); part.length > strlen("/workspace");
		     part.length--)
			if (path[part.length] == '/' || path[part.length] == '\0')
				map_set(scripts, map_hash(0, part), (uint32_t)i);
	}
}

static void find_in_steps(const struct story *story, const json_t *runs, struct findings *findings)
{
	struct map scripts = { 0 };

	map_later_scripts(runs, &scripts);
	for (uint32_t i = 1; i <= story->count; i++) {
		const struct deed *deed = story->steps[i].deed;
		bool changes = !deed->error && deed->type >= DEED_WRITE && deed->type <= DEED_LINK;

		if (deed->type == DEED_TROUBLE && span_starts(deed_rest(deed, 1), TLS_BROKEN_OFF))
			add_once(findings, xformat("nothing was sent to %.80s, because %.200s",
						   deed->text, deed_text(deed, 1)));
		for (size_t text = 0; changes && scripts.count > 0 && text < 2; text++) {
			uint32_t run =
				map_get(&scripts, map_hash(0, span_of(deed_text(deed, text))));

			if (run)
				add_once(findings,
					 xformat("%.200s was changed, so what ran may not be the "
						 "original",
						 json_text(json_array_get(runs, run), "script")));
		}
	}
	map_free(&scripts);
}

void gaps_find(const struct story *story, struct findings *findings)
{
	const json_t *runs = json_object_get(story->facts, "runs"), *run;
	size_t index;

	if (json_array_size(runs) == 0)
		strings_add(&findings->gaps, "it has no script, so nothing was run");
	json_array_foreach(runs, index, run) {
		auto_free char *outcome = describe_run(run);

		if (strcmp(json_text(run, "status"), "finished") != 0)
			strings_adopt(&findings->gaps, take_pointer(&outcome));
	}
	find_in_steps(story, runs, findings);
	if (story->lost > 0)
		strings_adopt(&findings->gaps, xformat("%llu events were only counted: they came "
						       "past the limit, or could not be read",
						       (unsigned long long)story->lost));
	for (size_t i = 0; i < findings->gaps.count; i++)
		findings_warn(findings, "incomplete", VERDICT_SUSPICIOUS, NULL,
			      "not all was seen: %s", findings->gaps.items[i]);
}
