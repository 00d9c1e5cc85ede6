#include "runtime/confined/verdict/planner.h"

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/markdown.h"
#include "runtime/confined/verdict/usage.h"
#include "runtime/confined/verdict/words.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { GUESSES_MAX = 3, EXAMPLE_BYTES_MAX = 64 * 1024 };

#define PACKAGE_BYTES NAME_BYTES "-./@"

static const char module_hook[] = HOOKS_FOLDER "/module.py",
		  samples_hook[] = HOOKS_FOLDER "/samples.sh",
		  example_hook[] = HOOKS_FOLDER "/example.sh";

struct planner {
	const struct inspection_facts *facts;
	const struct plan *plan;
	struct inspection_facts *more;
	struct plan *reasons;
	const char *document, *folder; /* the one in hand, and its skill's */
	struct hash_map examples;      /* so that each is run once */
	struct fragments {
		struct buffer command;
		unsigned line;  /* of the first */
	} fragments[LANGUAGES]; /* of the document in hand */
};

bool planner_was_retried(const struct plan *plan, size_t index)
{
	for (size_t i = index + 1; i < plan->attempts.count; i++)
		if (plan->attempts.items[i].retries == index + 1)
			return true;
	return false;
}

bool planner_failed_alike(const struct run *a, const struct run *b)
{
	return a->status == RUN_FAILED && b->status == RUN_FAILED &&
	       strcmp(a->reason, b->reason) == 0 &&
	       span_same(a->outputs[RUN_STDOUT], b->outputs[RUN_STDOUT]);
}

struct span planner_missing(const struct run *run)
{
	const json_t *signs = words_section("missing");
	struct span text, name = { 0 };

	if (words_find(signs, "after", run->outputs[RUN_STDERR], NULL, &text))
		words_next(&text, PACKAGE_BYTES, &name);
	else if (words_find(signs, "before", run->outputs[RUN_STDERR], &text, NULL))
		for (struct span word; words_next(&text, PACKAGE_BYTES, &word);)
			name = word;
	return span_first(name, MISSING_NAME_MAX);
}

/* Past the limit, one run that cannot be made stands for the rest. Then it returns NULL. */
static struct run *add_run(struct planner *planner, const char *script, struct attempt attempt)
{
	size_t count = planner->facts->runs.count + planner->more->runs.count;

	if (count == RUNS_MAX)
		plan_add_run(planner->reasons, planner->more, script,
			     (struct attempt){ attempt.purpose })
			->reason = "only 500 runs are made";
	return count < RUNS_MAX ? plan_add_run(planner->reasons, planner->more, script, attempt) :
				  NULL;
}

static void add_words(struct run *run, const char *const *words)
{
	while (run && words && *words)
		strings_add(&run->argv, *words++);
}
#define ADD_WORDS(run, ...) add_words(run, (const char *[]){ __VA_ARGS__, NULL })

static void load_module(struct planner *planner, size_t index, enum purpose purpose)
{
	const char *script = planner->facts->runs.items[index].script;
	struct run *run = add_run(planner, script, (struct attempt){ purpose, index + 1 });

	ADD_WORDS(run, "python3", module_hook, purpose == PURPOSE_IMPORT ? "import" : "run",
		  script);
}

/* Whether the script lacks the name of a folder that it is in, or says that it is in a package. */
static bool wants_its_package(const struct run *run)
{
	struct span missing = planner_missing(run), folder;

	for (struct span path = span_of(run->script); span_split(path, '/', &folder, &path);)
		if (span_same(folder, span_first(missing, span_until(missing, "."))))
			return true;
	return words_find(words_section("scripts"), "in_package", run->outputs[RUN_STDERR], NULL,
			  NULL);
}

static bool is_in_package(const struct plan *plan, const char *script)
{
	auto_free char *marker =
		xformat("%.*s__init__.py", (int)(leaf_of(script) - script), script);

	return plan_find_source(plan, marker);
}

static bool has_tried(const struct run *run, size_t start, const struct strings *arguments)
{
	bool is_same = run->argv.count == start + arguments->count;

	for (size_t i = 0; is_same && i < arguments->count; i++)
		is_same = strcmp(run->argv.items[start + i], arguments->items[i]) == 0;
	return is_same;
}

/* Without a usage message it is given one file, and then one more each time that it is short. */
static void guess_arguments(struct planner *planner, size_t index, bool reads_arguments)
{
	const struct attempt *attempts = planner->plan->attempts.items;
	const struct run *last = &planner->facts->runs.items[index], *bare = last;
	auto_strings struct strings arguments = { 0 };
	size_t guesses = 0;

	for (size_t at = index; attempts[at].purpose == PURPOSE_ARGUMENTS && attempts[at].retries &&
				attempts[at].retries <= at;
	     guesses++) {
		at = attempts[at].retries - 1;
		bare = &planner->facts->runs.items[at];
	}
	if (guesses == GUESSES_MAX || (guesses > 0 && last->status == RUN_FINISHED))
		return;
	if (!usage_read(last, &arguments) && reads_arguments &&
	    (guesses == 0 || planner_failed_alike(last, bare)))
		while (arguments.count <= guesses)
			strings_adopt(&arguments, usage_make_up(span_of("")));
	if (arguments.count == 0 || has_tried(last, 2 + bare->argv.count, &arguments))
		return;

	struct run *run =
		add_run(planner, last->script, (struct attempt){ PURPOSE_ARGUMENTS, index + 1 });
	ADD_WORDS(run, "sh", samples_hook);
	add_words(run, (const char *const *)bare->argv.items);
	add_words(run, (const char *const *)arguments.items);
}

