/* The parts of fuzz_readers.c that have files of their own. */
#pragma once

#include "tests/fuzz/support.h"

/* readers_verdict.c */
parser read_wrapped, read_deeds, read_evidence_log;

/* readers_files.c */
parser read_git_index, read_ignore_file, read_git_settings, read_project_manifest, read_journal,
	read_script, read_worktree;
