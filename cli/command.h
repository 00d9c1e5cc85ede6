/* What a subcommand is. Each file in this folder defines its own, and table.c lists them. */
#pragma once

#include "cli/options.h"
#include "runtime/api/sandboxes.h"

struct subcommand {
	const char *name; /* one word, or a group and more: "policy check" */
	const char *usage, *summary;
	const char *details, *examples; /* `details` may be NULL */
	option_set options;
	bool runs;        /* it ends in a command line to run */
	bool exits_as_it; /* and with that command's status, so its own failures are 125 */
	size_t data_from; /* unless 0, words after so many, counting NAME, are data and may be empty
			   */
	int (*run)(struct arguments *arguments, struct session *session, struct error *err);
};

extern const struct subcommand create_command, run_command, exec_command, connect_command;
extern const struct subcommand agent_command, attach_command;
extern const struct subcommand serve_command, serve_key_create_command, serve_key_list_command,
	serve_key_delete_command;
extern const struct subcommand copy_command, upload_command, download_command, read_command,
	write_command;
extern const struct subcommand list_command, get_command, ps_command, logs_command, status_command;
extern const struct subcommand start_command, stop_command, delete_command, doctor_command;
extern const struct subcommand policy_list_command, policy_get_command, policy_check_command;
extern const struct subcommand policy_explain_command, policy_keys_command, policy_set_command;
extern const struct subcommand policy_allow_command, policy_revoke_command, policy_learn_command;
extern const struct subcommand policy_update_command, policy_import_command;
extern const struct subcommand approvals_command, approve_command, reject_command;
extern const struct subcommand provider_create_command, provider_update_command,
	provider_list_command;
extern const struct subcommand provider_get_command, provider_delete_command;
extern const struct subcommand inference_set_command, inference_update_command,
	inference_get_command, inference_delete_command;
extern const struct subcommand forward_start_command, forward_stop_command, forward_list_command;
extern const struct subcommand image_add_command, image_list_command, image_delete_command;
extern const struct subcommand pause_command, resume_command, usage_command, inspect_command,
	report_command;
extern const struct subcommand job_list_command, job_output_command, job_wait_command,
	job_signal_command;
extern const struct subcommand diff_command, apply_command, fetch_command, restore_command,
	fork_command;
extern const struct subcommand pull_command, image_save_command;
extern const struct subcommand mcp_command, browser_command, desktop_command, term_command;
extern const struct subcommand completions_command, ssh_config_command, ssh_proxy_command;
extern const struct subcommand snapshot_command, snapshot_list_command, snapshot_delete_command;

/* The sandbox's name, from -n or else the next word. Returns MISUSED if there is none. */
int command_take_name(struct arguments *arguments, const char **ret_name, struct error *err);

/* As command_take_name, but with no name given it is that of the sandbox last used. */
int command_take_name_or_last(struct arguments *arguments, struct session *session,
			      const char **ret_name, struct error *err);

/* The same, for a command whose only word that is. */
int command_take_only_name(struct arguments *arguments, struct session *session,
			   const char **ret_name, struct error *err);

/* As session_open, and the sandbox becomes the one last used. */
int command_use(struct session *session, const char *name, struct error *err);

/* Whether the program was started through a link named openshell. */
bool command_is_openshell(void);

/* For a command whose only word is a name that may be left out. */
int command_take_optional_name(struct arguments *arguments, const char **ret_name,
			       struct error *err);

/*
 * Leaves *milliseconds as it is if the option was not given. Returns MISUSED if it is no duration.
 */
int command_read_duration(const struct arguments *arguments, enum option option,
			  uint64_t *milliseconds, struct error *err);

/* Returns MISUSED if words are left over. */
int command_check_end(struct arguments *arguments, struct error *err);

/* For a command whose only word is a sandbox, by default the last used: session_find on it. */
int command_find_sandbox(struct arguments *arguments, struct session *session, struct error *err);

/* What a sandbox with the policy of these options has for its "profile". */
char *command_policy_label(const struct arguments *arguments) never_null;

/* Prints what did not carry over from a policy in YAML. */
void command_print_notes(const struct strings *notes);

/* Whether a policy is to come from a sandbox, and not from --profile or --policy. */
bool command_means_sandbox(const struct arguments *arguments);

/* As session_load_policy, and prints all its faults and notes. */
int command_load_choice(struct session *session, struct policy_choice choice,
			struct policy **ret_policy, struct error *err);

/* The same for --policy or --profile, or else coder, with any settings and --provider. */
int command_load_policy(const struct arguments *arguments, struct session *session,
			struct policy **ret_policy, struct error *err);
