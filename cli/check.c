#include "cli/check.h"

#include "runtime/gateway/transport.h"

static int check_options(const struct arguments *arguments, struct error *err)
{
	for (int i = 0; i < OPTION_COUNT; i++) {
		const struct option_row *row = &option_rows[i];

		if (row->value && !row->may_be_empty && strings_contain(&arguments->values[i], ""))
			return misuse(err,
				      "--%s is empty (''); give it %s, or leave the option out",
				      row->name, row->value);
	}
	return 0;
}

/* The words of a command that runs a program are that program's, but for a name, checked later. */
static int check_words(const struct command *command, const struct arguments *arguments,
		       struct error *err)
{
	size_t count = command->runs ? 0 : arguments->words.count;

	if (command->data_from > 0)
		count = smaller(count, command->data_from -
					       (option_value(arguments, OPTION_NAME) != NULL));
	for (size_t i = 0; i < count; i++)
		if (*arguments->words.items[i] == '\0')
			return misuse(
				err,
				"argument %zu of '%s' is empty (''); give it a value, or leave "
				"it out",
				i + 1, command->name);
	return 0;
}

/* These count as unset when empty, but --all would then delete what is in the default place. */
static int check_variables(const struct arguments *arguments, struct error *err)
{
	static const char *const names[] = { "CORDON_HOME", GATEWAY_VARIABLE };

	if (!option_value(arguments, OPTION_ALL) && !option_value(arguments, OPTION_ALL_IMAGES))
		return 0;
	for (size_t i = 0; i < COUNT(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value == '\0')
			return misuse(
				err,
				"%s is empty (''), so it is unclear where --all is to delete; "
				"give it a value, or unset it",
				names[i]);
	}
	return 0;
}

int check_arguments(const struct command *command, struct arguments *arguments, struct error *err)
{
	if (check_options(arguments, err) < 0 || check_words(command, arguments, err) < 0 ||
	    check_variables(arguments, err) < 0)
		return MISUSED;
	return 0;
}
