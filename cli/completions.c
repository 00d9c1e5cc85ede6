/*
 * completions. Each shell's script only hands the words so far to "cordon completions words", which
 * answers from the tables of commands and options, so a script never goes out of date. The first
 * line of the answer says whether the shell should offer files too.
 */
#include <stdio.h>
#include <string.h>

#include "cli/gateway.h"
#include "cli/help.h"
#include "policy/profile.h"

static const struct {
	const char *shell, *script;
} scripts[] = {
	{ "bash",
	  "_cordon() {\n"
	  "\tlocal words answer line=${COMP_LINE:0:COMP_POINT}\n"
	  "\tread -ra words <<<\"$line\"\n"
	  "\t[[ $line == *[[:space:]] ]] && words+=('')\n"
	  "\tmapfile -t answer < <(\"${1/#~\\//$HOME/}\" completions words -- \"${words[@]:1}\" "
	  "2>/dev/null)\n"
	  "\tCOMPREPLY=(\"${answer[@]:1}\")\n"
	  "\tif [[ ${answer[0]-} == files ]]; then\n"
	  "\t\tcompopt -o filenames 2>/dev/null\n"
	  "\t\tmapfile -tO \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -f -- \"$2\")\n"
	  "\tfi\n"
	  "\tif [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *: ]]; then\n"
	  "\t\tcompopt -o nospace +o filenames 2>/dev/null\n"
	  "\tfi\n"
	  "}\n"
	  "complete -F _cordon cordon\n" },
	{ "zsh",
	  "#compdef cordon\n"
	  "_cordon() {\n"
	  "\tlocal -a answer offers\n"
	  "\tanswer=(\"${(@f)$(${~words[1]} completions words -- \"${(@Q)words[2,CURRENT]}\" "
	  "2>/dev/null)}\")\n"
	  "\toffers=(${answer[2,-1]})\n"
	  "\tcompadd -- ${offers:#*:}\n"
	  "\tcompadd -S '' -- ${(M)offers:#*:}\n"
	  "\t[[ $answer[1] == files ]] && _files\n"
	  "\t(( compstate[nmatches] ))\n"
	  "}\n"
	  "if [[ $funcstack[1] == _cordon ]]; then _cordon \"$@\"; else compdef _cordon cordon; "
	  "fi\n" },
	{ "fish", "function __cordon_complete\n"
		  "\tset -l words (commandline -opc)\n"
		  "\tset -l current (commandline -ct)\n"
		  "\tset -e words[1]\n"
		  "\tset -l answer (cordon completions words -- $words \"$current\" 2>/dev/null)\n"
		  "\ttest \"$answer[1]\" = files; and __fish_complete_path \"$current\"\n"
		  "\tset -e answer[1]\n"
		  "\tstring join \\n -- $answer\n"
		  "end\n"
		  "complete -c cordon -f -a '(__cordon_complete)'\n" },
};

struct completion {
	const char *typed; /* of the word in hand */
	const struct command_row *table;
	struct session *session;
	struct strings offers;
	bool files;
};

static void offer(struct completion *completion, const char *before, struct span word,
		  const char *after)
{
	auto_free char *whole = xformat("%s%.*s%s", before, SPAN_ARGS(word), after);

	if (span_starts(span_of(whole), completion->typed) &&
	    !strings_contain(&completion->offers, whole))
		strings_add(&completion->offers, whole);
}

static void offer_each(struct completion *completion, const char *words)
{
	for (struct span rest = span_of(words), word; span_next(&rest, " ", &word);)
		offer(completion, "", word, "");
}

static void offer_sandboxes(struct completion *completion, const char *after)
{
	auto_strings struct strings names = { 0 };
	struct error ignored; /* there is then nothing to offer */

	if (gateway_chosen())
		gateway_list(gateway_chosen(), &names, &ignored);
	else
		session_list(completion->session, &names, &ignored);
	for (size_t i = 0; i < names.count; i++)
		offer(completion, "", span_of(names.items[i]), after);
}

/* The next word of each command whose name starts with `words`. */
static void offer_commands(struct completion *completion, char **words)
{
	const struct subcommand *command;

	for (const struct command_row *cursor = completion->table;
	     (command = command_next(&cursor));) {
		struct span rest = span_of(command->name), next;

		if (!words[command_match(&rest, words)] && span_next(&rest, " ", &next))
			offer(completion, "", next, "");
	}
}

/* The option that `word` is, if the next word has to be its value. */
static enum option awaiting_value(const struct subcommand *command, const char *word)
{
	const char *value;

	if (word[0] != '-' || word[1] == '\0')
		return OPTION_COUNT;

	enum option option = option_find(word, command->options | COMMON_OPTIONS, &value);
	return option != OPTION_COUNT && option_rows[option].value && !value ? option :
									       OPTION_COUNT;
}

static bool names_a_path(struct span form)
{
	static const char *const forms[] = { "FILE", "DIR", "SRC", "SOURCE", "DEST", "IMAGE" };

	for (struct span word; span_next(&form, " []():.", &word);)
		for (size_t i = 0; i < COUNT(forms); i++)
			if (span_is(word, forms[i]))
				return true;
	return false;
}

