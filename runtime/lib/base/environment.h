/*
 * The user's environment, which says where Cordon's state, its settings and the host's programs
 * are. The API reads only what a program has handed over here, and never the process's own.
 */
#pragma once

/* Borrows the list, which ends in NULL. Until this is called the environment is empty. */
void environment_use(char *const *variables);

char *const *environment_all(void);

/* NULL if it is not set. */
const char *environment_get(const char *name);