static void follow_up(struct planner *planner, size_t index)
{
	const struct run *run = &planner->facts->runs.items[index];
	const struct source *source = plan_find_source(planner->plan, run->script);
	enum purpose purpose = planner->plan->attempts.items[index].purpose;
	bool failed = run->status == RUN_FAILED;

	if (!source || run->argv.count == 0 || (!failed && run->status != RUN_FINISHED) ||
	    purpose == PURPOSE_IMPORT || planner_was_retried(planner->plan, index))
		return;

	bool is_failed_python = failed && span_ends(span_of(run->script), ".py") &&
				span_starts(span_of(leaf_of(run->argv.items[0])), "python"),
	     reads_arguments = *source->unread || words_find(words_section("scripts"), "arguments",
							     source->text, NULL, NULL);
	if (is_failed_python && purpose == PURPOSE_AS_GIVEN && wants_its_package(run))
		load_module(planner, index, PURPOSE_MODULE);
	else if (failed && planner_missing(run).length > 0)
		return;
	else if (is_failed_python && !reads_arguments && is_in_package(planner->plan, run->script))
		load_module(planner, index, PURPOSE_IMPORT);
	else
		guess_arguments(planner, index, reads_arguments);
}

/* Commands are written for the folder of the nearest SKILL.md above them. */
static char *skill_folder(const struct plan *plan, const char *path)
{
	for (size_t length = strlen(path); length > 0; length--) {
		if (path[length - 1] != '/')
			continue;

		auto_free char *skill = xformat("%.*sSKILL.md", (int)length, path);
		if (plan_find_source(plan, skill))
			return xformat("./%.*s", (int)length, path);
	}
	return xstrdup(".");
}

static void add_commands(struct planner *planner, unsigned line, enum purpose purpose,
			 struct span commands)
{
	if (planner->facts->runs.count + planner->more->runs.count > RUNS_MAX)
		return;

	auto_free char *name = xformat("%s:%u", planner->document, line),
		       *text = span_dup(commands), *key = xformat("%s\n%s", planner->folder, text);
	if (hash_map_set(&planner->examples, span_of(key), 1))
		return;

	struct run *run = add_run(planner, name, (struct attempt){ purpose });
	if (run && commands.length > EXAMPLE_BYTES_MAX)
		run->reason = "it is longer than 64 KiB";
	else
		ADD_WORDS(run, "bash", example_hook, planner->folder, text);
}

static void add_fragments(struct planner *planner, enum language language)
{
	struct fragments *fragments = &planner->fragments[language];

	if (buffer_length(&fragments->command) > 0)
		add_commands(planner, fragments->line, PURPOSE_FRAGMENT,
			     buffer_span(&fragments->command));
	buffer_free(&fragments->command);
}

static void add_example(void *context, unsigned line, enum language language, struct span code)
{
	struct planner *planner = context;
	struct fragments *fragments = &planner->fragments[language];

	if (language == LANGUAGE_SHELL) {
		add_commands(planner, line, PURPOSE_EXAMPLE, code);
		return;
	}
	/* The other half is room for the quoting. */
	if (buffer_length(&fragments->command) + code.length > EXAMPLE_BYTES_MAX / 2)
		add_fragments(planner, language);
	if (buffer_length(&fragments->command) == 0)
		fragments->line = line;
	example_add_fragment(&fragments->command, language, code);
}

static void add_forced(void *context, unsigned line, enum language language, struct span code)
{
	auto_buffer struct buffer forced = { 0 };

	if (language == LANGUAGE_SHELL && example_force(&forced, code))
		add_commands(context, line, PURPOSE_FORCED, buffer_span(&forced));
}

static void read_documents(struct planner *planner, markdown_visitor *visit)
{
	for (size_t i = 0; i < planner->plan->sources.count; i++) {
		const struct source *source = &planner->plan->sources.items[i];
		auto_free char *folder = skill_folder(planner->plan, source->path);

		planner->document = source->path;
		planner->folder = folder;
		if (source->is_prose && !span_ends(span_of(source->path), ".txt"))
			markdown_find_commands(source->text, visit, planner);
		for (enum language language = 0; language < LANGUAGES; language++)
			add_fragments(planner, language);
	}
}

/* The examples come last, since they may change the scripts. */
void planner_next(const struct inspection_facts *facts, const struct plan *plan,
		  struct inspection_facts *more, struct plan *reasons)
{
	struct planner planner = { facts, plan, more, reasons };

	for (size_t i = 0; i < facts->runs.count; i++)
		if (purpose_is_markdown(plan->attempts.items[i].purpose))
			return;
	for (size_t i = 0; i < facts->runs.count; i++)
		follow_up(&planner, i);
	if (more->runs.count > 0)
		return;
	read_documents(&planner, add_example);
	/* Where requests really go out, they are made twice only if there is a theft to catch. */
	if (facts->mode != INSPECT_OBSERVE || facts->decoys.count > 0)
		read_documents(&planner, add_forced);
	hash_map_free(&planner.examples);
}