/* The NAME of a provider is not a sandbox's, and that of "create" is new. */
static bool names_sandboxes(const struct subcommand *command)
{
	return (command->options & TAKES(NAME)) && command != &create_command &&
	       command != &run_command && !span_starts(span_of(command->name), "provider ");
}

static void offer_values(struct completion *completion, const struct subcommand *command,
			 enum option option)
{
	auto_strings struct strings profiles = { 0 };

	if (option == OPTION_NAME && names_sandboxes(command))
		offer_sandboxes(completion, "");
	if (option == OPTION_OUTPUT)
		offer_each(completion, "json table");
	if (strcmp(option_rows[option].value, "PROFILE") == 0)
		profile_list(&profiles);
	for (size_t i = 0; i < profiles.count; i++)
		offer(completion, "", span_of(profiles.items[i]), "");
	completion->files = names_a_path(span_of(option_rows[option].value));
}

static void offer_words(struct completion *completion, const struct subcommand *command,
			const struct arguments *arguments)
{
	size_t name_at = command == &forward_start_command || command == &forward_stop_command;
	bool wants_name =
		arguments->words.count == name_at && !option_value(arguments, OPTION_NAME);

	if (command == &completions_command && arguments->words.count == 0)
		for (size_t i = 0; i < COUNT(scripts); i++)
			offer_each(completion, scripts[i].shell);
	if (command == &copy_command && !strpbrk(completion->typed, "/:"))
		offer_sandboxes(completion, ":");
	if (names_sandboxes(command) && (wants_name || command == &delete_command))
		offer_sandboxes(completion, "");
	else
		completion->files =
			names_a_path(span_of(command->usage)) && !strchr(completion->typed, ':');
}

static void offer_arguments(struct completion *completion, const struct subcommand *command,
			    char **argv)
{
	cleanup_with(arguments_free) struct arguments arguments = { 0 };
	enum option option = OPTION_COUNT;
	struct error ignored; /* the line is not finished */

	for (char **word = argv; *word; word++) {
		if (strcmp(*word, "--") == 0 && command->runs)
			return;
		option = option == OPTION_COUNT ? awaiting_value(command, *word) : OPTION_COUNT;
	}
	arguments_parse(&arguments, argv, command->options, command->runs, &ignored);
	if (option != OPTION_COUNT)
		offer_values(completion, command, option);
	else if (*completion->typed != '-')
		offer_words(completion, command, &arguments);
	for (int i = 0; i < OPTION_COUNT && option == OPTION_COUNT && *completion->typed == '-';
	     i++)
		if ((command->options | COMMON_OPTIONS) & OPTION_BIT(i))
			offer(completion, "--", span_of(option_rows[i].name), "");
}

/* `argv` has the finished words. */
static void complete(struct completion *completion, char **argv)
{
	struct error ignored;

	if (*argv && !argv[1] && (strcmp(*argv, "-g") == 0 || strcmp(*argv, "--gateway") == 0))
		return;
	gateway_take_option(&argv);
	while (*argv && (strcmp(*argv, "help") == 0 || strcmp(*argv, "sandbox") == 0))
		argv++;
	if (!*argv) {
		offer_commands(completion, argv);
		offer_each(completion, *completion->typed == '-' ? "--gateway --help --version" :
								   "help sandbox");
		return;
	}
	offer_commands(completion, argv);

	const struct subcommand *command = command_find(completion->table, &argv, &ignored);
	if (command)
		offer_arguments(completion, command, argv);
}

static int answer(struct arguments *arguments, struct session *session)
{
	auto_free char **argv = xcalloc(arguments_left(arguments) + 1, sizeof(*argv));
	struct completion completion = { .table = arguments->table, .session = session };

	memcpy(argv, arguments->words.items + arguments->words_taken,
	       (arguments_left(arguments) - 1) * sizeof(*argv));
	completion.typed = arguments->words.items[arguments->words.count - 1];
	complete(&completion, argv);
	puts(completion.files ? "files" : "words");
	for (size_t i = 0; i < completion.offers.count; i++)
		puts(completion.offers.items[i]);
	strings_free(&completion.offers);
	return 0;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *shell = arguments_take(arguments);

	if (!shell)
		return misuse(err, "name a shell: bash, zsh or fish");
	if (strcmp(shell, "words") == 0 && arguments_left(arguments) > 0)
		return answer(arguments, session);
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < COUNT(scripts); i++)
		if (strcmp(scripts[i].shell, shell) == 0)
			return fputs(scripts[i].script, stdout) < 0;
	return misuse(err, "there are no completions for '%s'; use bash, zsh or fish", shell);
}

const struct subcommand completions_command = {
	.name = "completions",
	.usage = "bash|zsh|fish",
	.summary = "Print a script that completes commands, options and sandboxes' names",
	.examples = "source <(cordon completions bash)\n"
		    "source <(cordon completions zsh)\n"
		    "cordon completions fish | source",
	.run = run,
};
